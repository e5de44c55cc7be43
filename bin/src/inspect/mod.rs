//! The operator's questions and actions, shared by the commands and the console.

mod actions;
mod detail;
mod endpoints;
mod filter;
mod list;
mod overview;

pub(crate) use actions::{Action, Batch, set_paused};
pub(crate) use detail::{EventDetail, Subject, detail};
pub(crate) use endpoints::{EndpointSearch, EndpointSummary, endpoints};
pub(crate) use filter::{BadInput, Filter, Status, parse_time};
pub(crate) use list::{EventSummary, MessageSummary, events, messages};
pub(crate) use overview::{DestinationStatus, Minute, activity, overview};

use graphpg_events_pg::{Database, DatabaseError, Param, Session};
use postgres_types::Json;
use serde::de::DeserializeOwned;

/// A transaction that uses the indexes even when the outbox's statistics are stale, as they mostly are.
async fn by_index(database: &Database) -> Result<Session, DatabaseError> {
    let mut session = database.session().await?;
    session.begin().await?;
    session.run_script("SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off; SET LOCAL TimeZone = UTC").await?;
    Ok(session)
}

/// Runs a query, and reads its rows by their column names.
async fn rows<T: DeserializeOwned>(
    database: &Database,
    sql: &str,
    params: &[&dyn Param],
) -> Result<Vec<T>, DatabaseError> {
    let mut session = by_index(database).await?;
    let rows = session.query(&format!("SELECT to_json(found) FROM ({sql}) found"), params).await?;
    session.commit().await?;
    rows.iter().map(|row| Ok(row.try_get::<_, Json<T>>(0)?.0)).collect()
}
