//! Hasura's request transforms are templates in its language Kriti. This file reads the part of it that is JSON
//! with fields in it.

const DEEPEST: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    /// A number, `true`, `false` or `null`.
    Literal(String),
    Text(Vec<Piece>),
    Array(Vec<Value>),
    Object(Vec<(String, Value)>),
    /// The keys and indexes that lead to it from the event.
    Field(Vec<String>),
    /// The first, or the second if that is null.
    Either(Box<Value>, Box<Value>),
    /// `$base_url`.
    BaseUrl,
    /// `escapeUri(…)`.
    Escaped(Box<Value>),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Piece {
    Fixed(String),
    Filled(Value),
}

/// What a template has that cannot be translated.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Untranslatable(pub String);

impl From<&str> for Untranslatable {
    fn from(what: &str) -> Self {
        Self(what.into())
    }
}

type Result<T> = std::result::Result<T, Untranslatable>;

/// Reads the template of a body.
pub(super) fn value(template: &str) -> Result<Value> {
    let mut parser = Parser { rest: template, depth: 0 };
    let value = parser.expression()?;
    parser.skip_space();
    if parser.rest.is_empty() { Ok(value) } else { Err(parser.unexpected()) }
}

/// Reads the template of a URL, a parameter or a header, which is a string without its quotes.
pub(super) fn text(template: &str) -> Result<Vec<Piece>> {
    let Value::Text(pieces) = value(&format!("\"{template}\""))? else {
        return Err("a quote outside its braces".into());
    };
    Ok(pieces)
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn expression(&mut self) -> Result<Value> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return Err("too many levels".into());
        }
        let mut value = self.term()?;
        if self.take("??") {
            value = Value::Either(value.into(), self.expression()?.into());
        }
        self.depth -= 1;
        Ok(value)
    }

    fn term(&mut self) -> Result<Value> {
        if self.take("{{") {
            self.enclosed("}}")
        } else if self.take("(") {
            self.enclosed(")")
        } else if self.take("\"") {
            self.string().map(Value::Text)
        } else if self.take("[") {
            self.list("]", Self::expression).map(Value::Array)
        } else if self.take("{") {
            self.list("}", Self::member).map(Value::Object)
        } else if self.rest.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
            let number = self.take_while(|c| c.is_ascii_digit() || "+-.eE".contains(c));
            let number = serde_json::from_str::<serde_json::Number>(number).map(|_| number);
            Ok(Value::Literal(number.map_err(|_| self.unexpected())?.into()))
        } else {
            self.named()
        }
    }

    fn named(&mut self) -> Result<Value> {
        let session = || vec!["event".into(), "session_variables".into()];
        match self.name() {
            "" => Err(self.unexpected()),
            word @ ("true" | "false" | "null") => Ok(Value::Literal(word.into())),
            "$body" => self.field(Vec::new()),
            "$session_variables" => self.field(session()),
            "$base_url" => Ok(Value::BaseUrl),
            "escapeUri" if self.take("(") => Ok(Value::Escaped(self.enclosed(")")?.into())),
            "getSessionVariable" if self.take("(") => {
                let name = fixed(self.enclosed(")")?)?.to_lowercase();
                Ok(Value::Field([session(), vec![name]].concat()))
            }
            "if" => Err("a condition".into()),
            "range" => Err("a loop".into()),
            other => Err(Untranslatable(format!("`{other}`"))),
        }
    }

    fn field(&mut self, mut path: Vec<String>) -> Result<Value> {
        loop {
            // In SQL, every step is optional.
            self.skip_space();
            let is_optional = !self.rest.starts_with("??") && self.take("?");
            if self.take(".") {
                path.push(self.name().into());
            } else if self.take("[") {
                if self.take("'") {
                    path.push(self.take_while(|c| c != '\'').into());
                    self.expect("'")?;
                    self.expect("]")?;
                } else {
                    path.push(fixed(self.enclosed("]")?)?);
                }
            } else if !is_optional {
                return Ok(Value::Field(path));
            }
        }
    }

    fn member(&mut self) -> Result<(String, Value)> {
        let name = fixed(self.term()?)?;
        self.expect(":")?;
        Ok((name, self.expression()?))
    }

    /// Reads from after the opening quote.
    fn string(&mut self) -> Result<Vec<Piece>> {
        let (mut pieces, mut text) = (Vec::new(), String::new());
        loop {
            if let Some(rest) = self.rest.strip_prefix("{{") {
                self.rest = rest;
                pieces.push(Piece::Fixed(std::mem::take(&mut text)));
                pieces.push(Piece::Filled(self.enclosed("}}")?));
                continue;
            }
            match self.next_character()? {
                '"' => break,
                '\\' => text.push(self.escape()?),
                other => text.push(other),
            }
        }
        pieces.push(Piece::Fixed(text));
        pieces.retain(|piece| *piece != Piece::Fixed(String::new()));
        Ok(pieces)
    }

    fn escape(&mut self) -> Result<char> {
        Ok(match self.next_character()? {
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => {
                let digits = String::from_iter((0..4).flat_map(|_| self.next_character()));
                let code = u32::from_str_radix(&digits, 16).ok().filter(|code| *code > 0);
                code.and_then(char::from_u32).ok_or("an escape that is no character")?
            }
            other => other,
        })
    }

    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            if !items.is_empty() {
                self.expect(",")?;
                // Kriti refuses this too.
                if self.take(end) {
                    return Err(Untranslatable(format!("a comma before `{end}`")));
                }
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn enclosed(&mut self, end: &str) -> Result<Value> {
        let value = self.expression()?;
        self.expect(end).map(|()| value)
    }

    fn name(&mut self) -> &'a str {
        self.take_while(|c| c.is_ascii_alphanumeric() || "$_-".contains(c))
    }

    fn next_character(&mut self) -> Result<char> {
        let mut characters = self.rest.chars();
        let next = characters.next().ok_or("a string with no end")?;
        self.rest = characters.as_str();
        Ok(next)
    }

    fn take_while(&mut self, fits: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) =
            self.rest.split_at(self.rest.find(|c| !fits(c)).unwrap_or(self.rest.len()));
        taken
    }

    /// A comment runs from `#` to the end of its line.
    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            self.take_while(|c| c != '\n');
            self.rest = self.rest.trim_start();
        }
    }

    fn take(&mut self, token: &str) -> bool {
        self.skip_space();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    /// A template may hold a secret, so no more of it is repeated than an operator's length.
    fn unexpected(&self) -> Untranslatable {
        match self.rest.split_whitespace().next() {
            None => "an end that comes too soon".into(),
            Some(word) => Untranslatable(format!("`{word:.2}` where it was not expected")),
        }
    }
}

/// The text of a key or an index.
fn fixed(value: Value) -> Result<String> {
    match &value {
        Value::Literal(index) => Ok(index.clone()),
        Value::Text(pieces) if pieces.is_empty() => Ok(String::new()),
        Value::Text(pieces) if let [Piece::Fixed(text)] = &pieces[..] => Ok(text.clone()),
        _ => Err("a key that is not fixed".into()),
    }
}
