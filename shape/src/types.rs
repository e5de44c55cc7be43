//! What a table's columns are and were.
//!
//! A waiting event holds a row under the column names of its day, and the file may name a column
//! as it was called before a migration. So every name that a column has had is remembered. These
//! types are stored in `layout.columns`: later releases must go on reading them.

use serde::{Deserialize, Serialize};

use crate::QualifiedName;

/// A column's type, as far as shaping tells types apart. A domain is its base type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    Boolean,
    Integer,
    Float,
    /// `bigint` and `numeric`.
    Digits,
    Text,
    Timestamptz,
    Bytea,
    /// `json`, `jsonb`, and types with a cast of their own to `json`.
    Json,
    Enum {
        name: QualifiedName,
        labels: Vec<String>,
    },
    Array(Box<Type>),
    Composite(Record),
    /// A virtual generated column, whose value no trigger sees.
    Virtual,
}

/// A table or a composite type.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Its present name first.
    pub names: Vec<QualifiedName>,
    /// Column numbers mean the same only while this does. A restore from a dump changes it.
    pub identity: String,
    /// The highest column number ever used.
    pub width: i16,
    pub columns: Vec<Column>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Its present or last name first.
    pub names: Vec<String>,
    /// None once it is dropped.
    pub number: Option<i16>,
    pub nullable: bool,
    pub r#type: Type,
}

impl Column {
    pub fn name(&self) -> &str {
        self.names.first().map_or("", String::as_str)
    }

    pub fn has_had(&self, name: &str) -> bool {
        self.names.iter().any(|had| had == name)
    }
}

impl Record {
    pub fn present_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.number.is_some())
    }

    /// Adds what was known before to a record fresh from the catalog.
    pub fn remember(&mut self, earlier: &Record) {
        add_missing(&mut self.names, &earlier.names);
        let numbers_hold = self.identity == earlier.identity && self.width >= earlier.width;
        let mut newcomers = vec![true; self.columns.len()];
        let mut gone = Vec::new();
        for before in &earlier.columns {
            let same = |column: &Column| {
                if numbers_hold {
                    column.number == before.number
                } else {
                    column.name() == before.name()
                }
            };
            match self.columns.iter().position(same).filter(|_| before.number.is_some()) {
                Some(index) => {
                    newcomers[index] = false;
                    add_missing(&mut self.columns[index].names, &before.names);
                    self.columns[index].r#type.remember(&before.r#type);
                }
                None => gone.push(before),
            }
        }
        // Without numbers a rename looks like a drop and an add. Assume the rename: that can only hide too much.
        for before in gone.iter().filter(|before| !numbers_hold && before.number.is_some()) {
            for (column, _) in
                self.columns.iter_mut().zip(&newcomers).filter(|(_, is_new)| **is_new)
            {
                add_missing(&mut column.names, &before.names);
            }
        }
        for before in gone {
            if !self
                .columns
                .iter()
                .any(|column| column.number.is_none() && column.names == before.names)
            {
                self.columns.push(Column { number: None, ..before.clone() });
            }
        }
    }
}

impl Type {
    fn remember(&mut self, earlier: &Type) {
        match (self, earlier) {
            (Self::Array(element), Self::Array(before)) => element.remember(before),
            (Self::Composite(record), Self::Composite(before)) => record.remember(before),
            _ => {}
        }
    }
}

fn add_missing<T: Clone + PartialEq>(list: &mut Vec<T>, more: &[T]) {
    for item in more {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(identity: &str, columns: &[(i16, &str)]) -> Record {
        let column = |&(number, name): &(i16, &str)| Column {
            names: vec![name.into()],
            number: Some(number),
            nullable: true,
            r#type: Type::Text,
        };
        Record {
            names: vec![],
            identity: identity.into(),
            width: 9,
            columns: columns.iter().map(column).collect(),
        }
    }

    fn after(earlier: &Record, mut fresh: Record) -> Vec<String> {
        fresh.remember(earlier);
        let mut again =
            Record { columns: fresh.present_columns().cloned().collect(), ..fresh.clone() };
        again.remember(&fresh);
        assert_eq!(again, fresh, "remembering twice changes nothing");
        fresh.columns.iter().map(|column| column.names.join("<")).collect()
    }

    #[test]
    fn a_rename_and_a_drop_are_remembered() {
        let earlier = record("a", &[(1, "id"), (2, "token"), (3, "note")]);
        assert_eq!(
            after(&earlier, record("a", &[(1, "id"), (2, "t"), (4, "x")])),
            ["id", "t<token", "x", "note"]
        );
    }

    #[test]
    fn after_a_restore_an_unknown_column_may_be_any_that_vanished() {
        let earlier = record("a", &[(1, "id"), (3, "token")]);
        assert_eq!(after(&earlier, record("b", &[(1, "id"), (2, "token")])), ["id", "token"]);
        assert_eq!(
            after(&earlier, record("b", &[(1, "id"), (2, "t")])),
            ["id", "t<token", "token"]
        );
    }
}
