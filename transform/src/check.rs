//! This file finds out whether a transform can run, without running it on any event.

use graphpg_events_outbox::schema::is_installed;
use graphpg_events_pg::sql::literal;
use graphpg_events_pg::{Database, DatabaseError};
use tokio_postgres::error::{DbError, SqlState};

use crate::query::{Policies, Transform};
use crate::row_security::{HiddenTable, is_about_policies};

#[derive(Debug, thiserror::Error)]
pub enum TransformMismatch {
    #[error(
        "{place}: the query does not plan: {cause}. Write one SELECT that has one json or jsonb column"
    )]
    DoesNotPlan { place: String, cause: String },
    #[error(
        "{place}: the query's column is of type {found}: make it json or jsonb, as to_jsonb() does"
    )]
    NotJson { place: String, found: String },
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
        // The COALESCE turns a domain into its base type.
        let sql = format!(
            "SELECT pg_typeof(coalesce((SELECT body FROM {}), NULL))::text AS type",
            self.results()
        );
        let no_events = Vec::<String>::new();
        let rows = match self.execute(database, Policies::Apply, &sql, &[&no_events]).await? {
            Ok(rows) => rows,
            // A migration has locked one of its tables, which says nothing against the query.
            Err(error) if *error.code() == SqlState::QUERY_CANCELED => return Ok(None),
            // A query that reads the outbox cannot plan before the first start has installed that.
            Err(error)
                if misses_schema(&error, database.schema())
                    && !is_installed(&mut database.session().await?).await? =>
            {
                return Ok(None);
            }
            Err(error) => {
                return Ok(Some(TransformMismatch::DoesNotPlan {
                    place,
                    cause: error.message().into(),
                }));
            }
        };
        let found: String = rows.first().ok_or(DatabaseError::NoRow)?.try_get("type")?;
        if found != "json" && found != "jsonb" {
            return Ok(Some(TransformMismatch::NotJson { place, found }));
        }
        if self.is_event_ambiguous(database).await? {
            return Ok(Some(TransformMismatch::Ambiguous { place }));
        }
        match self.execute(database, Policies::Fail, &sql, &[&no_events]).await? {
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
            "#variable_conflict error\n<<graphpg>> DECLARE event jsonb; BEGIN PERFORM {} WHERE false; END",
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
