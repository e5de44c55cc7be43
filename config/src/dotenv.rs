//! A `.env` file is parsed here. Its lines are `NAME=value`, with quotes, backslashes, comments and
//! references to other variables much as in a shell.
//!
//! Unlike a shell, it keeps a `$` that starts no variable's name, because that is most often a
//! piece of a password. No library does so, and none limits how far references can grow.

use std::collections::HashMap;

use crate::variables::{FILE, read_value};

const MAX_VARIABLES: usize = 10_000;
/// The values may be this large together, with their references written out.
const LARGEST: usize = 16 << 20;
/// What may follow a backslash, and what it then means.
const ESCAPES: [(&str, char); 6] =
    [("n", '\n'), ("\\", '\\'), ("'", '\''), ("\"", '"'), ("$", '$'), (" ", ' ')];

/// No message repeats a value, which could be a secret.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DotenvError {
    #[error("line {0} is not NAME=value, or has a quote or a ${{ that is not closed")]
    Malformed(usize),
    #[error("line {0} is past the limit of {MAX_VARIABLES} variables")]
    TooMany(usize),
    #[error("{name} on line {line} takes the values past the limit of 16 MiB")]
    TooLarge { name: String, line: usize },
    #[error("line {line}: {problem}")]
    File { line: usize, problem: String },
}

/// Returns the variables of a `.env` file that the environment lacks. Of two with the same name, the
/// first counts.
pub fn parse_dotenv(
    text: &str,
    environment: &HashMap<String, String>,
) -> Result<HashMap<String, String>, DotenvError> {
    let text = text.replace("\r\n", "\n");
    let mut parser = Parser { rest: &text, environment, variables: HashMap::new(), room: LARGEST };
    while parser.skip_to_assignment() {
        let start = text.len() - parser.rest.len();
        let line = || text[..start].matches('\n').count() + 1;
        let Some(name) = parser.name() else { return Err(DotenvError::Malformed(line())) };
        let value = parser.value().map_err(|problem| match problem {
            Problem::Malformed => DotenvError::Malformed(line()),
            Problem::File(problem) => DotenvError::File { line: line(), problem },
            Problem::TooLarge => DotenvError::TooLarge { name: name.into(), line: line() },
        })?;
        if parser.lookup(name).is_none() {
            parser.variables.insert(name.into(), value);
        }
        if parser.variables.len() > MAX_VARIABLES {
            return Err(DotenvError::TooMany(line()));
        }
    }
    Ok(parser.variables)
}

enum Problem {
    Malformed,
    TooLarge,
    File(String),
}

struct Parser<'a> {
    /// The text that has not been read yet.
    rest: &'a str,
    environment: &'a HashMap<String, String>,
    variables: HashMap<String, String>,
    /// How many more bytes references may add.
    room: usize,
}

impl<'a> Parser<'a> {
    /// Skips blank lines and comments, and returns whether anything is left.
    fn skip_to_assignment(&mut self) -> bool {
        self.take_while(char::is_whitespace);
        while self.take("#") {
            self.take_while(|c| c != '\n');
            self.take_while(char::is_whitespace);
        }
        !self.rest.is_empty()
    }

