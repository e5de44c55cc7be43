//! This file puts a user's query into a statement for many events, and runs that where it can
//! change nothing.

use std::time::Duration;

use graphpg_events_pg::{Database, DatabaseError, Param};
use tokio_postgres::Row;
use tokio_postgres::error::DbError;

/// The server ends a statement at its timeout. This is how long its word of that may take to arrive.
const TIME_TO_HEAR: Duration = Duration::from_secs(5);

#[derive(Debug, Clone)]
pub struct Transform {
    pub query: String,
    pub timeout: Duration,
    /// The file, the line and the key at which it stands.
    pub place: String,
    pub output: Output,
}

/// What a transform's result becomes, which decides the columns that it may have.
#[derive(Debug, Clone)]
pub enum Output {
    /// It goes to tenants.
    Json,
    /// A request to a URL, which has this method unless the result has another.
    Request { method: String },
    /// A message to a queue.
    Message,
}

/// What becomes of a statement that reads a table whose row-level security applies to it.
#[derive(Clone, Copy)]
pub(crate) enum Policies {
    /// It fails, which is how we learn of them.
    Fail,
    Apply,
}

impl Transform {
    /// The query as it can stand in brackets.
    pub(crate) fn subquery(&self) -> String {
        format!("({}\n)", self.query.trim_end_matches(|c: char| c == ';' || c.is_whitespace()))
    }

    /// A FROM clause that has the rows of the `query` for each event in the parameter `$1`.
    pub(crate) fn for_each_event(&self) -> String {
        format!("unnest($1::jsonb[]) graphpg (event), LATERAL {} query", self.subquery())
    }

    /// Runs a statement that holds the query, in one round trip. The outer error says that the
    /// database could not be reached, and the inner one that the statement failed.
    pub(crate) async fn execute(
        &self,
        database: &Database,
        policies: Policies,
        sql: &str,
        params: &[&dyn Param],
    ) -> Result<Result<Vec<Row>, DbError>, DatabaseError> {
        let mut session = database.session().await?;
        session.set_deadline(self.timeout + TIME_TO_HEAR);
        // Compiling would take longer than the work, since each statement is planned anew.
        let settings = format!(
            "SET LOCAL jit = off; SET LOCAL row_security = {}; SET LOCAL statement_timeout = {}",
            matches!(policies, Policies::Apply),
            self.timeout.as_millis().min(i32::MAX as u128)
        );
        session.query_read_only(&settings, sql, params).await
    }
}
