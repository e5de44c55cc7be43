//! These types describe a layout: the columns that a table has, and those that it had.
//!
//! A waiting event holds its row under the names that the columns had when it was written, and the
//! configuration file may name a column as it was called before a migration. So every name that a
//! column has had is remembered.
//!
//! The JSON form of these types is stored in `layout.columns`, so later releases must go on reading
//! it.

use serde::{Deserialize, Serialize};

use crate::name::QualifiedName;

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
    /// Every name that it has had. The present one comes first.
    pub names: Vec<QualifiedName>,
    /// Column numbers can be compared only while this stays the same. A restore from a dump changes
    /// it.
    pub identity: String,
    /// The highest column number ever used.
    pub width: i16,
    pub columns: Vec<Column>,
}

/// A column of a table or an attribute of a composite type, which may have been dropped.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// Every name that it has had. The latest one comes first.
    pub names: Vec<String>,
    /// Whether its former names are only assumed, because it first appeared after a restore.
    #[serde(default)]
    pub is_guess: bool,
    /// PostgreSQL's number for it. A dropped column has none.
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

    fn is_present(&self) -> bool {
        self.number.is_some()
    }
}

impl Record {
    pub fn present_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| column.is_present())
    }

    /// The present column that has this name, or else the one that is known to have had it.
    pub fn column_once_named(&self, name: &str) -> Option<&Column> {
        let renamed =
            self.present_columns().filter(|column| column.has_had(name) && !column.is_guess);
        self.present_columns().find(|column| column.name() == name).or(renamed.last())
    }

    /// The record as if each renamed column that had one of these names still had it.
    pub fn with_names_kept(&self, names: &[String]) -> Self {
        let mut record = self.clone();
        for name in names {
            let Some(renamed) = self.column_once_named(name) else { continue };
            for column in record.columns.iter_mut().filter(|column| column.number == renamed.number)
            {
                column.names.sort_by_key(|had| had != name);
            }
        }
        record
    }

    /// Adds what was known before to a record that has just been read from the catalog.
    pub fn remember(&mut self, earlier: &Record) {
        add_missing(&mut self.names, &earlier.names);
        let same_numbers = self.identity == earlier.identity && self.width >= earlier.width;
        let match_by = if same_numbers { MatchBy::Number } else { MatchBy::Name };
        let unmatched = self.remember_matching_columns(earlier, match_by);
        if match_by == MatchBy::Name {
            self.assume_renames(&unmatched);
        }
        for column in unmatched.gone {
            self.remember_dropped(column);
        }
    }

    /// Gives each column the names that it had in `earlier`, and returns the columns of both
    /// records that have no match in the other.
    fn remember_matching_columns<'a>(
        &mut self,
        earlier: &'a Record,
        match_by: MatchBy,
    ) -> Unmatched<'a> {
        let mut unmatched = Unmatched { is_new: vec![true; self.columns.len()], gone: Vec::new() };
        for before in &earlier.columns {
            let Some(index) = self.position_of(before, match_by) else {
                unmatched.gone.push(before);
                continue;
            };
            unmatched.is_new[index] = false;
            let column = &mut self.columns[index];
            add_missing(&mut column.names, &before.names);
            column.is_guess = before.is_guess;
            column.r#type.remember(&before.r#type);
        }
        unmatched
    }

    /// Finds where a column of an earlier record is now. One that was dropped never comes back.
    fn position_of(&self, before: &Column, match_by: MatchBy) -> Option<usize> {
        if !before.is_present() {
            return None;
        }
        self.columns.iter().position(|column| match match_by {
            MatchBy::Number => column.number == before.number,
            MatchBy::Name => column.name() == before.name(),
        })
    }

    /// Gives every new column the names of every column that has just gone.
    ///
    /// Without numbers, a rename looks like a drop and an add. It is safe to assume the rename,
    /// because at worst that withholds too much.
    fn assume_renames(&mut self, unmatched: &Unmatched<'_>) {
        for (column, &is_new) in self.columns.iter_mut().zip(&unmatched.is_new) {
            for before in &unmatched.gone {
                if is_new && before.is_present() {
                    add_missing(&mut column.names, &before.names);
                    column.is_guess = true;
                }
            }
        }
    }

    /// Lists a column as dropped, unless it is listed so already.
    fn remember_dropped(&mut self, dropped: &Column) {
        let is_listed =
            self.columns.iter().any(|column| !column.is_present() && column.names == dropped.names);
        if !is_listed {
            self.columns.push(Column { number: None, ..dropped.clone() });
        }
    }
}

/// How a column of an earlier record is recognised in a later one.
#[derive(Clone, Copy, PartialEq)]
enum MatchBy {
    Number,
    /// The numbers may have changed, as they do in a restore from a dump.
    Name,
}

/// The columns that only one of two records has.
struct Unmatched<'a> {
    /// For each column of the later record, whether the earlier one lacks it.
    is_new: Vec<bool>,
    /// The columns of the earlier record that the later one lacks.
    gone: Vec<&'a Column>,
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
            is_guess: false,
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
