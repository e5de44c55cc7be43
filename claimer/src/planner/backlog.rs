//! A [`Backlog`] is what this instance knows of one queue's pending events.
//!
//! Claims read a queue from `next` on, and pass an event only by leasing it or by noting it as skipped.
//! A second pass comes back for the skipped ones, until none is left. So no event is forgotten.
//!
//! Most skipped events wait for an earlier one of their key. When this instance has recorded that, the next
//! claim goes straight to the key, and does not wait for the second pass.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use graphpg_events_store::{Next, Position, QueueReply, Request};

/// The wait between second passes doubles from the first of these to the second, while they find nothing.
const MIN_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(5);
/// A claim that took longer than this has waited for something, which is no cost of its own.
const MAX_CLAIM_COST: Duration = Duration::from_millis(20);
/// An event that falls due later than this is forgotten, since a survey will find it again in time.
const HORIZON: f64 = 180.0;

#[derive(Debug)]
pub(super) struct Backlog {
    /// `run --once` waits neither for events that are not due, nor for those that others hold.
    is_patient: bool,
    /// The first event that no claim has read, and when it falls due.
    next: Option<(Position, Instant)>,
    /// When the first event that was skipped fell due, and when to go back to it.
    skipped: Option<DateTime<Utc>>,
    next_pass: Instant,
    backoff: Duration,
    /// How far the second pass has got, and how long it has taken.
    pass: Option<(Position, Duration)>,
    freed_keys: VecDeque<i64>,
    claims: usize,
    delayed_until: Instant,
}

impl Backlog {
    pub(super) fn new(is_patient: bool, now: Instant) -> Self {
        Self {
            is_patient,
            next: None,
            skipped: None,
            next_pass: now,
            backoff: MIN_BACKOFF,
            pass: None,
            freed_keys: VecDeque::new(),
            claims: 0,
            delayed_until: now,
        }
    }

    /// Notes that there is a pending event at this position.
    pub(super) fn announce(&mut self, Next { position, due_in }: Next, now: Instant) {
        if due_in <= if self.is_patient { HORIZON } else { 0.0 } {
            let due = now + Duration::from_secs_f64(due_in.max(0.0));
            let (earlier, earlier_due) = self.next.unwrap_or((position, due));
            self.next = Some((position.min(earlier), due.min(earlier_due)));
        }
    }

    /// Notes a queue's first event. New events must not wait while many skipped ones are read again.
    pub(super) fn surveyed(&mut self, first: Next, now: Instant) {
        if self.has_skipped() && self.is_patient && first.due_in <= 0.0 {
            self.skip(first.position.time, now);
            self.next_pass = now;
        } else {
            self.announce(first, now);
        }
    }

    pub(super) fn skip(&mut self, time: DateTime<Utc>, now: Instant) {
        if !self.has_skipped() {
            (self.backoff, self.next_pass) = (MIN_BACKOFF, now + MIN_BACKOFF);
        }
        self.skipped = Some(self.skipped.map_or(time, |earlier| earlier.min(time)));
    }

    pub(super) fn has_skipped(&self) -> bool {
        self.skipped.is_some() || self.pass.is_some()
    }

    /// Notes that this instance holds no more events of a key.
    pub(super) fn free_key(&mut self, key: i64) {
        self.freed_keys.push_back(key);
    }

    /// Forgets the freed keys, if no event has turned out to wait for any.
    pub(super) fn forget_keys(&mut self) {
        if !self.has_skipped() {
            self.freed_keys = VecDeque::new();
        }
    }

    pub(super) fn delay_until(&mut self, until: Instant) {
        self.delayed_until = self.delayed_until.max(until);
    }

    /// Returns when a claim is next worth making.
    pub(super) fn due_at(&self) -> Option<Instant> {
        let keys =
            (self.has_skipped() && !self.freed_keys.is_empty()).then_some(self.delayed_until);
        let times = [self.next.map(|(_, due)| due), self.pass_at(), keys];
        Some(times.into_iter().flatten().min()?.max(self.delayed_until))
    }

    fn pass_at(&self) -> Option<Instant> {
        (self.has_skipped() && self.is_patient).then_some(self.next_pass)
    }

    /// Says in a request where to look. New events, the second pass and the freed keys take turns.
    pub(super) fn start_claim(&mut self, request: &mut Request, now: Instant) {
        self.claims += 1;
        let is_next_due = self.next.is_some_and(|(_, due)| due <= now);
        let is_pass_due = self.pass_at().is_some_and(|at| at <= now);
        if is_pass_due && (!is_next_due || self.claims.is_multiple_of(2)) {
            if self.pass.is_none() {
                self.pass =
                    self.skipped.take().map(|time| (Position { time, id: None }, Duration::ZERO));
            }
            (request.from, request.is_second_pass) = (self.pass.map(|(from, _)| from), true);
        } else if is_next_due {
            request.from = self.next.take().map(|(from, _)| from);
        }
        if self.has_skipped() {
            let half = (request.max_heads + self.claims / 2 % 2) / 2;
            let count = if request.from.is_some() { half } else { request.max_heads };
            request.keys = self.freed_keys.drain(..count.min(self.freed_keys.len())).collect();
        }
    }

    /// Puts back what a request has taken, because its claim has failed.
    pub(super) fn put_back(&mut self, request: &Request, now: Instant) {
        self.freed_keys.extend(&request.keys);
        if let Some(position) = request.from.filter(|_| !request.is_second_pass) {
            self.announce(Next { position, due_in: 0.0 }, now);
        }
    }

    /// Takes a claim's reply. It has no request if the claim has found the queue by itself.
    pub(super) fn claimed(
        &mut self,
        request: Option<&Request>,
        reply: &QueueReply,
        took: Duration,
        now: Instant,
    ) {
        let progress = &reply.progress;
        let wait = progress.wait.filter(|&wait| self.is_patient || wait < 1.0);
        if progress.is_halted && wait.is_none() {
            *self = Self::new(self.is_patient, now);
        }
        if let Some(time) = progress.skipped {
            self.skip(time, now);
        }
        if let Some(wait) = wait {
            self.delay_until(now + Duration::from_secs_f64(wait.clamp(0.0, HORIZON)));
            self.freed_keys.extend(request.iter().flat_map(|request| &request.keys));
        }
        let mut next = progress.next.filter(|_| wait.is_some() || !progress.is_halted);
        if request.is_some_and(|request| request.is_second_pass)
            && let Some((_, before)) = self.pass
        {
            let took = took.min(MAX_CLAIM_COST);
            if !reply.events.is_empty() {
                self.backoff = MIN_BACKOFF / 2;
            }
            let is_behind = |next: &mut Next| {
                next.due_in <= 0.0 && self.next.is_none_or(|(first, _)| next.position < first)
            };
            self.pass = next.take_if(is_behind).map(|next| (next.position, before + took));
            if self.pass.is_none() {
                // However many events wait, second passes take a twentieth of the time, unless a survey asks for one.
                self.backoff = (self.backoff * 2).min(MAX_BACKOFF);
                self.next_pass = now + self.backoff.max((before + took) * 20);
            }
        } else if self.is_patient
            && progress.is_blocked
            && request.is_some_and(|request| reply.events.len() < request.max_heads)
            && let Some(Next { position, .. }) = next.take_if(|next| next.due_in <= 0.0)
        {
            // Many followers may lie ahead, so the second pass reads on, and new events need not wait for that.
            let (from, took) = self.pass.unwrap_or((position, Duration::ZERO));
            (self.pass, self.next_pass) = (Some((from.min(position), took)), now);
        }
        if let Some(next) = next {
            self.announce(next, now);
        }
    }
}
