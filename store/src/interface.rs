//! The [`Store`] trait lists the calls to the database. The types here are for the calls that write
//! what became of events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use graphpg_events_outbox::{EndpointId, EventId, Lease, LeaseToken, Outcome};
use graphpg_events_pg::DatabaseError;
use serde::Deserialize;

use crate::claim::{Claim, ClaimReply, Work};

#[async_trait(?Send)]
pub trait Store {
    /// Returns up to `limit` of the queues that have pending events, from the one whose name follows `after`.
    async fn survey(&self, after: String, limit: usize) -> Result<Vec<Work>, DatabaseError>;

    async fn claim(&self, claim: &Claim) -> Result<ClaimReply, DatabaseError>;

    /// Makes the leases last for `duration` from now. Returns the tokens of those that it has changed.
    async fn set_leases(
        &self,
        leases: &[Arc<Lease>],
        duration: Duration,
    ) -> Result<Vec<LeaseToken>, DatabaseError>;

    /// Records outcomes, and takes their events out of their leases. With `is_repeat`, a call
    /// that failed may have recorded some of them already.
    async fn record(
        &self,
        outcomes: &[Outcome],
        is_repeat: bool,
    ) -> Result<NotRecorded, DatabaseError>;

    /// Notes how endpoints have answered, and disables those that are gone or keep failing.
    async fn record_health(
        &self,
        health: &BTreeMap<EndpointId, EndpointHealth>,
    ) -> Result<HealthReply, DatabaseError>;

    /// Adds to this minute's totals, which are kept by trigger name.
    async fn add_activity(&self, totals: BTreeMap<String, Activity>) -> Result<(), DatabaseError>;
}

/// The outcomes that a call did not record.
#[derive(Debug, Default)]
pub struct NotRecorded {
    /// Another transaction has locked these events' rows.
    pub locked: Vec<EventId>,
    /// The outcomes with these indexes came too late.
    pub rejected: Vec<usize>,
}

/// What a batch of outcomes says about one endpoint.
#[derive(Debug, Clone, Copy, Default)]
pub struct EndpointHealth {
    /// Whether an attempt succeeded.
    pub answered: bool,
    /// When the latest failure since its last success began.
    pub failed_at: Option<Instant>,
    /// Why it is to be disabled at once, if it is.
    pub reason_to_disable: Option<&'static str>,
}

#[derive(Debug, Default)]
pub struct HealthReply {
    pub disabled: Vec<DisabledEndpoint>,
    /// Nothing was noted for these endpoints, because another transaction has locked their rows.
    pub locked: Vec<EndpointId>,
}

#[derive(Debug, Deserialize)]
pub struct DisabledEndpoint {
    pub id: EndpointId,
    pub tenant: String,
    pub reason: String,
}

/// How many of one trigger's outcomes were deliveries, and how many were failures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Activity {
    pub delivered: i64,
    pub failed: i64,
}
