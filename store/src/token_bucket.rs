//! A rate limit is a bucket of tokens in the database, which all instances share.

use std::time::Duration;

use graphpg_events_outbox::Destination;
use graphpg_events_pg::{Database, DatabaseError};

/// Takes up to `wanted` tokens. Returns how many it got, and how long to wait before asking again.
pub async fn take_tokens(
    database: Database,
    destination: Destination,
    rate: f64,
    wanted: usize,
) -> Result<(usize, Duration), DatabaseError> {
    let sql =
        "SELECT taken, least(coalesce(wait, 0), 1e6) AS wait FROM @schema@.take_tokens($1, $2, $3)";
    let row = database.query_one(sql, &[&destination.key(), &rate, &(wanted as i32)]).await?;
    let wait = Duration::try_from_secs_f64(row.try_get("wait")?).unwrap_or_default();
    Ok((row.try_get::<_, i32>("taken")?.unsigned_abs() as usize, wait))
}
