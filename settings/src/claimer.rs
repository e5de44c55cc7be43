//! These settings say what an instance claims, and how much of it at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use graphpg_events_outbox::Destination;

#[derive(Debug, Clone)]
pub struct ClaimerSettings {
    /// The maximum number of events that one claim takes.
    pub batch: usize,
    /// How many claims may run at once.
    pub claimers: usize,
    /// The longest time between two looks for new events.
    pub poll: Duration,
    /// How long a lease lasts unless it is renewed.
    pub lease: Duration,
    /// Stored content larger than this is not fetched.
    pub largest_content: usize,
    /// `run --once` sets this, and leaves the events that fall due later.
    pub due_by: Option<chrono::DateTime<chrono::Utc>>,
    /// Nothing is claimed from a database that belongs to another environment.
    pub environment: Option<String>,
    /// The file's versions and signature schemes. Nothing is claimed for an endpoint that needs another.
    pub versions: Vec<String>,
    pub signatures: Vec<String>,
    /// The same goes for its encryption keys.
    pub key_ids: Vec<String>,
    /// How many requests may be in flight for all of `destinations` together.
    pub slots: usize,
    /// The file's triggers and schedules that have a URL.
    pub destinations: BTreeMap<String, Limits>,
    /// Without this, the instance claims nothing for endpoints.
    pub webhooks: Option<WebhookLimits>,
}

/// The limits of one destination.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub concurrency: Option<usize>,
    /// Requests per second.
    pub rate_limit: Option<f64>,
    /// The maximum number of events in one request.
    pub batch_size: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { concurrency: None, rate_limit: None, batch_size: 1 }
    }
}

/// The limits of tenants' endpoints.
#[derive(Debug, Clone)]
pub struct WebhookLimits {
    /// How many requests may be in flight for all endpoints together.
    pub slots: usize,
    pub concurrency: Option<usize>,
    pub disable_after: Option<Duration>,
    /// The triggers with `send`, whose messages this instance can shape.
    pub send_triggers: Vec<String>,
}

impl WebhookLimits {
    /// An endpoint's rate limit is in its row, so only a claim tells of it.
    pub fn limits(&self) -> Limits {
        Limits { concurrency: self.concurrency, ..Limits::default() }
    }
}

impl ClaimerSettings {
    /// The time between two rounds of the Claimer. It is short enough to renew a lease in time.
    pub fn round(&self) -> Duration {
        Duration::from_millis(250).min(self.lease / 4)
    }

    /// Returns the destination's limits, or `None` if this instance does not deliver to it.
    pub fn limits(&self, destination: &Destination) -> Option<Limits> {
        match destination {
            Destination::Configured(name) => self.destinations.get(&**name).copied(),
            Destination::Endpoint(_) => self.webhooks.as_ref().map(WebhookLimits::limits),
        }
    }

    pub fn endpoint_slots(&self) -> usize {
        self.webhooks.as_ref().map_or(1, |webhooks| webhooks.slots)
    }

    /// Returns how many slots the destination's budget has.
    pub fn slots_for(&self, destination: &Destination) -> usize {
        if destination.is_endpoint() { self.endpoint_slots() } else { self.slots }
    }
}
