//! These are the actor messages that pass between the Claimer and the Recorder.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use actix::Message;
use chrono::{DateTime, Utc};
use graphpg_events_outbox::{Destination, Outcome, Receipt};
use graphpg_events_pg::DatabaseError;

/// The Recorder is to record these outcomes. It counts each in exactly one [`Recorded`].
#[derive(Message)]
#[rtype("()")]
pub(crate) struct Record {
    pub destination: Destination,
    pub outcomes: Vec<Outcome>,
    /// Urgent outcomes do not wait for others to be recorded with.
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
    /// These destinations may have events to claim now: ones that were handed back, or ones that
    /// waited behind an ordered event.
    pub freed: BTreeMap<Destination, FreedBy>,
    /// When the first of the recorded retries falls due, or the first of the rests ends.
    pub next_due: Option<Instant>,
}

/// What one destination's outcomes have in common.
#[derive(Debug)]
pub(crate) struct FreedBy {
    /// The earliest `pending_since` among them.
    pub pending_since: DateTime<Utc>,
    /// Their keys, if all of them are ordered.
    pub keys: Option<BTreeSet<i64>>,
}

impl FreedBy {
    pub(super) fn add(&mut self, receipt: &Receipt) {
        self.pending_since = self.pending_since.min(receipt.pending_since);
        match (&mut self.keys, receipt.order_key) {
            (Some(keys), Some(key)) => {
                keys.insert(key);
            }
            _ => self.keys = None,
        }
    }
}

/// The drain has ended. The Recorder writes its last activity totals, and stops even if that fails.
#[derive(Message)]
#[rtype("Result<(), DatabaseError>")]
pub(crate) struct WriteActivityAndStop;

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
