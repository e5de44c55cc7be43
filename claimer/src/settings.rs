//! These settings say what an instance claims, and how much of it at a time.

use std::collections::BTreeMap;
use std::time::Duration;

use graphpg_events_outbox::Destination;

/// The settings that the Claimer, the Recorder and the LeaseKeeper share.
#[derive(Debug, Clone)]
pub struct ClaimerSettings {
    /// The most events that one claim takes.
    pub batch: usize,
    /// How many claims may run at once.
    pub claimers: usize,
    /// The longest time between two surveys.
    pub poll: Duration,
    /// How long a lease lasts unless it is renewed.
    pub lease: Duration,
    /// Stored content larger than this is not fetched.
    pub largest_content: usize,
    /// `run --once` sets this, and leaves the events that fall due later.
    pub due_by: Option<chrono::DateTime<chrono::Utc>>,
    /// Nothing is claimed from a database that belongs to another environment.
    pub environment: Option<String>,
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
    pub rate_limit: Option<RateLimit>,
    /// The most events in one request.
    pub batch_size: usize,
}

/// Requests per second, and who takes a token for each.
#[derive(Debug, Clone, Copy)]
pub enum RateLimit {
    /// Each event is one request, so the claim takes the tokens.
    AtClaim(f64),
    /// A batch or a transform decides how many requests there are, so the Dispatcher takes them.
    AtRequest(f64),
}

impl Default for Limits {
    fn default() -> Self {
        Self { concurrency: None, rate_limit: None, batch_size: 1 }
    }
}

impl Limits {
    pub(crate) fn rate_at_claim(&self) -> Option<f64> {
        let Some(RateLimit::AtClaim(rate)) = self.rate_limit else { return None };
        Some(rate)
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

impl ClaimerSettings {
    /// The time between two rounds of each actor. It is short enough to renew a lease in time.
    pub(crate) fn round(&self) -> Duration {
        Duration::from_millis(250).min(self.lease / 4)
    }

    /// Returns the destination's limits, or `None` if this instance does not deliver to it.
    pub(crate) fn limits(&self, destination: &Destination) -> Option<Limits> {
        match destination {
            Destination::Configured(name) => self.destinations.get(&**name).copied(),
            Destination::Endpoint(_) => {
                let webhooks = self.webhooks.as_ref()?;
                // An endpoint's rate limit is in its row, where the claim reads it.
                Some(Limits { concurrency: webhooks.concurrency, ..Limits::default() })
            }
        }
    }
}
