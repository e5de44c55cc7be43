//! A document is parsed only as far as a filter looks into it, and no part of it twice. A `serde_json::Value` would
//! take longer, and round large numbers.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::number::Number;

pub(crate) struct Json<'a> {
    text: &'a str,
    parsed: OnceCell<Value<Self>>,
}

/// A JSON value, whose parts are of the type `Part`.
#[derive(Debug)]
pub(crate) enum Value<Part> {
    Null,
    Boolean(bool),
    Number(Number),
    /// A string, with the number that it holds, if it holds one.
    Text(String, Option<Number>),
    Array(Vec<Part>),
    Object(BTreeMap<String, Part>),
    /// Such as a string with half of a surrogate pair. It equals nothing.
    Unreadable,
}

impl<'a> Json<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, parsed: OnceCell::new() }
    }

    pub(crate) fn value(&self) -> &Value<Self> {
        self.parsed.get_or_init(|| Value::parse(self.text, Self::new))
    }
}

impl<Part> Value<Part> {
    /// Parses the outermost level, and makes each part from its text.
    pub(crate) fn parse<'a>(text: &'a str, part: impl Fn(&'a str) -> Part) -> Self {
        let text = text.trim_ascii();
        let parsed = match text.bytes().next() {
            Some(b'n') => Some(Self::Null),
            Some(b't' | b'f') => Some(Self::Boolean(text == "true")),
            Some(b'"') => serde_json::from_str(text).ok().map(|string: String| {
                let number = Number::parse(&string);
                Self::Text(string, number)
            }),
            Some(b'[') => serde_json::from_str(text).ok().map(|items: Vec<&RawValue>| {
                Self::Array(items.into_iter().map(|item| part(item.get())).collect())
            }),
            Some(b'{') => {
                serde_json::from_str(text).ok().map(|fields: BTreeMap<String, &RawValue>| {
                    Self::Object(
                        fields.into_iter().map(|(name, value)| (name, part(value.get()))).collect(),
                    )
                })
            }
            _ => Number::parse(text).map(Self::Number),
        };
        parsed.unwrap_or(Self::Unreadable)
    }
}
