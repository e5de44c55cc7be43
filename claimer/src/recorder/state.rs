//! The [`Recorder`] keeps each outcome until the database has taken it, and says when to write. It does no I/O.

use std::mem::take;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, Outcome, Queue, Receipt, Verdict};

use super::activity::ActivityTotals;
use super::failure_log::FailureLog;
use super::health::Health;
use super::write::Write;

/// How long an outcome waits for others to be recorded with.
pub(super) const GATHER: Duration = Duration::from_millis(150);
/// Nothing waits for the record of an unordered delivery, so writes that have only those are this far apart.
pub(super) const SPACING: Duration = Duration::from_secs(1);
/// How long an outcome waits for its next try when another transaction has locked its row.
const RETRY_LOCKED_AFTER: Duration = Duration::from_millis(250);
/// How long it takes for the totals, and for an endpoint's successes, to reach the database.
const TOTALS_INTERVAL: Duration = Duration::from_secs(5);
const MAX_BATCH: usize = 2000;

#[derive(Default)]
pub(crate) struct Recorder {
    waiting: Vec<Outcome>,
    waiting_due: Option<Instant>,
    last_write: Option<Instant>,
    /// These are kept apart, so that the others do not each pay for meeting the lock.
    locked: Vec<Outcome>,
    locked_due: Option<Instant>,
    totals_due: Option<Instant>,
    /// Fetches have recorded these, and the next write counts them.
    fetched: Vec<Outcome>,
    unfetched: Vec<EndpointId>,
    /// How many outcomes the running write has.
    writing: Option<usize>,
    has_failed: bool,
    health: Health,
    activity: ActivityTotals,
    pub failure_log: FailureLog,
}

/// An event that has left its lease, and that a claim may be waiting for.
#[derive(Debug)]
pub(crate) struct Released {
    pub queue: Queue,
    pub order_key: Option<i64>,
    /// If it may still be pending as it was claimed, this is when it fell due.
    pub still_due: Option<DateTime<Utc>>,
    pub retry_at: Option<Instant>,
}

impl Recorder {
    /// Other instances must soon know of a 429, so that does not wait. Nor do outcomes that fill a batch of this size.
    pub(crate) fn add(&mut self, outcomes: Vec<Outcome>, batch: usize, now: Instant) {
        let has_backoff = outcomes.iter().any(|outcome| outcome.backs_off_until().is_some());
        let mut due = now + GATHER;
        if let Some(last) = self.last_write.filter(|_| outcomes.iter().all(is_plain_delivery)) {
            due = due.max(last + SPACING);
        }
        self.waiting.extend(outcomes);
        self.write_by(due);
        if has_backoff || self.waiting.len() >= batch.max(100) {
            self.hurry(now);
        }
    }

    pub(crate) fn add_fetched(&mut self, recorded: Vec<Outcome>, now: Instant) {
        let has_failure = recorded.iter().any(|outcome| outcome.error.is_some());
        self.write_by(if has_failure { now } else { now + SPACING });
        self.fetched.extend(recorded);
    }

    pub(crate) fn add_unfetched(&mut self, id: EndpointId, now: Instant) {
        self.unfetched.push(id);
        self.write_by(now);
    }

    fn write_by(&mut self, due: Instant) {
        self.waiting_due = Some(self.waiting_due.map_or(due, |earlier| earlier.min(due)));
    }

    /// Lets no outcome wait any longer for others.
    pub(crate) fn hurry(&mut self, now: Instant) {
        self.waiting_due = self.waiting_due.map(|due| due.min(now));
    }

    /// Returns when the next write is to start.
    pub(crate) fn due(&self) -> Option<Instant> {
        let times = [self.waiting_due, self.locked_due, self.totals_due];
        times.into_iter().flatten().min().filter(|_| self.writing.is_none())
    }

    /// How many outcomes it has, apart from those that wait for a lock.
    pub(crate) fn backlog(&self) -> usize {
        self.waiting.len() + self.writing.unwrap_or(0)
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.writing.is_none() && self.waiting_due.is_none() && self.locked.is_empty()
    }

    /// Takes the next batch, which must come back through [`Self::written`]. The last write has all the totals.
    pub(crate) fn start_write(&mut self, is_last: bool, now: Instant) -> Write {
        if self.locked_due.take_if(|due| *due <= now).is_some() {
            self.waiting.append(&mut self.locked);
        }
        let outcomes = Vec::from_iter(self.waiting.drain(..self.waiting.len().min(MAX_BATCH)));
        self.waiting_due = (!self.waiting.is_empty()).then_some(now);
        self.writing = Some(outcomes.len());
        self.last_write = Some(now);
        let has_totals = self.totals_due.take_if(|due| is_last || *due <= now).is_some();
        let activity = has_totals.then(|| take(&mut self.activity.0));
        let (is_repeat, mut health) = (take(&mut self.has_failed), take(&mut self.health));
        let recorded = take(&mut self.fetched);
        recorded.iter().for_each(|outcome| health.add(outcome));
        self.unfetched.drain(..).for_each(|id| health.add_unfetched(id, now));
        Write { outcomes, is_repeat, health, activity, recorded, ..Write::default() }
    }

    /// Takes the end of a write, and returns the events that a claim may be waiting for.
    pub(crate) fn written(&mut self, write: Write, now: Instant) -> Vec<Released> {
        let Write { outcomes, is_repeat, health, recorded, rejected, locked, .. } = write;
        (self.writing, self.health, self.has_failed) = (None, health, !outcomes.is_empty());
        if self.has_failed {
            self.waiting.splice(..0, outcomes);
            self.waiting_due = Some(now);
        }
        if !locked.is_empty() {
            self.locked.extend(locked);
            self.locked_due.get_or_insert(now + RETRY_LOCKED_AFTER);
        }
        if !recorded.is_empty() || !self.health.is_empty() {
            self.totals_due.get_or_insert(now + TOTALS_INTERVAL);
        }
        self.activity.count(&recorded);
        self.failure_log.add(&recorded, now);
        let recorded = recorded.iter().filter_map(|outcome| released(outcome, is_repeat));
        recorded.chain(rejected.iter().filter_map(|outcome| released(outcome, true))).collect()
    }
}

fn is_plain_delivery(outcome: &Outcome) -> bool {
    outcome.verdict == Verdict::Delivered && outcome.receipt.order_key.is_none()
}

fn released(outcome: &Outcome, may_be_lost: bool) -> Option<Released> {
    let Receipt { ref lease, order_key, deliver_at, .. } = outcome.receipt;
    let still_due = (may_be_lost || outcome.verdict == Verdict::HandedBack).then_some(deliver_at);
    let retry_at = outcome.retry_at();
    let is_awaited = still_due.is_some() || order_key.is_some() || retry_at.is_some();
    is_awaited.then(|| Released { queue: lease.queue.clone(), order_key, still_due, retry_at })
}
