//! This is what the planner keeps for each queue, and how claims and outcomes change it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Outcome, Queue, Share};
use graphpg_events_settings::Limits;
use graphpg_events_store::{Next, Position, QueueReply, Request};

use super::backlog::Backlog;
use super::prefetch::{Prefetch, Room};
use crate::recorder::Released;
use crate::sharing::QueueShare;

/// A queue whose next event did not fit in memory asks again after this time.
const WAIT_FOR_MEMORY: Duration = Duration::from_millis(100);

pub(super) struct QueueState {
    pub limits: Limits,
    pub share: Arc<QueueShare>,
    pub backlog: Backlog,
    pub prefetch: Prefetch,
    /// How many heads it may hold.
    pub limit: usize,
    pub stage: Stage,
    /// When its backlog will be due, if that is later.
    pub timer: Option<Instant>,
    pub last_active: Instant,
}

/// How far a queue is with its next claim. From `Admitted` on, it holds a permit for that claim.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    Outside,
    /// It has no room for more events yet.
    Admitted,
    InLine,
    Claiming,
}

impl QueueState {
    pub(super) fn room(&self, batch: usize) -> Room {
        self.prefetch.room(self.limit, self.limits, batch)
    }

    /// Returns a request for up to `max_events`, unless the queue has to wait after all.
    pub(super) fn start_claim(
        &mut self,
        queue: &Queue,
        max_events: usize,
        batch: usize,
        now: Instant,
    ) -> Option<Request> {
        self.stage = Stage::Admitted;
        let (room, bytes) = (self.room(batch), self.share.byte_room());
        self.backlog.delay_until(self.share.held_back_until());
        if bytes.bytes == 0 {
            self.backlog.delay_until(now + WAIT_FOR_MEMORY);
        }
        if room.heads == 0 || self.backlog.due_at().is_none_or(|at| at > now) {
            return None;
        }
        let mut request = Request {
            max_events: max_events.min(room.heads + room.followers),
            max_heads: max_events.min(room.heads),
            max_followers: room.followers,
            max_bytes: bytes.bytes,
            is_strict: bytes.is_strict,
            ..Request::check(queue.clone())
        };
        self.backlog.start_claim(&mut request, now);
        self.stage = Stage::Claiming;
        Some(request)
    }

    pub(super) fn claimed(
        &mut self,
        request: Option<&Request>,
        reply: &QueueReply,
        took: Duration,
        now: Instant,
    ) {
        let QueueReply { events, progress, .. } = reply;
        self.backlog.claimed(request, reply, took, now);
        if request.is_some_and(|request| request.max_events > 0) {
            self.stage = Stage::Outside;
            if progress.is_too_large {
                self.share.lacks_bytes();
                self.backlog.delay_until(now + WAIT_FOR_MEMORY);
            }
        }
        if let Some(endpoint) = &progress.endpoint {
            self.limits.rate_limit = endpoint.rate_limit;
        }
        events.iter().for_each(|event| self.prefetch.claimed(&event.receipt));
        self.share.take_bytes(events.iter().map(|event| event.receipt.size).sum());
    }

    pub(super) fn settled(&mut self, outcomes: &[Outcome], now: Instant) {
        outcomes.iter().for_each(|outcome| self.prefetch.settled(outcome));
        self.share.give_back_bytes(outcomes.iter().map(|outcome| outcome.receipt.size).sum());
        self.last_active = now;
    }

    /// Notes an event that has left its lease, and what may be claimed now that it has.
    pub(super) fn released(
        &mut self,
        Released { order_key, still_due, .. }: &Released,
        now: Instant,
    ) {
        match (*order_key, *still_due) {
            (Some(_), Some(time)) => self.backlog.skip(time, now),
            (None, Some(time)) => self
                .backlog
                .announce(Next { position: Position { time, id: None }, due_in: 0.0 }, now),
            (_, None) => {}
        }
        if let Some(key) = order_key.filter(|&key| !self.prefetch.holds(key)) {
            self.backlog.free_key(key);
        }
    }
}
