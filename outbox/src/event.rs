//! An event at each stage of a delivery: claimed, attempted, settled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures_util::future::LocalBoxFuture;
use graphpg_events_pg::DatabaseError;
use parking_lot::Mutex;

use crate::ids::{EndpointId, EventId, LeaseToken};
use crate::kind::EventKind;

/// The `trigger_name` of every event for a tenant's endpoint.
pub const WEBHOOKS: &str = "_webhooks";

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Destination {
    /// A trigger or schedule of the file, by name.
    Configured(Arc<str>),
    /// A tenant's endpoint, by id.
    Endpoint(EndpointId),
}

impl Destination {
    /// What the database files its events under.
    pub fn key(&self) -> &str {
        match self {
            Self::Configured(name) => name,
            Self::Endpoint(id) => id.as_str(),
        }
    }

    pub fn trigger_name(&self) -> &str {
        match self {
            Self::Configured(name) => name,
            Self::Endpoint(_) => WEBHOOKS,
        }
    }
}

/// A tenant's endpoint as a claim found it. Holds secrets, and so has no `Debug`.
#[derive(Clone, PartialEq, serde::Deserialize)]
pub struct Endpoint {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub secrets: Vec<String>,
}

/// One claim's hold on its events. The token fences every later change to them.
#[derive(Debug)]
pub struct Lease {
    pub token: LeaseToken,
    until: Mutex<Instant>,
}

impl Lease {
    pub fn new(token: LeaseToken, until: Instant) -> Arc<Self> {
        Arc::new(Self { token, until: Mutex::new(until) })
    }

    pub fn until(&self) -> Instant {
        *self.until.lock()
    }

    /// A lease that has lapsed stays so: another instance may have taken some of its events.
    pub fn extend(&self, now: Instant, new_until: Instant) {
        let mut until = self.until.lock();
        if now < *until {
            *until = new_until;
        }
    }
}

/// What it takes to record an event's outcome.
#[derive(Debug, Clone)]
pub struct Receipt {
    pub id: EventId,
    pub lease: Arc<Lease>,
    pub attempts: i32,
    /// Whether its row holds an attempt, which a replayed event's does with `attempts` at zero.
    pub was_attempted: bool,
    /// Whether later events with its key wait for it.
    pub is_ordered: bool,
    /// Bytes of stored content.
    pub size: usize,
}

#[derive(Debug)]
pub struct ClaimedEvent {
    pub receipt: Receipt,
    pub created_at: DateTime<Utc>,
    pub deliver_at: DateTime<Utc>,
    pub kind: EventKind,
    /// A row change or a payload, as JSON.
    pub content: Option<String>,
}

#[derive(Debug)]
pub struct Attempt {
    pub started: Instant,
    pub duration: Duration,
    pub status_code: Option<u16>,
    pub timed_out: bool,
    /// The start of a failure's body.
    pub response: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Delivered,
    RetryAt(Instant),
    Dead,
    /// Not sent, and free for the next claim.
    HandedBack,
}

#[derive(Debug)]
pub struct Outcome {
    pub receipt: Receipt,
    pub verdict: Verdict,
    pub attempt: Option<Attempt>,
    pub error: Option<String>,
}

impl Outcome {
    pub fn handed_back(receipt: Receipt) -> Self {
        Self { receipt, verdict: Verdict::HandedBack, attempt: None, error: None }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error(
        "the stored content is too large to send: raise delivery.max_body, or exclude the large columns"
    )]
    TooLarge,
    #[error("the event cannot be shaped: {0}")]
    Unshapable(String),
}

/// Makes one destination's request bodies.
pub trait Bodies {
    /// Fetches what it takes to render these events.
    fn prepare<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<(), DatabaseError>>;

    fn render(&self, event: &ClaimedEvent) -> Result<Vec<u8>, BodyError>;
}
