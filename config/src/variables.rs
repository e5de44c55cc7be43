//! A value in the file may refer to an environment variable as `${NAME}` or `${NAME:-default}`,
//! and to the content of a file as `${file:PATH}`.
//!
//! References are expanded after the YAML is parsed, so a variable's value is never read as YAML.
//! While it is parsed they are masked, because the braces in `[${A}, ${B}]` would be syntax.

use std::cell::Cell;
use std::path::Path;

use crate::error::ConfigError;
use crate::source::Source;
use crate::text_file::read_text;

/// What the name of a reference to a file starts with.
pub(crate) const FILE: &str = "file:";

/// All references of a file together may stand for this many bytes.
const LARGEST: usize = 16 << 20;
/// Characters of a private-use plane stand in for punctuation while YAML is parsed.
const MASK: u32 = 0x10_FE00;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ExpansionError {
    #[error("the variable {0} is unset or empty: set it, or write ${{{0}:-default}}")]
    Unset(String),
    #[error(
        "a `${{` does not start ${{NAME}}, ${{NAME:-default}} or ${{file:PATH}}: write `$${{` for the characters themselves"
    )]
    Malformed,
    #[error("{0}")]
    File(String),
    #[error("the variable {0} takes the variables' values past the limit of 16 MiB")]
    TooLarge(String),
}

/// One `${NAME}` or `${NAME:-default}`.
struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
    /// The text that follows the closing brace.
    rest: &'a str,
}

impl<'a> Reference<'a> {
    /// Reads the text that follows a `${`.
    fn parse(text: &'a str) -> Option<Self> {
        let name_end = match text.strip_prefix(FILE).filter(|path| !path.starts_with('-')) {
            Some(_) => {
                let end = text.find(['}', '\n', '{'])?;
                text[..end].find(":-").unwrap_or(end)
            }
            None => text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?,
        };
        let (name, mut rest) = text.split_at(name_end);
        if name.is_empty() {
            return None;
        }
        let mut default = None;
        if let Some(after_dash) = rest.strip_prefix(":-") {
            let default_end = after_dash.find(['}', '\n', '{'])?;
            default = Some(&after_dash[..default_end]);
            rest = &after_dash[default_end..];
        }
        Some(Self { name, default, rest: rest.strip_prefix('}')? })
    }
}

/// Expands the references of one file.
pub(crate) struct Expander<'a> {
    variable: &'a dyn Fn(&str) -> Option<String>,
    directory: &'a Path,
    /// How many more bytes references may add.
    room: Cell<usize>,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(source: &Source<'a>) -> Self {
        Self { variable: source.variable, directory: source.directory, room: Cell::new(LARGEST) }
    }

    /// Replaces each reference with its value.
    pub(crate) fn expand(&self, mut text: &str) -> Result<String, ExpansionError> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            expanded.push_str(before);
            // `$${` stands for the characters `${` themselves.
            if before.ends_with('$') {
                expanded.push('{');
                text = after;
                continue;
            }
            let Some(Reference { name, default, rest }) = Reference::parse(after) else {
                return Err(ExpansionError::Malformed);
            };
            expanded.push_str(&self.value(name, default)?);
            text = rest;
        }
        Ok(expanded + text)
    }

    /// An empty variable counts as unset.
    fn value(&self, name: &str, default: Option<&str>) -> Result<String, ExpansionError> {
        let value = match name.strip_prefix(FILE) {
            Some(path) => {
                read_value(&self.directory.join(path), default).map_err(ExpansionError::File)?
            }
            None => (self.variable)(name)
                .filter(|value| !value.is_empty())
                .or(default.map(String::from))
                .ok_or_else(|| ExpansionError::Unset(name.into()))?,
        };
        let Some(room) = self.room.get().checked_sub(value.len()) else {
            return Err(ExpansionError::TooLarge(name.into()));
        };
        self.room.set(room);
        Ok(value)
    }
}

/// Reads a file that holds one value, without its last line break. The default stands in for a file that is
/// missing or empty. It does not for one that cannot be read, or a wrong permission would drop a secret.
pub(crate) fn read_value(path: &Path, default: Option<&str>) -> Result<String, String> {
    let problem = match read_text(path) {
        Ok(text) => match text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text) {
            "" => format!("{} is empty: put the value in it", path.display()),
            value => return Ok(value.into()),
        },
        Err(ConfigError::Missing(_)) => {
            format!("cannot read {}: it does not exist", path.display())
        }
        Err(error) => return Err(error.to_string()),
    };
    default.map(String::from).ok_or(problem)
}

/// Names the variable of the reference that the text starts with, if it starts with one.
pub(crate) fn leading_name(text: &str) -> Option<&str> {
    Some(Reference::parse(text.strip_prefix("${")?)?.name)
}

/// Hides the punctuation of each reference from the YAML parser.
pub(crate) fn mask(mut text: &str) -> String {
    let mut masked = String::new();
    while let Some(start) = text.find("${") {
        let end = match Reference::parse(&text[start + 2..]) {
            Some(reference) => text.len() - reference.rest.len(),
            // This is no reference, so the search goes on after its `$`.
            None => start + 1,
        };
        masked.push_str(&text[..start]);
        masked.extend(text[start..end].chars().map(mask_character));
        text = &text[end..];
    }
    masked + text
}

/// Undoes [`mask`], for one value that the parser has read.
pub(crate) fn unmask(text: &str) -> String {
    text.chars().map(unmask_character).collect()
}

fn mask_character(c: char) -> char {
    if "{}[],:#".contains(c) { char::from_u32(MASK + c as u32).unwrap_or(c) } else { c }
}

fn unmask_character(c: char) -> char {
    match (c as u32).checked_sub(MASK) {
        Some(code @ 0..128) => char::from(code as u8),
        _ => c,
    }
}
