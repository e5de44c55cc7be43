//! The name of a table or a type is read and written here, by the rules of SQL.

use std::fmt;
use std::str::FromStr;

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
        if let Some(schema) = &self.schema {
            write_part(schema, f)?;
            f.write_str(".")?;
        }
        write_part(&self.name, f)
    }
}

/// Writes one part of a name, in quotes if it has any but the plainest characters.
fn write_part(part: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    if part.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_')) {
        f.write_str(part)
    } else {
        write!(f, "\"{}\"", part.replace('"', "\"\""))
    }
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
}
