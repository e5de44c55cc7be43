//! Row-level security can hide every row of a table from the engine's role, with no error. A transform that
//! joins the table would then skip each event, or send it with parts missing. This file finds such a table.

use graphpg_events_pg::{Database, DatabaseError};
use tokio_postgres::error::DbError;

use crate::query::{Policies, Transform};

#[derive(Debug, thiserror::Error)]
#[error(
    "row-level security hides every row of {table} from the role {role}. Give the role BYPASSRLS, or a policy: \
    CREATE POLICY graphpg_events ON {table} FOR SELECT TO {role} USING (true)"
)]
pub struct HiddenTable {
    table: String,
    role: String,
}

/// Whether a statement has failed only because it ran under [`Policies::Fail`]. A missing right has the same
/// SQLSTATE, and the message depends on the server's language.
pub(crate) fn is_about_policies(error: &DbError) -> bool {
    error.routine() == Some("check_enable_rls")
}

impl Transform {
    /// Looks for a table that the query reads, and that seems empty only to us. `message` is that of the error
    /// under [`Policies::Fail`].
    pub(crate) async fn find_hidden_table(
        &self,
        database: &Database,
        message: &str,
    ) -> Result<Option<HiddenTable>, DatabaseError> {
        // The query runs for no event here. It is planned all the same, which locks the tables that it reads.
        let sql = format!(
            "SELECT * FROM ({}) tables WHERE NOT EXISTS (SELECT FROM {})",
            include_str!("tables_under_policies.sql"),
            self.for_each_event()
        );
        let no_events = Vec::<String>::new();
        // A query that does not plan will say so when it runs.
        let tables = self.execute(database, Policies::Apply, &sql, &[&no_events, &message]).await?;
        for row in tables.unwrap_or_default() {
            let hidden = HiddenTable { table: row.try_get("name")?, role: row.try_get("role")? };
            if !row.try_get::<_, bool>("has_policy")? {
                return Ok(Some(hidden));
            }
            if row.try_get("is_empty")? {
                continue;
            }
            let sql = format!("SELECT FROM {} LIMIT 1", hidden.table);
            let found = self.execute(database, Policies::Apply, &sql, &[]).await?;
            // The search of a large table with no visible row ends at the timeout.
            if found.unwrap_or_default().is_empty() {
                return Ok(Some(hidden));
            }
        }
        Ok(None)
    }
}
