//! These are the events that wait in a Dispatcher whose destination takes batches. Each has its body
//! already.
//!
//! Events that have not failed fill a batch until it is full or due. The events of a run stand
//! together, so a batch holds them in order. Events that have failed go out at once and apart from the
//! others, in batches that shrink with each failure until the event that the receiver rejects is alone.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use chrono::Utc;
use graphpg_events_outbox::{BodyKind, ClaimedEvent};

use super::runs::RunId;
use crate::settings::Batching;

/// The events of one request.
pub(super) struct Batch {
    pub members: Vec<ClaimedEvent>,
    /// These follow the last member, and may go out only after it has been delivered.
    pub rest_of_run: Vec<ClaimedEvent>,
}

struct Fresh {
    event: ClaimedEvent,
    /// When it must go out, even if its batch is not full.
    due_at: Instant,
}

impl Fresh {
    /// No more of a key's events can be claimed while one of them waits here. So an ordered event's wait
    /// counts from when it was raised, or a key's backlog would wait once for each batch.
    fn new(event: ClaimedEvent, wait: Duration, now: Instant) -> Self {
        let pending_since = event.created_at.min(event.receipt.deliver_at);
        let waited = match event.receipt.order_key {
            Some(_) => (Utc::now() - pending_since).to_std().unwrap_or_default(),
            None => Duration::ZERO,
        };
        Self { event, due_at: now + wait.saturating_sub(waited) }
    }
}

pub(crate) struct Batches {
    batching: Batching,
    max_body: usize,
    max_attempts: u32,
    fresh: VecDeque<Fresh>,
    fresh_bytes: usize,
    retries: VecDeque<Vec<ClaimedEvent>>,
    retried_events: usize,
}

/// A member takes its body and one comma or bracket. An array has one more bracket than that.
fn bytes_in_array(event: &ClaimedEvent) -> usize {
    event.body.as_ref().map_or(0, Vec::len) + 1
}

impl Batches {
    pub(crate) fn new(batching: Batching, max_body: usize, max_attempts: u32) -> Self {
        Self {
            batching,
            max_body,
            max_attempts,
            fresh: VecDeque::new(),
            fresh_bytes: 0,
            retries: VecDeque::new(),
            retried_events: 0,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.fresh.len() + self.retried_events
    }

    pub(super) fn add(&mut self, mut events: Vec<ClaimedEvent>, now: Instant) {
        // An event that has failed is in no run, so it can go apart from the others.
        let mut by_failures: BTreeMap<u32, Vec<_>> = BTreeMap::new();
        for event in events.extract_if(.., |event| event.receipt.attempts > 0) {
            by_failures.entry(event.receipt.attempts.unsigned_abs()).or_default().push(event);
        }
        for (failures, failed) in by_failures {
            self.add_retries(failed, failures);
        }
        for event in with_runs_together(events) {
            self.fresh_bytes += bytes_in_array(&event);
            self.fresh.push_back(Fresh::new(event, self.batching.wait, now));
        }
    }

    fn add_retries(&mut self, mut events: Vec<ClaimedEvent>, failures: u32) {
        self.retried_events += events.len();
        let size = self.size_after(failures, events.len());
        while !events.is_empty() {
            let count = self.how_many_fit(events.iter().take(size));
            self.retries.push_back(events.drain(..count).collect());
        }
    }

    /// Each failure quarters the size. The members of a failed batch fall due together, so halving
    /// their `count` too makes the next batch smaller even if the failed one was not full.
    fn size_after(&self, failures: u32, count: usize) -> usize {
        if failures + 1 >= self.max_attempts {
            return 1;
        }
        let quartered = self.batching.size.unbounded_shr(2 * failures);
        quartered.min(count.div_ceil(2)).max(1)
    }

    /// Counts how many of these fit into one request, of which only the body can differ from event to event. The first
    /// is known to fit.
    fn how_many_fit<'a>(&self, events: impl Iterator<Item = &'a ClaimedEvent>) -> usize {
        let (mut bytes, mut first) = (1, None);
        let fitting = events.take_while(|event| {
            bytes += bytes_in_array(event);
            let has_body = event.parts.as_ref().is_none_or(|parts| parts.body != BodyKind::Absent);
            bytes <= self.max_body && has_body && *first.get_or_insert(&event.parts) == &event.parts
        });
        fitting.count().max(1)
    }

    /// Returns when the first of the fresh events has waited long enough.
    pub(super) fn due_at(&self) -> Option<Instant> {
        Some(self.fresh.front()?.due_at)
    }

    fn ready_fresh_batches(&self, now: Instant) -> usize {
        let full = (self.fresh.len() / self.batching.size).max(self.fresh_bytes / self.max_body);
        full.max(self.due_at().is_some_and(|at| at <= now).into())
    }

    pub(super) fn ready_requests(&self, now: Instant) -> usize {
        self.retries.len() + self.ready_fresh_batches(now)
    }

    pub(super) fn take_next(&mut self, now: Instant) -> Option<Batch> {
        if let Some(members) = self.retries.pop_front() {
            self.retried_events -= members.len();
            return Some(Batch { members, rest_of_run: Vec::new() });
        }
        if self.ready_fresh_batches(now) == 0 {
            return None;
        }
        let first = self.fresh.iter().take(self.batching.size);
        let members = self.take_fresh(self.how_many_fit(first.map(|fresh| &fresh.event)));
        let run = RunId::of(&members.last()?.receipt);
        let is_in_run = |fresh: &&Fresh| run.is_some() && RunId::of(&fresh.event.receipt) == run;
        let rest_of_run = self.take_fresh(self.fresh.iter().take_while(is_in_run).count());
        Some(Batch { members, rest_of_run })
    }

    fn take_fresh(&mut self, count: usize) -> Vec<ClaimedEvent> {
        let events: Vec<_> = self.fresh.drain(..count).map(|fresh| fresh.event).collect();
        self.fresh_bytes -= events.iter().map(bytes_in_array).sum::<usize>();
        events
    }

    pub(super) fn put_first(&mut self, events: Vec<ClaimedEvent>, now: Instant) {
        for event in events.into_iter().rev() {
            self.fresh_bytes += bytes_in_array(&event);
            self.fresh.push_front(Fresh::new(event, self.batching.wait, now));
        }
    }

    /// Takes out the latest events, so that no more than `keep` are left.
    pub(super) fn recall(&mut self, keep: usize) -> VecDeque<ClaimedEvent> {
        let mut recalled = VecDeque::new();
        while self.len() > keep {
            if let Some(Fresh { event, .. }) = self.fresh.pop_back() {
                self.fresh_bytes -= bytes_in_array(&event);
                recalled.push_front(event);
            } else if let Some(members) = self.retries.pop_back() {
                self.retried_events -= members.len();
                recalled.extend(members);
            }
        }
        recalled
    }
}

/// Moves the events of each run up behind its first, and otherwise keeps the order.
fn with_runs_together(events: Vec<ClaimedEvent>) -> impl Iterator<Item = ClaimedEvent> {
    let mut starts = HashMap::new();
    let mut placed = Vec::with_capacity(events.len());
    for (index, event) in events.into_iter().enumerate() {
        let place = match RunId::of(&event.receipt) {
            Some(run) => *starts.entry(run).or_insert(index),
            None => index,
        };
        placed.push((place, event));
    }
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, event)| event)
}
