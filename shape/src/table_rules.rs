//! The rules that apply to one table decide which of its columns are withheld from bodies, and
//! which have a field name of the user's choice.
//!
//! A rule applies to a column under any name that the column has had, so an omitted column stays
//! out after a rename.

use crate::rules::{ColumnRule, Projection, Rules, TypeRule};
use crate::types::{Column, Record, Type};

/// The rules for one table or composite type.
pub(crate) struct TableRules<'a> {
    type_rules: Vec<&'a TypeRule>,
    projection: &'a Projection,
}

impl<'a> TableRules<'a> {
    pub(crate) fn new(record: &Record, rules: &'a Rules, projection: &'a Projection) -> Self {
        Self { type_rules: rules.matching(&record.names), projection }
    }

    /// Whether no rule omits a column, and the trigger stores them all.
    pub(crate) fn withholds_nothing(&self) -> bool {
        let mut column_rules = self.type_rules.iter().flat_map(|rule| rule.columns.values());
        *self.projection == Projection::All && !column_rules.any(|rule| rule.omit)
    }

    /// Whether the column is kept out of bodies.
    pub(crate) fn withholds(&self, column: &Column) -> bool {
        self.omits(column) || column.r#type == Type::Virtual || !self.stores(column)
    }

    /// Whether a value stored under any of the column's names is kept out of bodies, even if
    /// another column has that name now.
    pub(crate) fn withholds_names_of(&self, column: &Column) -> bool {
        match self.projection {
            // A column that `include` does not list was never stored, so a value under its name
            // belongs to another column.
            Projection::Include(_) => self.omits(column),
            Projection::All | Projection::Exclude(_) => self.withholds(column),
        }
    }

    /// The `field_name` that the user chose for the column.
    pub(crate) fn field_name(&self, column: &Column) -> Option<String> {
        self.of_column(column).iter().find_map(|rule| rule.field_name.clone())
    }

    fn omits(&self, column: &Column) -> bool {
        self.of_column(column).iter().any(|rule| rule.omit)
    }

    fn stores(&self, column: &Column) -> bool {
        match self.projection {
            Projection::All => true,
            Projection::Include(names) => names.iter().any(|name| column.has_had(name)),
            Projection::Exclude(names) => !names.iter().any(|name| column.has_had(name)),
        }
    }

    /// Finds the rules for a column. Those for its latest name come first.
    fn of_column(&self, column: &Column) -> Vec<&'a ColumnRule> {
        let mut found = Vec::new();
        for name in &column.names {
            for type_rule in &self.type_rules {
                if let Some(rule) = type_rule.columns.get(name) {
                    found.push(rule);
                }
            }
        }
        found
    }
}
