//! The [`Store`] trait lists the calls to the database, and the types here are what they take and
//! return.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures_util::future::LocalBoxFuture;
use graphpg_events_outbox::{
    ClaimedEvent, Destination, Endpoint, EndpointId, EventId, Lease, LeaseToken, Outcome, Receipt,
};
use graphpg_events_pg::DatabaseError;
use serde::Deserialize;

pub type StoreCall<'a, T> = LocalBoxFuture<'a, Result<T, DatabaseError>>;

pub trait Store {
    /// Returns a page of the destinations that have due events. Pages go down the destinations'
    /// keys, and `below` is the [`SurveyPage::next`] of the page before.
    fn survey(&self, below: Option<String>) -> StoreCall<'_, SurveyPage>;

    /// Leases events. It replies to the requests in order, and leaves out the last ones if the
    /// replies have grown too large.
    fn claim<'a>(
        &'a self,
        lease: &'a Arc<Lease>,
        requests: &'a [ClaimRequest],
    ) -> StoreCall<'a, Vec<ClaimReply>>;

    /// Records outcomes. It returns the ids that it could not record, because another transaction
    /// has locked their rows.
    fn record<'a>(&'a self, outcomes: &'a [&'a Outcome]) -> StoreCall<'a, Vec<EventId>>;

    /// Notes how endpoints have answered, and disables those that are gone or keep failing. It
    /// returns how many waiting events died with them.
    fn record_health(&self, health: BTreeMap<EndpointId, EndpointHealth>) -> StoreCall<'_, u64>;

    /// Makes the events' leases last for `duration` from now.
    fn renew(&self, events: Vec<LeasedEvent>, duration: Duration) -> StoreCall<'_, ()>;

    /// Ends the events' leases with no attempt.
    fn hand_back(&self, events: Vec<LeasedEvent>) -> StoreCall<'_, ()>;

    /// Returns those of the destinations that are halted: paused, disabled or deleted.
    fn halted(&self, destinations: Vec<Destination>) -> StoreCall<'_, Vec<Destination>>;

    /// Adds to this minute's totals, which are kept by trigger name.
    fn add_activity(&self, totals: BTreeMap<String, Activity>) -> StoreCall<'_, ()>;

    /// Every call returns within this time, even if the database is away.
    fn longest_call(&self) -> Duration;
}

#[derive(Debug)]
pub struct SurveyPage {
    pub destinations: Vec<Destination>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
    /// How long it is until the next retry or future event falls due.
    pub next_due_in: Option<Duration>,
}

/// What a claim is to take for one destination.
#[derive(Debug, Clone)]
pub struct ClaimRequest {
    pub destination: Destination,
    pub events: usize,
    pub bytes: usize,
    pub rate_limit: Option<f64>,
    pub after: Cursor,
}

/// Where a destination's last claim ended. `None` starts the next claim from the beginning.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The place among the events that have no key.
    pub event: Option<EventPosition>,
    /// The place among the keys of ordered events.
    pub key: Option<i64>,
}

/// An event's place in its destination's backlog. Positions sort as the backlog does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventPosition {
    pub deliver_at: DateTime<Utc>,
    pub id: EventId,
}

impl EventPosition {
    pub fn of(event: &ClaimedEvent) -> Self {
        Self { deliver_at: event.deliver_at, id: event.receipt.id }
    }
}

/// What a claim took for one [`ClaimRequest`].
pub struct ClaimReply {
    /// The events are in the order in which to send them.
    pub events: Vec<ClaimedEvent>,
    pub progress: Progress,
}

/// What a claim says about a destination, besides its events.
#[derive(Default, Deserialize)]
pub struct Progress {
    /// Whether another claim from where this one ended may find more.
    pub more: bool,
    /// Whether the destination is paused, disabled or deleted.
    pub halted: bool,
    /// Where the walk through the keys stopped, unless it reached the end.
    pub reached_key: Option<i64>,
    /// How many seconds it is until the rate limit allows more.
    pub wait: Option<f64>,
    /// How many events died because their endpoint is disabled or deleted.
    pub abandoned: u64,
    pub endpoint: Option<Endpoint>,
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
#[derive(Debug, Default)]
pub struct EndpointHealth {
    /// Whether an attempt succeeded.
    pub answered: bool,
    /// When the latest failure since its last success began.
    pub failed_at: Option<Instant>,
    /// Whether the receiver answered 410 Gone.
    pub gone: bool,
}

/// How many of one trigger's outcomes were deliveries, and how many were failures.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Activity {
    pub delivered: i64,
    pub failed: i64,
}
