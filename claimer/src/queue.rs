//! One destination's credits, and its place in its backlog.

use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, Outcome};

use crate::Limits;
use crate::store::{Ask, Cursor, Grant};

const BYTES_PER_DESTINATION: usize = 16 << 20;
/// A claim slower than this that found nothing is not repeated at once.
const SLOW_CLAIM: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Queue {
    pub limits: Limits,
    /// Events with the Dispatcher, or asked for by a claim that is running.
    pub held: usize,
    pub held_bytes: usize,
    /// Whether its latest attempt timed out.
    pub is_hanging: bool,
    pub is_in_rotation: bool,
    pub last_active: Instant,
    /// Attempts finished in this tick and in the one before.
    finished: [usize; 2],
    has_work: bool,
    /// Whether work was announced after the latest claim began.
    is_announced: bool,
    cursor: Cursor,
    /// Starting from the cursor skips the dead entries at the head of the index, but also events
    /// that committed late. So each announcement is owed a look from the head.
    owes_look: bool,
    /// Looks are spaced to take a tenth of the time at most.
    next_look: Instant,
    rests_until: Instant,
}

impl Queue {
    pub(crate) fn new(limits: Limits, now: Instant) -> Self {
        Self {
            limits,
            held: 0,
            held_bytes: 0,
            is_hanging: false,
            is_in_rotation: false,
            last_active: now,
            finished: [0; 2],
            has_work: false,
            is_announced: false,
            cursor: Cursor::default(),
            owes_look: false,
            next_look: now,
            rests_until: now,
        }
    }

    pub(crate) fn announce(&mut self) {
        (self.has_work, self.is_announced, self.owes_look) = (true, true, true);
    }

    /// When it next wants a claim, credits permitting.
    pub(crate) fn wanted_at(&self) -> Option<Instant> {
        match (self.has_work, self.owes_look) {
            (true, _) => Some(self.rests_until),
            (false, true) => Some(self.rests_until.max(self.next_look)),
            (false, false) => None,
        }
    }

    /// How many events it may hold: enough to keep its `share` of the slots busy, or what it has
    /// lately sent in about half a second.
    pub(crate) fn window(&self, share: usize, batch: usize) -> usize {
        let slots = self.limits.concurrency.map_or(share, |limit| limit.min(share));
        let lately = self.finished[0] + self.finished[1];
        if self.is_hanging { slots } else { (2 * slots).max(lately.min(3 * batch)) }
    }

    /// Credits worth a claim: small claims cost nearly as much as large ones.
    pub(crate) fn credits(&self, window: usize, batch: usize) -> usize {
        let free = window.saturating_sub(self.held);
        if free >= batch.min(window / 2) && self.held_bytes < BYTES_PER_DESTINATION {
            free
        } else {
            0
        }
    }

    pub(crate) fn ask(&mut self, destination: Destination, events: usize, now: Instant) -> Ask {
        if self.owes_look && now >= self.next_look {
            self.cursor.event = None;
            // A walk through the keys goes on to its end first.
            self.owes_look = self.cursor.key.is_some();
        }
        self.is_announced = false;
        self.held += events;
        let bytes = BYTES_PER_DESTINATION - self.held_bytes;
        Ask { destination, events, bytes, rate_limit: self.limits.rate_limit, after: self.cursor }
    }

    /// Takes a claim's answer, or its failure to give one.
    pub(crate) fn claimed(
        &mut self,
        ask: &Ask,
        grant: Option<&Grant>,
        took: Duration,
        now: Instant,
    ) {
        self.held -= ask.events;
        let Some(Grant { events, progress }) = grant else { return self.announce() };
        self.held += events.len();
        self.held_bytes += events.iter().map(|event| event.receipt.size).sum::<usize>();
        self.has_work = progress.more || self.is_announced;

        let last = events.iter().rfind(|event| !event.receipt.is_ordered);
        self.cursor.event =
            self.cursor.event.max(last.map(|event| (event.deliver_at, event.receipt.id)));
        self.cursor.key = progress.reached_key;
        if ask.after.event.is_none() {
            self.next_look = now + took * 10;
        }
        if !events.is_empty() {
            self.last_active = now;
        }
        if let Some(wait) = progress.wait {
            self.rest(now + Duration::from_secs_f64(wait.clamp(0.001, 1.0)));
        } else if events.is_empty()
            && progress.abandoned == 0
            && (progress.more || took > SLOW_CLAIM)
        {
            self.rest(now + took * 4);
        }
    }

    pub(crate) fn rest(&mut self, until: Instant) {
        self.rests_until = until;
    }

    pub(crate) fn settled(&mut self, outcomes: &[Outcome], now: Instant) {
        self.held -= outcomes.len();
        self.last_active = now;
        for outcome in outcomes {
            self.held_bytes -= outcome.receipt.size;
            if let Some(attempt) = &outcome.attempt {
                self.finished[0] += 1;
                self.is_hanging = attempt.timed_out;
            }
        }
    }

    pub(crate) fn tick(&mut self) {
        self.finished = [0, self.finished[0]];
    }
}
