//! These types follow an event through a delivery. A claim leases it as a [`ClaimedEvent`]. A
//! Dispatcher makes an [`Attempt`] to send it, and returns an [`Outcome`] to be recorded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use crate::destination::{Destination, Queue};
use crate::error_code::EventError;
use crate::ids::{EventId, LeaseToken};
use crate::kind::EventKind;
use crate::parts::Parts;
use crate::skip_reason::SkipReason;
use crate::traceparent::Traceparent;

/// This instance's hold on the events that one claim took from one queue. It is renewed for as long
/// as any of their receipts exists. An outcome counts only while its lease lasts.
#[derive(Debug)]
pub struct Lease {
    pub token: LeaseToken,
    pub queue: Queue,
    until: Mutex<Instant>,
}

impl Lease {
    pub fn new(token: LeaseToken, queue: Queue, until: Instant) -> Arc<Self> {
        Arc::new(Self { token, queue, until: Mutex::new(until) })
    }

    /// Returns when the lease ends. No attempt may start after that.
    pub fn until(&self) -> Instant {
        *self.until.lock()
    }

    /// Moves the end of the lease after a renewal. A lease that has already ended is left as it is,
    /// because another instance may have taken some of its events.
    pub fn extend(&self, now: Instant, new_until: Instant) {
        let mut until = self.until.lock();
        if now < *until {
            *until = new_until;
        }
    }
}

/// The part of a claimed event that is needed to record its outcome.
#[derive(Debug, Clone)]
pub struct Receipt {
    pub id: EventId,
    pub lease: Arc<Lease>,
    /// The transaction that last made it pending. An outcome counts only for the version that was claimed.
    pub version: i64,
    pub deliver_at: DateTime<Utc>,
    /// When it first fell due, which is later than it was created if it was scheduled. The result of a fetch has none,
    /// because that wait was the fetcher's, and is no lag of ours.
    pub first_due: Option<DateTime<Utc>>,
    /// How many attempts the event had when it was claimed.
    pub attempts: i32,
    /// Whether its row holds an earlier attempt. After a replay it does, though `attempts` is zero.
    pub was_attempted: bool,
    /// If it is ordered, this is the hash of its key. Later events with that key wait for it.
    pub order_key: Option<i64>,
    /// The memory that it counts for, in bytes.
    pub size: usize,
}

/// An event that this instance has leased.
#[derive(Debug)]
pub struct ClaimedEvent {
    pub receipt: Receipt,
    pub created_at: DateTime<Utc>,
    /// When it was last replayed.
    pub replayed_at: Option<DateTime<Utc>>,
    pub traceparent: Option<Traceparent>,
    pub kind: EventKind,
    /// Whether its group is still to be fixed. Until then it must not be sent.
    pub is_debounced: bool,
    /// Whether it goes out whatever its endpoint's filter is.
    pub skips_filter: bool,
    /// Changes whenever the columns of its table do. A claim gives it for one event of each queue.
    pub table_version: Option<i32>,
    /// The row change or the payload, as JSON. Content that is too large to send is not fetched.
    pub content: Option<String>,
    /// The body, if it has been made ahead of the attempt. It then replaces `content`.
    pub body: Option<Vec<u8>>,
    /// What its transform has made beside that body.
    pub parts: Option<Box<Parts>>,
    /// Its `ordered_by` values, if it goes to a queue. They are read before `content` is freed.
    pub key: Option<String>,
}

/// One try at sending an event to its receiver.
#[derive(Debug)]
pub struct Attempt {
    pub started: Instant,
    pub duration: Duration,
    pub status_code: Option<u16>,
    pub ending: Ending,
    /// If the attempt failed, this is the start of the receiver's reply.
    pub response: Option<String>,
}

/// How an attempt ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The receiver took the event, this long after it first fell due.
    Accepted {
        lag: Option<Duration>,
    },
    /// The receiver answered 429, so we back off from its destination for this long.
    TooManyRequests {
        backoff: Duration,
    },
    TimedOut,
    /// The receiver refused the event, or could not be reached.
    Failed,
    /// A proxy or a token endpoint failed, which says nothing about the receiver's health.
    IntermediaryFailed,
    /// We could not make the request, which says nothing about the receiver.
    OurFault,
}

impl Attempt {
    /// The backoff after a 429 is kept in the database. The instance that was refused also holds its requests back
    /// for up to this long, which leaves it the time to record that.
    const MAX_OWN_BACKOFF: Duration = Duration::from_secs(1);

    pub fn ended_at(&self) -> Instant {
        self.started + self.duration
    }

    /// After a 429, returns until when this instance must send nothing, whatever the database says.
    pub fn holds_back_until(&self) -> Option<Instant> {
        let Ending::TooManyRequests { backoff } = self.ending else { return None };
        Some(self.ended_at() + backoff.min(Self::MAX_OWN_BACKOFF))
    }
}

/// What is to become of an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Delivered,
    /// There is nothing to send, so it ends as delivered.
    Skipped(SkipReason),
    RetryAt(Instant),
    Dead,
    /// The event was not sent, and the next claim may take it.
    HandedBack,
}

/// What a Dispatcher reports about an event that it has finished with.
#[derive(Debug)]
pub struct Outcome {
    pub receipt: Receipt,
    pub verdict: Verdict,
    pub attempt: Option<Attempt>,
    pub error: Option<EventError>,
}

impl Outcome {
    pub fn handed_back(receipt: Receipt) -> Self {
        Self { receipt, verdict: Verdict::HandedBack, attempt: None, error: None }
    }

    pub fn error_text(&self) -> Option<&str> {
        self.error.as_ref().map(|error| error.text.as_str())
    }

    pub fn skip_reason(&self) -> Option<SkipReason> {
        let Verdict::Skipped(reason) = self.verdict else { return None };
        Some(reason)
    }

    pub fn retry_at(&self) -> Option<Instant> {
        let Verdict::RetryAt(at) = self.verdict else { return None };
        Some(at)
    }

    pub fn destination(&self) -> &Destination {
        &self.receipt.lease.queue.destination
    }

    /// If the receiver answered 429, returns until when its destination backs off.
    pub fn backs_off_until(&self) -> Option<Instant> {
        let attempt = self.attempt.as_ref()?;
        let Ending::TooManyRequests { backoff } = attempt.ending else { return None };
        Some(attempt.ended_at() + backoff)
    }

    /// Whether an endpoint answered 410 Gone, which disables it.
    pub fn is_gone(&self) -> bool {
        let status_code = self.attempt.as_ref().and_then(|attempt| attempt.status_code);
        self.destination().is_endpoint() && status_code == Some(410)
    }
}
