//! The [`Store`] trait lists the calls to the database. The types here are for the calls that write
//! what became of events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use graphpg_events_outbox::{Destination, EndpointId, EventId, Lease, LeaseToken, Outcome};
use graphpg_events_pg::DatabaseError;
use serde::Deserialize;

use super::claim::{Claim, ClaimReply, Work};

pub type StoreCall<'a, T> = LocalBoxFuture<'a, Result<T, DatabaseError>>;

pub trait Store {
    /// Returns up to `limit` of the queues that have pending events, from the one whose name follows `after`.
    fn survey(&self, after: String, limit: usize) -> StoreCall<'_, Vec<Work>>;

    fn claim<'a>(&'a self, claim: &'a Claim) -> StoreCall<'a, ClaimReply>;

    /// Records outcomes, and takes their events out of their leases. With `is_repeat`, a call
    /// that failed may have recorded some of them already.
    fn record<'a>(
        &'a self,
        outcomes: &'a [&'a Outcome],
        is_repeat: bool,
    ) -> StoreCall<'a, NotRecorded>;

    /// Notes how endpoints have answered, and disables those that are gone or keep failing.
    fn record_health<'a>(
        &'a self,
        health: &'a BTreeMap<EndpointId, EndpointHealth>,
    ) -> StoreCall<'a, HealthReply>;

    /// Stops all claims for each of these destinations until the time given.
    fn back_off(&self, backoffs: BTreeMap<Destination, Instant>) -> StoreCall<'_, ()>;

    /// Makes the leases last for their whole time again. Returns the tokens of those that it has renewed.
    fn renew<'a>(&'a self, leases: &'a [Arc<Lease>]) -> StoreCall<'a, Vec<LeaseToken>>;

    /// Ends the leases with no outcome.
    fn end_leases<'a>(&'a self, leases: &'a [Arc<Lease>]) -> StoreCall<'a, ()>;

    /// Adds to this minute's totals, which are kept by trigger name.
    fn add_activity(&self, totals: BTreeMap<String, Activity>) -> StoreCall<'_, ()>;

    /// Every call returns within this time, even if the database is away.
    fn longest_call(&self) -> Duration;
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
    /// Whether the receiver answered 410 Gone.
    pub gone: bool,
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
