//! A trigger as the file describes it, and the statements that install it.

use std::collections::BTreeMap;

use graphpg_events_pg::sql::{dollar_quoted, fill, identifier, literal, text_array};
use graphpg_events_shape::{Projection, QualifiedName};
use sha2::{Digest, Sha256};

use crate::function;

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

impl Trigger {
    /// The columns that must exist, each with the key that names it.
    pub(crate) fn required_columns(&self) -> Vec<(&'static str, &String)> {
        let watched = self.columns.iter().map(|name| ("columns", name));
        watched.chain(self.read_columns()).collect()
    }

    /// The columns that the function reads by name.
    fn read_columns(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let included = self.included().into_iter().flatten().map(|name| ("include", name));
        let keys = self.ordered_by.iter().map(|name| ("ordered_by", name));
        included
            .chain(keys)
            .chain(self.send.iter().map(|send| ("tenant_column", &send.tenant_column)))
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
        self.read_columns().next().is_some()
            || self.excluded().is_some()
            || self.operations.values().any(Option::is_some)
    }

    /// The same for two triggers exactly when they install the same thing.
    pub(crate) fn fingerprint(&self) -> String {
        hex::encode(&Sha256::digest(self.definition())[..12])
    }

    pub(crate) fn install_statement(&self, schema: &str) -> String {
        let (schema, name, fingerprint) =
            (identifier(schema), literal(&self.name), self.fingerprint());
        format!(
            "SELECT {schema}.install_capture({name}, '{fingerprint}', {});\n",
            self.definition()
        )
    }

    /// A statement that fails if the condition does not compile, and evaluates nothing.
    pub(crate) fn condition_check(&self, operation: Operation, condition: &str) -> String {
        let rows: &[_] = match operation {
            Operation::Insert => &["new"],
            Operation::Update => &["old", "new"],
            Operation::Delete => &["old"],
        };
        let table = self.quoted_table();
        let declare: String = rows.iter().map(|row| format!("{row} record; ")).collect();
        let assign: String =
            rows.iter().map(|row| format!("SELECT (NULL::{table}).* INTO {row}; ")).collect();
        let values = [("declare", declare.as_str()), ("assign", &assign), ("condition", condition)];
        format!("DO {};\n", dollar_quoted(&fill(include_str!("sql/check_condition.sql"), &values)))
    }

    fn quoted_table(&self) -> String {
        let parts = self.table.schema.iter().chain([&self.table.name]);
        parts.map(|part| identifier(part)).collect::<Vec<_>>().join(".")
    }

    /// The arguments of `install_capture` from the table on.
    fn definition(&self) -> String {
        let mut operations: Vec<_> =
            self.operations.keys().map(|operation| operation.as_str()).collect();
        let mut watched = self.columns.clone();
        // A change of tenant is a delete and an insert, whichever updates are captured.
        if let Some(send) = &self.send {
            let has_update = self.operations.contains_key(&Operation::Update);
            if !has_update {
                operations.push("update");
            }
            if !has_update || !watched.is_empty() {
                watched.push(send.tenant_column.clone());
            }
        }
        [
            literal(&self.quoted_table()),
            text_array(operations),
            self.is_per_row().to_string(),
            text_array(watched),
            text_array(self.read_columns().map(|(_, name)| name)),
            text_array(self.excluded().unwrap_or_default()),
            dollar_quoted(&function::body(self)),
        ]
        .join(", ")
    }
}
