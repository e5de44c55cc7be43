//! This reads how an endpoint has lately fared, and how much it has missed.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::EndpointId;
use serde::Deserialize;

use crate::error::Error;
use crate::handle::Admin;
use crate::overview::Period;
use crate::scope::Tenant;

/// How many of an endpoint's latest events of each status its figures are made from.
const MOST_EVENTS: i64 = 10_000;

#[derive(Deserialize)]
pub struct EndpointHealth {
    /// Each of the last 24 hours, oldest first.
    pub hours: Vec<Period>,
    pub median_reply_ms: Option<u64>,
    /// When the figures start, if the endpoint has too many events to cover the whole day.
    pub counted_since: Option<DateTime<Utc>>,
}

/// What a recovery between two times would queue.
#[derive(Deserialize)]
pub struct Recoverable {
    pub failed: u64,
    pub missed: u64,
    pub since: Option<DateTime<Utc>>,
    pub until: DateTime<Utc>,
}

impl Admin<Tenant> {
    pub async fn endpoint_health(&self, id: &EndpointId) -> Result<EndpointHealth, Error> {
        let sql = include_str!("../sql/endpoint_health.sql");
        self.rows(sql, &[self.id(), id, &MOST_EVENTS]).await?.pop().ok_or_else(|| self.not_own(id))
    }

    pub async fn recoverable(
        &self,
        id: &EndpointId,
        since: Option<DateTime<Utc>>,
    ) -> Result<Recoverable, Error> {
        let sql = "SELECT $3 AS since, now() AS until,
            (SELECT count(*) FROM ONLY @schema@.event e
                WHERE endpoint_id = $2 AND status = 'dead' AND created_at >= coalesce($3, '-infinity')
                    AND (SELECT is_expunged FROM @schema@.message_options WHERE message_id = e.message_id) IS NOT TRUE) AS failed,
            (SELECT count(*) FROM @schema@.message
                WHERE tenant_id = $1 AND created_at >= coalesce($3, '-infinity') AND $2 = ANY (missed_by)) AS missed
            FROM @schema@.endpoint WHERE tenant_id = $1 AND id = $2";
        self.rows(sql, &[self.id(), id, &since]).await?.pop().ok_or_else(|| self.not_own(id))
    }
}
