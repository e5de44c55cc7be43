//! The [`Store`] trait lists the calls to the database. The types here are for the calls that write
//! what became of events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use graphpg_events_outbox::{
    Destination, EndpointId, EventId, Lease, LeaseToken, Outcome, Receipt,
};
use graphpg_events_pg::DatabaseError;
use serde::Deserialize;

use super::finding::{ClaimReply, ClaimRequest, SurveyPage, SurveyRequest};

pub type StoreCall<'a, T> = LocalBoxFuture<'a, Result<T, DatabaseError>>;

pub trait Store {
    /// Returns a page of the destinations that have due events.
    fn survey(&self, request: SurveyRequest) -> StoreCall<'_, SurveyPage>;

    /// Leases events. It replies to the requests in order, and leaves out the last ones if the
    /// replies have grown too large.
    fn claim<'a>(
        &'a self,
        lease: &'a Arc<Lease>,
        requests: &'a [ClaimRequest],
    ) -> StoreCall<'a, Vec<ClaimReply>>;

    /// Records outcomes. With `is_repeat`, a call that failed may have recorded some of them already.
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
    fn rest(&self, rests: BTreeMap<Destination, Instant>) -> StoreCall<'_, ()>;

    /// Makes the events' leases last for `duration` from now.
    fn renew(&self, events: Vec<LeasedEvent>, duration: Duration) -> StoreCall<'_, ()>;

    /// Ends the events' leases with no attempt. It returns the ids that it had to leave, because
    /// another transaction has locked their rows.
    fn hand_back(&self, events: Vec<LeasedEvent>) -> StoreCall<'_, Vec<EventId>>;

    /// Returns the destinations of those queues that are halted: paused, resting, disabled or deleted.
    fn halted(&self, queues: Vec<EventQueue>) -> StoreCall<'_, Vec<Destination>>;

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
    /// The outcomes with these indexes came too late, as their leases were void.
    pub rejected: Vec<usize>,
}

/// The events of one destination that can be paused together.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct EventQueue {
    pub destination: Destination,
    /// The trigger with `send` that made them, if one did.
    pub send_trigger: Option<String>,
}

/// An event, and the token that every change to it must name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LeasedEvent {
    pub id: EventId,
    pub token: LeaseToken,
}

impl LeasedEvent {
    pub fn of(receipt: &Receipt) -> Self {
        Self { id: receipt.id, token: receipt.lease.token }
    }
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
    /// How many waiting events died with the endpoints.
    pub abandoned: u64,
    /// Nothing was noted for these endpoints, because another transaction has locked their rows.
    pub locked: Vec<EndpointId>,
}

#[derive(Debug, Deserialize)]
pub struct DisabledEndpoint {
    pub id: String,
    pub tenant: String,
    pub reason: String,
}

/// How many of one trigger's outcomes were deliveries, and how many were failures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Activity {
    pub delivered: i64,
    pub failed: i64,
}