    /// Reads `NAME=` or `export NAME=`.
    fn name(&mut self) -> Option<&'a str> {
        let mut name = self.word()?;
        if name == "export" && !self.rest.starts_with('=') {
            name = self.word()?;
        }
        self.take("=").then_some(name)
    }

    fn word(&mut self) -> Option<&'a str> {
        let word = self.take_while(|c| is_name_character(c) || c == '.');
        self.take_while(is_blank);
        word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_').then_some(word)
    }

    /// Reads a value, up to its comment or the end of its line.
    fn value(&mut self) -> Result<String, Problem> {
        self.take_while(is_blank);
        let mut value = String::new();
        if self.rest.starts_with('#') {
            return Ok(value);
        }
        let (mut in_double_quotes, mut spans_lines) = (false, false);
        loop {
            if !in_double_quotes {
                if self.is_at_end_of_value() {
                    return Ok(value);
                }
                // More words after a quote of several lines mean that a stray quote began it.
                if spans_lines && self.rest.starts_with([' ', '\t']) {
                    return Err(Problem::Malformed);
                }
                value += self.take_while(is_blank);
            }
            match self.next()? {
                '"' => in_double_quotes = !in_double_quotes,
                '\'' if !in_double_quotes => {
                    let quoted = self.take_until('\'')?;
                    spans_lines |= quoted.contains('\n');
                    value += quoted;
                }
                '\\' => value.push(self.escaped()),
                '$' if self.take("{") => value += &self.braced_reference()?,
                '$' => value += &self.bare_reference(value.is_empty())?,
                other => {
                    spans_lines |= other == '\n';
                    value.push(other);
                }
            }
        }
    }

    /// Whether the line has nothing left but white space and a comment after that.
    fn is_at_end_of_value(&self) -> bool {
        let after_blanks = self.rest.trim_start_matches(is_blank);
        let is_comment = after_blanks.starts_with('#') && self.rest.starts_with(is_blank);
        is_comment || after_blanks.is_empty() || after_blanks.starts_with('\n')
    }

    /// Reads what follows a backslash. One that escapes nothing stands for itself.
    fn escaped(&mut self) -> char {
        for (written, meant) in ESCAPES {
            if self.take(written) {
                return meant;
            }
        }
        '\\'
    }

    /// Reads the rest of `${NAME}`, `${NAME:-default}` or `${file:PATH}`.
    fn braced_reference(&mut self) -> Result<String, Problem> {
        let inside = self.take_while(|c| c != '}' && c != '\n');
        if !self.take("}") {
            return Err(Problem::Malformed);
        }
        let (name, default) = inside.split_once(":-").unwrap_or((inside, ""));
        if let Some(path) = name.strip_prefix(FILE) {
            let default = (name != inside).then_some(default);
            let value = read_value(path.as_ref(), default).map_err(Problem::File)?;
            self.room = self.room.checked_sub(value.len()).ok_or(Problem::TooLarge)?;
            return Ok(value);
        }
        let value = self.substitute(name)?.filter(|value| !value.is_empty());
        Ok(value.unwrap_or_else(|| default.into()))
    }

    /// Reads the rest of `$NAME` if there is such a variable, and otherwise keeps the `$`.
    fn bare_reference(&mut self, starts_value: bool) -> Result<String, Problem> {
        let start = self.rest;
        let name = self.take_while(is_name_character);
        if let Some(value) = self.substitute(name)? {
            return Ok(value);
        }
        // `A=$UNSET` is plainly a reference, and its text must not become a secret or an address.
        let is_whole_value =
            starts_value && (self.is_at_end_of_value() || self.rest.starts_with('"'));
        let is_in_capitals =
            name.starts_with(|c: char| c.is_ascii_uppercase()) && name == name.to_ascii_uppercase();
        if is_whole_value && is_in_capitals {
            return Ok(String::new());
        }
        self.rest = start;
        Ok("$".into())
    }

    fn substitute(&mut self, name: &str) -> Result<Option<String>, Problem> {
        let Some(value) = self.lookup(name).cloned() else { return Ok(None) };
        self.room = self.room.checked_sub(value.len()).ok_or(Problem::TooLarge)?;
        Ok(Some(value))
    }

    fn lookup(&self, name: &str) -> Option<&String> {
        self.environment.get(name).or_else(|| self.variables.get(name))
    }

    fn next(&mut self) -> Result<char, Problem> {
        let mut characters = self.rest.chars();
        let next = characters.next().ok_or(Problem::Malformed)?;
        self.rest = characters.as_str();
        Ok(next)
    }

    fn take(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        let end = self.rest.find(|c| !is_wanted(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    /// Takes the text before `end`, and skips `end` itself.
    fn take_until(&mut self, end: char) -> Result<&'a str, Problem> {
        let (taken, rest) = self.rest.split_once(end).ok_or(Problem::Malformed)?;
        self.rest = rest;
        Ok(taken)
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() && c != '\n'
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value_of_a(text: &str) -> Result<String, DotenvError> {
        let environment = HashMap::from([("USER".into(), "ann".into())]);
        Ok(parse_dotenv(text, &environment)?["A"].clone())
    }

    #[test]
    fn values() {
        for (text, expected) in [
            ("A=${USER}_test", "ann_test"),
            ("A=pa$USER_test", "pa$USER_test"),
            ("export A = 'a # $USER \\n' # comment", "a # $USER \\n"),
            (r#"A="one\ntwo\"" "#, "one\ntwo\""),
            ("USER=bob\nA=\"$USER\"", "ann"),
            ("B=1\nB=2\nA=$B$B", "11"),
            ("A=My shop # comment", "My shop"),
            (r"A=c:\dir\", r"c:\dir\"),
            ("A=$UNSET", ""),
            ("A=\"$UNSET\"", ""),
            ("A=x${UNSET}y", "xy"),
            ("A=x$UNSET", "x$UNSET"),
            ("A=$ecret", "$ecret"),
            (r"A=\$USER", "$USER"),
        ] {
            assert_eq!(value_of_a(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn an_error_has_the_line_on_which_its_variable_starts() {
        for line in ["A='a\nb", "A=it's\nC=1\n# don't say", "A=${B\nC={}", "A", "1=a"] {
            assert_eq!(value_of_a(&format!("# a\nB='\n'\n{line}")), Err(DotenvError::Malformed(4)));
        }
    }
}
