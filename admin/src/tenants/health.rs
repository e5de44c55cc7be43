//! This reads how an endpoint has lately fared.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::EndpointId;
use serde::Deserialize;

use crate::endpoints::EndpointSummary;
use crate::error::Error;
use crate::handle::Admin;
use crate::overview::Period;
use crate::scope::{OneTenant, Scope};

/// How many of an endpoint's latest events of each status its figures are made from.
const MAX_EVENTS: i64 = 10_000;
/// The same for each endpoint of a list.
const MAX_EVENTS_IN_LIST: i64 = 100;

#[derive(Deserialize)]
pub struct EndpointHealth {
    pub id: EndpointId,
    /// Each of the last 24 hours, oldest first.
    pub hours: Vec<Period>,
    pub median_reply_ms: Option<u64>,
    /// When the figures start, if the endpoint has too many events to cover the whole day.
    pub counted_since: Option<DateTime<Utc>>,
}

impl EndpointHealth {
    pub fn attempts(&self) -> u64 {
        self.hours.iter().map(|hour| hour.delivered + hour.failed).sum()
    }

    pub fn failures(&self) -> u64 {
        self.hours.iter().map(|hour| hour.failed).sum()
    }
}

impl<S: Scope> Admin<S> {
    pub async fn health_of_each(
        &self,
        endpoints: &[EndpointSummary],
    ) -> Result<Vec<EndpointHealth>, Error> {
        self.health(endpoints.iter().map(|endpoint| &endpoint.id).collect(), MAX_EVENTS_IN_LIST)
            .await
    }

    async fn health(
        &self,
        ids: Vec<&EndpointId>,
        max_events: i64,
    ) -> Result<Vec<EndpointHealth>, Error> {
        let sql = include_str!("../sql/endpoint_health.sql");
        Ok(self.rows(sql, &[&self.scope.tenant(), &ids, &max_events]).await?)
    }
}

impl<S: OneTenant> Admin<S> {
    pub async fn endpoint_health(&self, id: &EndpointId) -> Result<EndpointHealth, Error> {
        self.health(vec![id], MAX_EVENTS).await?.pop().ok_or_else(|| self.not_own(id))
    }
}
