//! The Claimer: finds due events, leases them within each destination's credits, and records what
//! became of them.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod gauges;
mod lane;
mod ledger;
mod queue;
pub mod store;
mod survey;

use std::collections::BTreeMap;
use std::time::Duration;

use actix::{Actor, Addr};
use graphpg_events_outbox::Heartbeats;
use graphpg_events_outbox::messages::StartDispatcher;
use graphpg_events_pg::Database;

pub use actor::{Claimer, Drain, WhenIdle};
pub use gauges::Gauges;

/// Starts the Claimer on this thread.
pub fn start(
    database: Database,
    settings: ClaimerSettings,
    start_dispatcher: StartDispatcher,
    _heartbeats: &Heartbeats,
) -> Addr<Claimer> {
    Claimer::new(database, settings, start_dispatcher).start()
}

#[derive(Debug, Clone)]
pub struct ClaimerSettings {
    /// Events per claim.
    pub batch: usize,
    /// Claim statements that may run at once.
    pub claimers: usize,
    pub poll: Duration,
    pub lease: Duration,
    /// Stored content larger than this is not fetched.
    pub largest_content: usize,
    /// For a single pass: what falls due after this is left.
    pub due_by: Option<chrono::DateTime<chrono::Utc>>,
    /// Requests in flight for all of `destinations` together.
    pub slots: usize,
    /// The file's triggers and schedules that have a URL.
    pub destinations: BTreeMap<String, Limits>,
    pub webhooks: Option<WebhookLimits>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Limits {
    pub concurrency: Option<usize>,
    pub rate_limit: Option<f64>,
}

#[derive(Debug, Clone)]
pub struct WebhookLimits {
    /// Requests in flight for all endpoints together.
    pub slots: usize,
    pub concurrency: Option<usize>,
    pub disable_after: Option<Duration>,
    /// The triggers with `send`, whose messages this instance can shape.
    pub send_triggers: Vec<String>,
}
