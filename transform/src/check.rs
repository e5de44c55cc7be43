//! This file finds out whether a transform can run, without running it on any event.

use graphpg_events_outbox::schema::is_installed;
use graphpg_events_pg::sql::literal;
use graphpg_events_pg::{Database, DatabaseError};
use tokio_postgres::error::{DbError, SqlState};

use crate::columns::ColumnsError;
use crate::query::{Policies, Transform};
use crate::row_security::{HiddenTable, is_about_policies};

#[derive(Debug, thiserror::Error)]
pub enum TransformMismatch {
    #[error("{place}: {error}")]
    Columns { place: String, error: ColumnsError },
    #[error(
        "{place}: `event` is also a column of a table that the query reads: write graphpg.event for the event, \
        and put the table's name before its column"
    )]
    Ambiguous { place: String },
    #[error("{place}: {table}")]
    HiddenRows { place: String, table: HiddenTable },
}

impl Transform {
    pub async fn check(
        &self,
        database: &Database,
    ) -> Result<Option<TransformMismatch>, DatabaseError> {
        let place = self.place.clone();
        match self.columns(database).await? {
            Ok(_) => {}
            // A migration has locked one of its tables, which says nothing against the query.
            Err(ColumnsError::DoesNotPlan(error)) if *error.code() == SqlState::QUERY_CANCELED => {
                return Ok(None);
            }
            // A query that reads the outbox cannot plan before the first start has installed that.
            Err(ColumnsError::DoesNotPlan(error))
                if misses_schema(&error, database.schema())
                    && !is_installed(&mut database.session().await?).await? =>
            {
                return Ok(None);
            }
            Err(error) => return Ok(Some(TransformMismatch::Columns { place, error })),
        }
        if self.is_event_ambiguous(database).await? {
            return Ok(Some(TransformMismatch::Ambiguous { place }));
        }
        let sql = format!("SELECT FROM {} LIMIT 0", self.for_each_event());
        match self.execute(database, Policies::Fail, &sql, &[&Vec::<String>::new()]).await? {
            Err(error) if is_about_policies(&error) => {
                let hidden = self.find_hidden_table(database, error.message()).await?;
                Ok(hidden.map(|table| TransformMismatch::HiddenRows { place, table }))
            }
            _ => Ok(None),
        }
    }

    /// In SQL, a table's column silently wins over our `event`. PL/pgSQL refuses such a name.
    async fn is_event_ambiguous(&self, database: &Database) -> Result<bool, DatabaseError> {
        let block = format!(
            "#variable_conflict error\n<<graphpg>> DECLARE event jsonb; BEGIN PERFORM EXISTS {} WHERE false; END",
            self.subquery()
        );
        let sql = format!("DO {}", literal(&block));
        let result = self.execute(database, Policies::Apply, &sql, &[]).await?;
        Ok(result.is_err_and(|error| *error.code() == SqlState::AMBIGUOUS_COLUMN))
    }
}

fn misses_schema(error: &DbError, schema: &str) -> bool {
    match *error.code() {
        SqlState::UNDEFINED_TABLE => error.message().contains(&format!("{schema}.")),
        SqlState::INVALID_SCHEMA_NAME => error.message().contains(schema),
        _ => false,
    }
}
