//! A trigger as the file describes it.

use std::collections::BTreeMap;

use graphpg_events_shape::{Projection, QualifiedName};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

impl Operation {
    pub const ALL: [Self; 3] = [Self::Insert, Self::Update, Self::Delete];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Trigger {
    pub name: String,
    pub table: QualifiedName,
    /// Each with its `when`, if it has one.
    pub operations: BTreeMap<Operation, Option<String>>,
    pub columns: Vec<String>,
    pub projection: Projection,
    pub ordered_by: Vec<String>,
    pub send: Option<TenantRoute>,
    pub skippable: bool,
}

#[derive(Debug, Clone)]
pub struct TenantRoute {
    pub tenant_column: String,
    pub event_type: String,
}

/// A column that a trigger's settings name.
pub(crate) struct NamedColumn<'a> {
    /// The setting that names it, such as `include`.
    pub setting: &'static str,
    pub name: &'a str,
}

impl Trigger {
    /// The operations that have a `when`, each with its condition.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = (Operation, &str)> {
        self.operations
            .iter()
            .filter_map(|(&operation, condition)| Some((operation, condition.as_deref()?)))
    }

    /// The columns that the table must have.
    pub(crate) fn required_columns(&self) -> Vec<NamedColumn<'_>> {
        let watched = self.columns.iter().map(|name| NamedColumn { setting: "columns", name });
        watched.chain(self.read_columns()).collect()
    }

    /// The columns that the trigger's function reads by name.
    pub(crate) fn read_columns(&self) -> Vec<NamedColumn<'_>> {
        let included = self.included().unwrap_or_default();
        let mut columns: Vec<_> =
            included.iter().map(|name| NamedColumn { setting: "include", name }).collect();
        columns
            .extend(self.ordered_by.iter().map(|name| NamedColumn { setting: "ordered_by", name }));
        if let Some(send) = &self.send {
            columns.push(NamedColumn { setting: "tenant_column", name: &send.tenant_column });
        }
        columns
    }

    pub(crate) fn included(&self) -> Option<&[String]> {
        match &self.projection {
            Projection::Include(names) => Some(names),
            _ => None,
        }
    }

    pub(crate) fn excluded(&self) -> Option<&[String]> {
        match &self.projection {
            Projection::Exclude(names) => Some(names),
            _ => None,
        }
    }

    /// Whatever names a column or runs a condition can raise. Catching that around a statement
    /// that writes would cost a subtransaction id, so such triggers go row by row.
    pub(crate) fn is_per_row(&self) -> bool {
        !self.read_columns().is_empty()
            || self.excluded().is_some()
            || self.operations.values().any(Option::is_some)
    }
}
