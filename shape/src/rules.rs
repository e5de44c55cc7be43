//! These types hold what the configuration file asks of bodies, with its keys `naming`, `entities`,
//! `types`, `include` and `exclude`.

use std::collections::BTreeMap;

use heck::{ToLowerCamelCase, ToShoutySnakeCase};

use crate::name::QualifiedName;

/// How columns and enum labels are named in a body.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Naming {
    /// Fields are in `camelCase`, and labels in `UPPER_CASE`.
    #[default]
    Api,
    /// Both keep the names that they have in the database.
    Database,
}

impl Naming {
    pub(crate) fn field(self, column: &str) -> String {
        self.convert(column, str::to_lower_camel_case)
    }

    pub(crate) fn label(self, label: &str) -> String {
        self.convert(label, str::to_shouty_snake_case)
    }

    /// Leading underscores stay, so that `_id` and `id` differ. A name with no letters stays whole.
    fn convert(self, name: &str, change_case: fn(&str) -> String) -> String {
        if self == Self::Database {
            return name.into();
        }
        let words = name.trim_start_matches('_');
        let converted = change_case(words);
        if converted.is_empty() {
            return name.into();
        }
        let underscores = &name[..name.len() - words.len()];
        format!("{underscores}{converted}")
    }
}

/// The rules for one column.
#[derive(Debug, Clone, Default)]
pub struct ColumnRule {
    pub field_name: Option<String>,
    pub omit: bool,
}

/// The rules for a table, a composite type or an enum.
#[derive(Debug, Clone, Default)]
pub struct TypeRule {
    /// Whether it is hidden from a graphpg API server. A captured table may not be hidden.
    pub omit: bool,
    pub columns: BTreeMap<String, ColumnRule>,
    /// What each label of an enum is sent as.
    pub values: BTreeMap<String, String>,
}

/// The rules of the whole file.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub naming: Naming,
    /// This holds both `entities` and `types`, because in PostgreSQL a table is a type, and the two
    /// share one namespace.
    pub by_type: Vec<(QualifiedName, TypeRule)>,
    /// Whether every value goes out as PostgreSQL's `to_json` wrote it.
    pub keeps_values: bool,
}

impl Rules {
    /// Rules that leave out the same columns as these, and change no name and no value.
    pub(crate) fn omissions_only(&self) -> Self {
        let mut by_type = self.by_type.clone();
        for (_, rule) in &mut by_type {
            rule.values.clear();
            for column in rule.columns.values_mut() {
                column.field_name = None;
            }
        }
        Self { naming: Naming::Database, by_type, keeps_values: true }
    }

    /// Finds the rules for a table or type that has had these names. Rules that name its schema
    /// come first.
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
