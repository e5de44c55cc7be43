//! These types say what a claim is to take, and what a claim or a survey found.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{ClaimedEvent, Endpoint, EventId, LeaseToken, Queue};
use serde::Deserialize;

/// Whose destination it is. A trigger or schedule of the file counts as a tenant of its own.
pub type Tenant = Arc<str>;

#[derive(Debug, Default)]
pub struct Claim {
    pub requests: Vec<Request>,
    pub look: Option<Look>,
}

/// Asks a claim to find the events that are new since a snapshot, and to take some of them at once.
#[derive(Debug)]
pub struct Look {
    /// The snapshot of the last look. Without one, a look only takes a snapshot.
    pub seen: Option<String>,
    /// How many events it may take from each queue. The SQL function `claim` describes the keys.
    pub rooms: BTreeMap<String, usize>,
}

/// What a claim is to take from one queue. The SQL type `claim_request` describes the fields.
#[derive(Debug, Clone)]
pub struct Request {
    pub queue: Queue,
    pub from: Option<Position>,
    /// Whether `from` is where a second pass over skipped events has got to.
    pub is_second_pass: bool,
    pub keys: BTreeSet<i64>,
    pub max_events: usize,
    pub max_heads: usize,
    pub max_followers: usize,
    pub max_bytes: usize,
    pub is_strict: bool,
    pub is_fetch: bool,
}

impl Request {
    /// A request for no events, which only finds out whether the queue is halted.
    pub fn check(queue: Queue) -> Self {
        Self {
            queue,
            from: None,
            is_second_pass: false,
            keys: BTreeSet::new(),
            max_events: 0,
            max_heads: 0,
            max_followers: 0,
            max_bytes: 0,
            is_strict: false,
            is_fetch: false,
        }
    }
}

/// A place in a queue. Positions sort as the queue does, and one with no id comes first at its time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Position {
    pub time: DateTime<Utc>,
    pub id: Option<EventId>,
}

/// The start of a queue.
impl Default for Position {
    fn default() -> Self {
        Self { time: DateTime::<Utc>::MIN_UTC, id: None }
    }
}

/// The first event of a queue that has not been dealt with.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct Next {
    #[serde(flatten)]
    pub position: Position,
    /// In how many seconds it falls due.
    pub due_in: f64,
}

/// A queue in which a survey has found pending events.
#[derive(Debug)]
pub struct Work {
    pub queue: Queue,
    pub tenant: Tenant,
    pub first: Next,
}

#[derive(Default, Deserialize)]
pub struct ClaimReply {
    /// There is one for each request, in their order, and then one for each queue with new events.
    #[serde(skip)]
    pub queues: Vec<QueueReply>,
    pub snapshot: String,
    /// Whether a look has found all the new events. It leaves those of a large transaction to a survey.
    pub is_complete: bool,
    /// This changes when a pause begins or ends, and when the server restarts.
    pub stamp: i64,
}

pub struct QueueReply {
    pub queue: Queue,
    /// The events are in the order in which to send them.
    pub events: Vec<ClaimedEvent>,
    pub progress: Progress,
}

/// What a claim says about a queue, besides its events.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub(crate) queue: String,
    pub(crate) is_endpoint: bool,
    pub(crate) token: Option<LeaseToken>,
    pub tenant: Tenant,
    pub next: Option<Next>,
    /// When the first event that the claim had to leave fell due. That was leased, locked, or a follower.
    pub skipped: Option<DateTime<Utc>>,
    /// Whether an event that it left is ordered.
    pub is_blocked: bool,
    /// If the request has not been served, this is in how many seconds to make it again.
    pub wait: Option<f64>,
    /// Whether the queue is paused, backing off after a 429, or that of an endpoint which is not enabled.
    pub is_halted: bool,
    /// Whether it is halted because its endpoint fetches its events, which then begin at `next`.
    pub awaits_fetch: bool,
    /// The version, signature scheme or key for which it is halted, because this instance does not have that.
    pub lacking: Option<String>,
    /// Whether a request got nothing, because the next event is larger than it allowed.
    pub is_too_large: bool,
    /// How many events died because their endpoint is disabled or deleted.
    pub abandoned: u64,
    pub endpoint: Option<Endpoint>,
}
