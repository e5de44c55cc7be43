//! A destination's events wait either to go out one by one, or to go out in batches.

use std::collections::VecDeque;
use std::time::Instant;

use graphpg_events_outbox::{ClaimedEvent, Outcome};

use super::batches::{Batch, Batches};
use super::runs::Runs;

pub(crate) enum Waiting {
    OneByOne(Runs),
    InBatches(Batches),
}

/// The events of one request.
pub(super) enum Request {
    /// Each is a message of its own, and its outcome must be given to [`Waiting::ended`].
    Singles(Vec<ClaimedEvent>),
    Batch(Batch),
}

impl Waiting {
    pub(super) fn is_batched(&self) -> bool {
        matches!(self, Self::InBatches(_))
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::OneByOne(runs) => runs.len(),
            Self::InBatches(batches) => batches.len(),
        }
    }

    /// Adds events of one claim, in which those of a run are in order.
    pub(super) fn add(&mut self, events: Vec<ClaimedEvent>) {
        match self {
            Self::OneByOne(runs) => runs.add(events),
            Self::InBatches(batches) => batches.add(events, Instant::now()),
        }
    }

    /// Returns how many requests could start now.
    pub(super) fn ready_requests(&self, now: Instant) -> usize {
        match self {
            Self::OneByOne(runs) => runs.ready_requests(),
            Self::InBatches(batches) => batches.ready_requests(now),
        }
    }

    /// Returns when the next request can start, which is later if its batch is still filling.
    pub(super) fn ready_at(&self, now: Instant) -> Option<Instant> {
        match self {
            _ if self.ready_requests(now) > 0 => Some(now),
            Self::OneByOne(_) => None,
            Self::InBatches(batches) => batches.due_at(),
        }
    }

    pub(super) fn take_next(&mut self, now: Instant) -> Option<Request> {
        match self {
            Self::OneByOne(runs) => runs.take_next().map(Request::Singles),
            Self::InBatches(batches) => batches.take_next(now).map(Request::Batch),
        }
    }

    /// Takes the outcome of an event that went alone, and returns the events to hand back for it.
    pub(super) fn ended(&mut self, outcome: &Outcome) -> Option<VecDeque<ClaimedEvent>> {
        let Self::OneByOne(runs) = self else { return None };
        runs.ended(outcome)
    }

    /// Lets the rest of a run go on, after a batch has delivered its start.
    pub(super) fn put_first(&mut self, rest_of_run: Vec<ClaimedEvent>, now: Instant) {
        if let Self::InBatches(batches) = self {
            batches.put_first(rest_of_run, now);
        }
    }

    /// Takes out the latest events, so that no more than `keep` are left.
    pub(super) fn recall(&mut self, keep: usize) -> VecDeque<ClaimedEvent> {
        match self {
            Self::OneByOne(runs) => runs.recall(keep),
            Self::InBatches(batches) => batches.recall(keep),
        }
    }
}
