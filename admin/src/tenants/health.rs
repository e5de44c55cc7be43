//! This reads how an endpoint has lately fared.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::EndpointId;
use serde::Deserialize;

use crate::error::Error;
use crate::handle::Admin;
use crate::overview::Period;
use crate::scope::OneTenant;

/// How many of an endpoint's latest events of each status its figures are made from.
const MAX_EVENTS: i64 = 10_000;

#[derive(Deserialize)]
pub struct EndpointHealth {
    /// Each of the last 24 hours, oldest first.
    pub hours: Vec<Period>,
    pub median_reply_ms: Option<u64>,
    /// When the figures start, if the endpoint has too many events to cover the whole day.
    pub counted_since: Option<DateTime<Utc>>,
}

impl<S: OneTenant> Admin<S> {
    pub async fn endpoint_health(&self, id: &EndpointId) -> Result<EndpointHealth, Error> {
        let sql = include_str!("../sql/endpoint_health.sql");
        self.rows(sql, &[self.id(), id, &MAX_EVENTS]).await?.pop().ok_or_else(|| self.not_own(id))
    }
}
