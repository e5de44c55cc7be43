//! A rate limit is a bucket of tokens in the database, which all instances share. A claim takes tokens
//! by itself. This file takes them for a Dispatcher whose requests are not one to an event.

use std::time::Duration;

use graphpg_events_outbox::Destination;
use graphpg_events_pg::{Database, DatabaseError};

/// Takes a token for one request, or else returns how long to wait for one.
pub async fn take_token(
    database: Database,
    destination: Destination,
    rate: f64,
) -> Result<Option<Duration>, DatabaseError> {
    let sql = "SELECT @schema@.take_token($1, $2) AS wait";
    let seconds: Option<f64> =
        database.query_one(sql, &[&destination.key(), &rate]).await?.try_get("wait")?;
    Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.clamp(0.001, 1e6))))
}
