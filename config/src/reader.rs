//! The reader is a serde deserializer over the YAML tree. It expands variables, and gives every
//! error its line and key. No error repeats a value, which could be a secret.

use std::fmt::Display;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, IntoDeserializer, Visitor};
use serde_json::Value;

use crate::error::Mistake;
use crate::source::Secrets;
use crate::variables::{self, Expander, ExpansionError};
use crate::yaml::{Entry, Kind, Node};

/// Only delivering needs the values under these keys, so only they may hold an unset variable.
const FOR_DELIVERY: &[&str] = &[
    "url",
    "headers",
    "secret",
    "payload",
    "listen_url",
    "ca_file",
    "oauth2",
    "client_cert",
    "proxy",
    "token",
    "encryption_keys",
    "sqs",
    "sns",
    "kafka",
    "nats",
    "amqp",
];
/// This replaces such a value, because it is valid under each of those keys.
pub(crate) const STAND_IN: &str = "http://unset.invalid";
/// The name under which a type asks for a node as JSON text.
pub(crate) const AS_JSON: &str = "AsJson";

/// Reads one node of the tree.
#[derive(Clone)]
pub(crate) struct Reader<'a> {
    node: &'a Node,
    /// The line that an error is reported on. For the value of a key, it is the key's line.
    line: usize,
    /// The keys that lead to the node.
    path: Vec<&'a str>,
    /// The node's text, if its variables have been expanded already.
    expanded: Option<String>,
    expander: &'a Expander<'a>,
    secrets: Secrets,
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
    pub(crate) fn new(root: &'a Node, expander: &'a Expander<'a>, secrets: Secrets) -> Self {
        Self { node: root, line: root.line, path: Vec::new(), expanded: None, expander, secrets }
    }

    /// The reader for an item of this list.
    fn item(&self, item: &'a Node) -> Self {
        Self { node: item, line: item.line, ..self.clone() }
    }

    /// The reader for the value of an entry of this map.
    fn value_of(&self, entry: &'a Entry) -> Self {
        let mut child = Self { node: &entry.value, line: entry.line, ..self.clone() };
        child.path.push(&entry.key);
        child
    }

    /// The readers for the items of this list. One value stands for a list of it.
    fn items(&self) -> Result<Vec<Self>, Mistake> {
        let written = match &self.node.kind {
            Kind::List(items) => items.iter().map(|item| self.item(item)).collect(),
            _ => vec![self.clone()],
        };
        let mut items = Vec::new();
        for mut item in written {
            if let Kind::Scalar { text, .. } = &item.node.kind
                && let Some(name) = variables::leading_name(text)
            {
                let value = item.text()?;
                // This lets `[${NEW}, ${OLD:-}]` serve both during a rotation and after it.
                if value.is_empty() {
                    continue;
                }
                // Kafka's own tools take its brokers as one text with commas.
                if self.path.last() != Some(&"brokers")
                    && looks_like_list(&value, self.path.last() == Some(&"secret"))
                {
                    return item.refuse(format!(
                        "the variable {name} holds a list, but a variable is one value: give each item its own, as in [${{A}}, ${{B:-}}]"
                    ));
                }
                item.expanded = Some(value);
            }
            items.push(item);
        }
        Ok(items)
    }

    /// Gives an error this node's line and key, unless a deeper node has given it its own.
    fn locate<T>(&self, result: Result<T, Mistake>) -> Result<T, Mistake> {
        result.map_err(|mistake| match mistake.line {
            Some(_) => mistake,
            None => Mistake::on_line(self.line, mistake.problem).under(&self.path),
        })
    }

    fn refuse<T>(&self, problem: impl Display) -> Result<T, Mistake> {
        self.locate(Err(de::Error::custom(problem)))
    }

    /// Reads a single value, with its variables expanded.
    fn text(&self) -> Result<String, Mistake> {
        if let Some(expanded) = &self.expanded {
            return Ok(expanded.clone());
        }
        let Kind::Scalar { text, .. } = &self.node.kind else {
            return self.refuse("expected a single value, not a list or keys");
        };
        if self.node.is_null() {
            return self.refuse("it has no value: give it one, or remove it");
        }
        match self.expander.expand(text) {
            Ok(expanded) => Ok(expanded),
            Err(ExpansionError::Unset(_) | ExpansionError::File(_)) if self.may_be_unset() => {
                let is_payload = self.path.contains(&"payload");
                if is_payload { Ok(text.clone()) } else { Ok(STAND_IN.into()) }
            }
            Err(error) => self.refuse(error),
        }
    }

    fn may_be_unset(&self) -> bool {
        // The keys before these can be a name of the user's, such as that of a table or a trigger called `secret`.
        let is_named = matches!(self.path[..], ["events", "triggers" | "schedules", ..]);
        let mut inner_keys = self.path.iter().skip(if is_named { 3 } else { 2 });
        let is_shard = matches!(self.path[..], ["events", "shards", _]);
        self.secrets == Secrets::Unneeded
            && !self.path.starts_with(&["events", "console", "proxy"])
            && !matches!(self.path.last(), Some(&("auth_method" | "role" | "access" | "tls")))
            && (is_shard || inner_keys.any(|key| FOR_DELIVERY.contains(key)))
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
pub(crate) fn unquoted_as_json(text: String) -> String {
    if matches!(text.as_str(), "true" | "True" | "TRUE" | "false" | "False" | "FALSE") {
        return text.to_lowercase();
    }
    let is_number = text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        && serde_json::from_str::<de::IgnoredAny>(&text).is_ok();
    if is_number { text } else { Value::from(text).to_string() }
}

/// Whether a value is written as `[a, b]` or `a,b`. A secret can have brackets or commas by chance,
/// so a value with other punctuation is no list, and nor is a secret that only has commas.
fn looks_like_list(value: &str, is_secret: bool) -> bool {
    let value = value.trim();
    let in_brackets = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let items = in_brackets.unwrap_or(value);
    let is_plain = items.chars().all(|c| c.is_alphanumeric() || "_-+/=.:, '\"".contains(c));
    let has_several = items.contains(',') && (!is_secret || items.contains("whsec_"));
    is_plain && (in_brackets.is_some() || has_several)
}

/// Finds the key that `unknown` is a mistyping of, which is one that differs in at most a third.
pub(crate) fn similar_key<'a>(unknown: &str, keys: &[&'a str]) -> Option<&'a str> {
    let unknown: String = unknown.to_lowercase().chars().take(64).collect();
    let with_edits = keys.iter().map(|&key| (strsim::damerau_levenshtein(&unknown, key), key));
    let (_, nearest) = with_edits.filter(|(edits, key)| *edits <= key.len() / 3).min()?;
    Some(nearest)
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

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mistake> {
        self.locate(visitor.visit_seq(SeqDeserializer::new(self.items()?.into_iter())))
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
            if !keys.contains(&entry.key.as_str()) {
                return self.value_of(entry).refuse(match similar_key(&entry.key, keys) {
                    Some(key) => format!("unknown key: did you mean `{key}`?"),
                    None => format!("unknown key: use one of {}", keys.join(", ")),
                });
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
