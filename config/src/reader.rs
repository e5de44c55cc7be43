//! A serde deserializer over the YAML tree. It expands variables, and gives every error its line
//! and key. No error repeats a value, which could be a secret.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};
use serde_json::Value;

use super::variables::{self, ExpansionError};
use super::yaml::{Kind, Node};
use super::{Mistake, Secrets};

/// Values that only delivering needs, and so the only ones that may hold an unset variable.
const FOR_DELIVERY: &[&str] = &["url", "headers", "secret", "payload", "listen_url", "ca_file"];
/// Valid in each of those places.
const STAND_IN: &str = "http://unset.invalid";
/// The name under which a type asks for a node as JSON text.
pub(crate) const AS_JSON: &str = "AsJson";

#[derive(Clone)]
pub(crate) struct Reader<'a> {
    pub node: &'a Node,
    pub line: usize,
    pub path: Vec<String>,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    pub secrets: Secrets,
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
    fn child(&self, key: Option<&str>, line: usize, node: &'a Node) -> Self {
        let mut child = Self { node, line, ..self.clone() };
        child.path.extend(key.map(String::from));
        child
    }

    fn locate<T>(&self, result: Result<T, Mistake>) -> Result<T, Mistake> {
        result.map_err(|mistake| match mistake.line {
            Some(_) => mistake,
            None => Mistake { line: Some(self.line), path: self.path.clone(), ..mistake },
        })
    }

    fn refuse<T>(&self, problem: impl Display) -> Result<T, Mistake> {
        self.locate(Err(de::Error::custom(problem)))
    }

    fn text(&self) -> Result<String, Mistake> {
        let Kind::Scalar { text, .. } = &self.node.kind else {
            return self.refuse("expected a single value, not a list or keys");
        };
        if self.node.is_null() {
            return self.refuse("it has no value: give it one, or remove it");
        }
        let may_be_unset = self.secrets == Secrets::Unneeded
            && self.path.iter().skip(2).any(|key| FOR_DELIVERY.contains(&key.as_str()));
        match variables::expand(text, self.variable) {
            Err(ExpansionError::Unset(_)) if may_be_unset => {
                Ok(if self.path.iter().any(|key| key == "payload") { text } else { STAND_IN }
                    .into())
            }
            result => result.or_else(|error| self.refuse(error)),
        }
    }

    fn json(&self) -> Result<String, Mistake> {
        let joined = |items: Result<Vec<_>, _>| items.map(|items: Vec<String>| items.join(","));
        Ok(match &self.node.kind {
            _ if self.node.is_null() => "null".into(),
            Kind::List(items) => format!(
                "[{}]",
                joined(
                    items.iter().map(|item| self.child(None, item.line, item).json()).collect()
                )?
            ),
            Kind::Map(entries) => {
                let members = entries.iter().map(|entry| {
                    Ok(format!(
                        "{}:{}",
                        Value::from(&*entry.key),
                        self.child(Some(&entry.key), entry.line, &entry.value).json()?
                    ))
                });
                format!("{{{}}}", joined(members.collect())?)
            }
            Kind::Scalar { is_plain, .. } => {
                let text = self.text()?;
                let is_number = text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                    && serde_json::from_str::<de::IgnoredAny>(&text).is_ok();
                match text.as_str() {
                    "true" | "True" | "TRUE" | "false" | "False" | "FALSE" if *is_plain => {
                        text.to_lowercase()
                    }
                    _ if *is_plain && is_number => text,
                    _ => Value::from(text).to_string(),
                }
            }
        })
    }
}

/// The key that `unknown` is most likely a slip for, and how many edits apart they are.
pub(crate) fn nearest<'k>(unknown: &str, keys: &[&'k str]) -> Option<(usize, &'k str)> {
    let unknown: String = unknown.to_lowercase().chars().take(64).collect();
    keys.iter().map(|key| (strsim::damerau_levenshtein(&unknown, key), *key)).min()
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
            Kind::List(items) => {
                items.iter().map(|item| self.child(None, item.line, item)).collect()
            }
            _ => vec![self.clone()],
        };
        self.locate(visitor.visit_seq(SeqDeserializer::new(items.into_iter())))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        if !matches!(self.node.kind, Kind::Map(_)) && !self.node.is_null() {
            return self.refuse("expected keys with values, as in `key: value`");
        }
        let entries = self.node.entries().iter().map(|entry| {
            (entry.key.clone(), self.child(Some(&entry.key), entry.line, &entry.value))
        });
        self.locate(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mistake> {
        // Top-level sections can be another program's.
        let unknown = self
            .node
            .entries()
            .iter()
            .find(|entry| !self.path.is_empty() && !keys.contains(&entry.key.as_str()));
        match unknown.and_then(|entry| Some((entry, nearest(&entry.key, keys)?.1))) {
            Some((entry, key)) => self
                .child(Some(&entry.key), entry.line, &entry.value)
                .refuse(format!("unknown key: did you mean `{key}`?")),
            None => self.deserialize_map(visitor),
        }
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
        self.locate(if name == AS_JSON {
            visitor.visit_string(self.json()?)
        } else {
            visitor.visit_newtype_struct(self.clone())
        })
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}
