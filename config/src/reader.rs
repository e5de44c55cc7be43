//! The reader is a serde deserializer over the YAML tree. It expands variables, and gives every
//! error its line and key. No error repeats a value, which could be a secret.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};
use serde_json::Value;

use crate::error::Mistake;
use crate::source::{Secrets, Source};
use crate::variables::{self, ExpansionError};
use crate::yaml::{Entry, Kind, Node};

/// Only delivering needs the values under these keys, so only they may hold an unset variable.
const FOR_DELIVERY: &[&str] = &["url", "headers", "secret", "payload", "listen_url", "ca_file"];
/// This replaces such a value, because it is valid under each of those keys.
const STAND_IN: &str = "http://unset.invalid";
/// The name under which a type asks for a node as JSON text.
pub(crate) const AS_JSON: &str = "AsJson";

/// Reads one node of the tree.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    node: &'a Node,
    /// The line that an error is reported on. For the value of a key, it is the key's line.
    line: usize,
    /// The keys that lead to the node.
    path: Vec<String>,
    source: &'a Source<'a>,
}

impl de::Error for Mistake {
    fn custom<T: Display>(problem: T) -> Self {
        Self::at(&[], problem)
    }

    fn invalid_type(_: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::custom(format!("expected {expected}"))
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(format!("expected one of {}", expected.join(", ")))
    }

    fn unknown_field(key: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(format!("`{key}` is an unknown key: use {}", expected.join(", ")))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("the key `{key}` is missing: add it"))
    }
}

impl<'a> Reader<'a> {
    pub(crate) fn new(root: &'a Node, source: &'a Source<'a>) -> Self {
        Self { node: root, line: root.line, path: Vec::new(), source }
    }

    /// The reader for an item of this list.
    fn item(&self, item: &'a Node) -> Self {
        Self { node: item, line: item.line, ..self.clone() }
    }

    /// The reader for the value of an entry of this map.
    fn value_of(&self, entry: &'a Entry) -> Self {
        let mut child = Self { node: &entry.value, line: entry.line, ..self.clone() };
        child.path.push(entry.key.clone());
        child
    }

    /// Gives an error this node's line and key, unless a deeper node has given it its own.
    fn locate<T>(&self, result: Result<T, Mistake>) -> Result<T, Mistake> {
        result.map_err(|mistake| match mistake.line {
            Some(_) => mistake,
            None => Mistake { line: Some(self.line), path: self.path.clone(), ..mistake },
        })
    }

    fn refuse<T>(&self, problem: impl Display) -> Result<T, Mistake> {
        self.locate(Err(de::Error::custom(problem)))
    }

    /// Reads a single value, with its variables expanded.
    fn text(&self) -> Result<String, Mistake> {
        let Kind::Scalar { text, .. } = &self.node.kind else {
            return self.refuse("expected a single value, not a list or keys");
        };
        if self.node.is_null() {
            return self.refuse("it has no value: give it one, or remove it");
        }
        match variables::expand(text, self.source.variable) {
            Ok(expanded) => Ok(expanded),
            Err(ExpansionError::Unset(_)) if self.may_be_unset() => {
                let is_payload = self.path.iter().any(|key| key == "payload");
                if is_payload { Ok(text.clone()) } else { Ok(STAND_IN.into()) }
            }
            Err(error) => self.refuse(error),
        }
    }

    fn may_be_unset(&self) -> bool {
        // The second key can be a name of the user's, such as that of a table called `secret`.
        let mut inner_keys = self.path.iter().skip(2);
        self.source.secrets == Secrets::Unneeded
            && inner_keys.any(|key| FOR_DELIVERY.contains(&key.as_str()))
    }

    /// Writes the node as JSON text, with its variables expanded.
    fn json(&self) -> Result<String, Mistake> {
        if self.node.is_null() {
            return Ok("null".into());
        }
        match &self.node.kind {
            Kind::List(items) => {
                let mut written = Vec::new();
                for item in items {
                    written.push(self.item(item).json()?);
                }
                Ok(format!("[{}]", written.join(",")))
            }
            Kind::Map(entries) => {
                let mut written = Vec::new();
                for entry in entries {
                    let key = Value::from(entry.key.as_str());
                    written.push(format!("{key}:{}", self.value_of(entry).json()?));
                }
                Ok(format!("{{{}}}", written.join(",")))
            }
            Kind::Scalar { is_plain: true, .. } => Ok(unquoted_as_json(self.text()?)),
            Kind::Scalar { is_plain: false, .. } => Ok(Value::from(self.text()?).to_string()),
        }
    }
}

/// Writes a value that had no quotes as a boolean or a number if it reads as one, and as a string
/// otherwise. A number keeps its digits as they were written.
fn unquoted_as_json(text: String) -> String {
    if matches!(text.as_str(), "true" | "True" | "TRUE" | "false" | "False" | "FALSE") {
        return text.to_lowercase();
    }
    let is_number = text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && serde_json::from_str::<de::IgnoredAny>(&text).is_ok();
    if is_number { text } else { Value::from(text).to_string() }
}

/// A known key that an unknown one resembles. These sort by their number of edits first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Suggestion<'a> {
    pub edits: usize,
    pub key: &'a str,
}

/// Finds the key that was most likely meant by `unknown`.
pub(crate) fn nearest<'a>(unknown: &str, keys: &[&'a str]) -> Option<Suggestion<'a>> {
    let unknown: String = unknown.to_lowercase().chars().take(64).collect();
    keys.iter()
        .map(|key| Suggestion { edits: strsim::damerau_levenshtein(&unknown, key), key })
        .min()
}

impl<'de> IntoDeserializer<'de, Mistake> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = Mistake;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        match &self.node.kind {
            Kind::Scalar { .. } => self.deserialize_string(visitor),
            Kind::List(_) => self.deserialize_seq(visitor),
            Kind::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.locate(visitor.visit_string(self.text()?))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            self.locate(visitor.visit_some(self.clone()))
        }
    }

    /// One value stands for a list of it.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        let items = match &self.node.kind {
            Kind::List(items) => items.iter().map(|item| self.item(item)).collect(),
            _ => vec![self.clone()],
        };
        self.locate(visitor.visit_seq(SeqDeserializer::new(items.into_iter())))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if !matches!(self.node.kind, Kind::Map(_)) && !self.node.is_null() {
            return self.refuse("expected keys with values, as in `key: value`");
        }
        let entries =
            self.node.entries().iter().map(|entry| (entry.key.clone(), self.value_of(entry)));
        self.locate(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        // An unknown key at the top level can be another program's section.
        if self.path.is_empty() {
            return self.deserialize_map(visitor);
        }
        for entry in self.node.entries() {
            if !keys.contains(&entry.key.as_str())
                && let Some(Suggestion { key, .. }) = nearest(&entry.key, keys)
            {
                return self.value_of(entry).refuse(format!("unknown key: did you mean `{key}`?"));
            }
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        self.locate(visitor.visit_enum(self.text()?.into_deserializer()))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        if name == AS_JSON {
            return self.locate(visitor.visit_string(self.json()?));
        }
        self.locate(visitor.visit_newtype_struct(self.clone()))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}
