//! What the user asks for: `naming`, `entities`, `types`, `include` and `exclude`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use heck::{ToLowerCamelCase, ToShoutySnakeCase};
use serde::{Deserialize, Serialize};

/// The name of a table or type, with or without its schema.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct QualifiedName {
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "write it as name or schema.name, with \"double quotes\" around a part that needs them in SQL"
)]
pub struct MalformedName;

impl QualifiedName {
    /// Whether this name, as the user wrote it, can mean `actual`.
    pub fn covers(&self, actual: &Self) -> bool {
        self.name == actual.name && (self.schema.is_none() || self.schema == actual.schema)
    }
}

impl FromStr for QualifiedName {
    type Err = MalformedName;

    /// Reads a name as SQL does: folded to lower case, except in quotes.
    fn from_str(text: &str) -> Result<Self, MalformedName> {
        let mut parts = Vec::new();
        let mut part = String::new();
        let mut quoted = false;
        let mut characters = text.trim().chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' if quoted && characters.next_if_eq(&'"').is_some() => part.push('"'),
                '"' => quoted = !quoted,
                '\0' => return Err(MalformedName),
                _ if quoted => part.push(character),
                '.' => parts.push(std::mem::take(&mut part)),
                _ => part.push(character.to_ascii_lowercase()),
            }
        }
        if quoted || parts.len() > 1 || part.is_empty() || parts.iter().any(String::is_empty) {
            return Err(MalformedName);
        }
        Ok(Self { schema: parts.pop(), name: part })
    }
}

impl fmt::Display for QualifiedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quote =
            |part: &String| match part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_')) {
                true => part.clone(),
                false => format!("\"{}\"", part.replace('"', "\"\"")),
            };
        f.write_str(
            &self.schema.iter().chain([&self.name]).map(quote).collect::<Vec<_>>().join("."),
        )
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Naming {
    #[default]
    Api,
    Database,
}

impl Naming {
    pub(crate) fn field(self, column: &str) -> String {
        self.convert(column, str::to_lower_camel_case)
    }

    pub(crate) fn label(self, label: &str) -> String {
        self.convert(label, str::to_shouty_snake_case)
    }

    /// Leading underscores stay, so that `_id` and `id` differ. So does a name with no letters.
    fn convert(self, name: &str, case: fn(&str) -> String) -> String {
        let words = name.trim_start_matches('_');
        match case(words) {
            converted if self == Self::Api && !converted.is_empty() => {
                format!("{}{converted}", &name[..name.len() - words.len()])
            }
            _ => name.into(),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ColumnRule {
    pub field_name: Option<String>,
    pub omit: bool,
}

/// The rules for a table, a composite type or an enum.
#[derive(Debug, Clone, Default)]
pub struct TypeRule {
    /// Hidden from a graphpg API server, which a captured table may not be.
    pub omit: bool,
    pub columns: BTreeMap<String, ColumnRule>,
    pub values: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub naming: Naming,
    /// `entities` and `types` together: in PostgreSQL a table is a type, and they share one namespace.
    pub by_type: Vec<(QualifiedName, TypeRule)>,
}

impl Rules {
    /// The rules for something that has had these names, those that name its schema first.
    pub fn matching(&self, names: &[QualifiedName]) -> Vec<&TypeRule> {
        let mut found: Vec<_> = self
            .by_type
            .iter()
            .filter(|(key, _)| names.iter().any(|name| key.covers(name)))
            .collect();
        found.sort_by_key(|(key, _)| key.schema.is_none());
        found.into_iter().map(|(_, rule)| rule).collect()
    }
}

/// Which columns a trigger stores.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Projection {
    #[default]
    All,
    Include(Vec<String>),
    Exclude(Vec<String>),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_read_as_in_sql() {
        let name: QualifiedName = r#""A.b"."Order's ""$$""""#.parse().unwrap();
        assert_eq!((name.schema.as_deref(), name.name.as_str()), (Some("A.b"), r#"Order's "$$""#));
        assert_eq!(name.to_string().parse::<QualifiedName>().unwrap(), name);
        assert_eq!("Shop.Orders".parse::<QualifiedName>().unwrap().to_string(), "shop.orders");
        for malformed in ["", "a.", ".a", "a.b.c", "\"a"] {
            assert!(malformed.parse::<QualifiedName>().is_err(), "{malformed}");
        }
    }

    #[test]
    fn api_names() {
        let fields = ["ship_by_date", "line_1", "_id", "shipBy", "größe_cm", "?"]
            .map(|name| Naming::Api.field(name));
        assert_eq!(fields, ["shipByDate", "line1", "_id", "shipBy", "größeCm", "?"]);
        assert_eq!(
            ["in-progress", "on hold", "+"].map(|label| Naming::Api.label(label)),
            ["IN_PROGRESS", "ON_HOLD", "+"]
        );
    }
}
