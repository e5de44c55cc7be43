//! These are the actor messages that pass between the Claimer and the Recorder.

use std::time::Instant;

use actix::Message;
use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, Outcome, Queue};
use graphpg_events_pg::DatabaseError;

/// The Recorder is to record these outcomes. It counts each in exactly one [`Recorded`].
#[derive(Message)]
#[rtype("()")]
pub(crate) struct Record {
    pub outcomes: Vec<Outcome>,
    /// If this is set, no outcome waits any longer for others to be recorded with.
    pub is_urgent: bool,
}

/// The Recorder sends this to the Claimer after each try at recording, even one that failed.
///
/// The count and the new work come in one actor message. Otherwise the Claimer could see that
/// nothing is unrecorded, and call itself idle, before it had heard of the work.
#[derive(Debug, Default, Message)]
#[rtype("()")]
pub(crate) struct Recorded {
    pub count: usize,
    /// How many outcomes it now keeps because another transaction has locked their rows.
    pub locked: usize,
    pub released: Vec<Released>,
    pub disabled: Vec<EndpointId>,
    /// When the first of the recorded retries falls due.
    pub first_retry: Option<Instant>,
}

/// An event that has left its lease, and that a claim may be waiting for.
#[derive(Debug, PartialEq)]
pub(crate) struct Released {
    pub queue: Queue,
    pub order_key: Option<i64>,
    /// If it may still be pending as it was claimed, this is when it fell due.
    pub still_due: Option<DateTime<Utc>>,
}

/// The drain has ended. The Recorder writes its last totals, and stops even if that fails.
#[derive(Message)]
#[rtype("Result<(), DatabaseError>")]
pub(crate) struct FinishAndStop;

#[derive(Message)]
#[rtype("RecorderState")]
pub(crate) struct GetRecorderState;

/// How many outcomes the Recorder has yet to record.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RecorderState {
    /// No statement has taken these yet.
    pub waiting: usize,
    /// The running statement has these.
    pub recording: usize,
}
