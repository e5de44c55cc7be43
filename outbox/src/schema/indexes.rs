//! Building indexes without blocking writers.

use std::time::Duration;

use graphpg_events_pg::sql::{identifier, literal};
use graphpg_events_pg::{Database, DatabaseError, Workload};

use super::definition::{Index, Schema};
use super::installed::InstalledSchema;

/// A concurrent build reads its table twice, and waits for every transaction that is older.
const DEADLINE: Duration = Duration::from_secs(12 * 3600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IndexBuild {
    Done,
    /// Another instance is building them. Ask again later.
    Elsewhere,
}

impl Schema {
    /// Builds the indexes that the database lacks. It takes two connections.
    pub async fn build_indexes(&self, database: &Database) -> Result<IndexBuild, DatabaseError> {
        // Two builds at once would deadlock. A build cannot run in a transaction, and a session's
        // lock would leak through a pooler, so a transaction on a second connection holds the lock.
        // In the smallest pool, upkeep has only one, so the other is borrowed from delivery.
        let mut holder = database.for_workload(Workload::Delivery).session().await?;
        holder.begin().await?;
        let key = literal(database.schema());
        let lock = format!("SELECT WHERE pg_try_advisory_xact_lock(1735421546, hashtext({key}))");
        if holder.query_verbatim(&lock, &[]).await?.is_empty() {
            return Ok(IndexBuild::Elsewhere);
        }
        // This also ends the snapshot of the query above, for which the build would wait.
        let patience = DEADLINE.as_millis();
        holder
            .run_script(&format!("SET LOCAL idle_in_transaction_session_timeout = {patience}"))
            .await?;

        let mut builder = database.with_deadline(DEADLINE).session().await?;
        let Some(installed) = InstalledSchema::read(&mut builder).await? else {
            return Ok(IndexBuild::Done);
        };
        let schema = identifier(database.schema());
        let drop_index = |name| format!("DROP INDEX CONCURRENTLY IF EXISTS {schema}.{name}");
        for Index { name, table, definition, replaces } in installed.unfinished_indexes(self) {
            if !installed.has_valid_index(name) {
                tracing::info!("building index {name}, while writers go on");
                // A build that was interrupted leaves an invalid index behind.
                builder.run_script(&drop_index(name)).await?;
                builder
                    .run_script(&format!(
                        "CREATE INDEX CONCURRENTLY {name} ON {schema}.{table} {definition}"
                    ))
                    .await?;
            }
            if let Some(earlier) = replaces {
                builder.run_script(&drop_index(earlier)).await?;
            }
        }
        holder.commit().await?;
        Ok(IndexBuild::Done)
    }
}
