//! A [`Backlog`] is what is known of one destination's due events: whether there may be any, and
//! where the next claim is to look for them.

use std::time::{Duration, Instant};

use crate::store::{ClaimReply, Cursor, EventPosition, Since};

/// A claim that was slower than this and found nothing is not repeated at once.
const SLOW_CLAIM: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct Backlog {
    has_work: bool,
    /// Whether work was announced after the latest claim began.
    is_announced: bool,
    cursor: Cursor,
    /// A claim that starts from the cursor skips the dead entries at the head of the index, but it
    /// also skips events that committed late. So after an announcement, one claim must go back.
    rescan: Option<Since>,
    is_rescanning: bool,
    /// Rescans are spaced so that they take a tenth of the time at most.
    next_rescan: Instant,
    /// What the next walk through the keys must cover. A walk goes on to its end before another starts.
    next_walk: Option<Since>,
    /// Nothing is claimed for the destination before this time.
    delayed_until: Instant,
}

impl Backlog {
    pub(super) fn new(since: Since, now: Instant) -> Self {
        Self {
            has_work: false,
            is_announced: false,
            cursor: Cursor { event: since.position(), key: None, keys_since: since },
            rescan: None,
            is_rescanning: false,
            next_rescan: now,
            next_walk: None,
            delayed_until: now,
        }
    }

    /// Notes that there may be events that fell due since this time.
    pub(super) fn announce(&mut self, since: Since) {
        self.has_work = true;
        self.is_announced = true;
        for pending in [&mut self.rescan, &mut self.next_walk] {
            *pending = Some(pending.map_or(since, |earlier| earlier.min(since)));
        }
    }

    /// Returns when a claim is next worth making.
    pub(super) fn next_claim_at(&self) -> Option<Instant> {
        if self.has_work {
            Some(self.delayed_until)
        } else if self.rescan.is_some() {
            Some(self.delayed_until.max(self.next_rescan))
        } else {
            None
        }
    }

    pub(super) fn delay_until(&mut self, until: Instant) {
        self.delayed_until = self.delayed_until.max(until);
    }

    /// Notes that a claim begins, and returns where it is to start.
    pub(super) fn start_claim(&mut self, now: Instant) -> Cursor {
        if let Some(since) = self.rescan.take_if(|_| now >= self.next_rescan) {
            self.cursor.event = self.cursor.event.min(since.position());
            self.is_rescanning = true;
        }
        if let Some(since) = self.next_walk.take_if(|_| self.cursor.key.is_none()) {
            self.cursor.keys_since = since;
        }
        self.is_announced = false;
        self.cursor
    }

    /// Takes the reply to a claim that started at `start`. If there is none, it is made again.
    pub(super) fn claimed(
        &mut self,
        start: Cursor,
        reply: Option<&ClaimReply>,
        took: Duration,
        now: Instant,
    ) {
        let Some(ClaimReply { events, progress }) = reply else {
            self.announce(start.keys_since);
            return;
        };
        self.has_work = progress.more || self.is_announced || self.next_walk.is_some();
        // If another claim has gone back meanwhile, this one must not carry the cursor past it.
        if start.event <= self.cursor.event {
            let last = events.iter().rfind(|event| !event.receipt.is_ordered);
            self.cursor.event = self.cursor.event.max(last.map(EventPosition::of));
        }
        self.cursor.key = progress.reached_key;
        if std::mem::take(&mut self.is_rescanning) {
            self.next_rescan = now + took * 10;
        }
        let found_nothing = events.is_empty() && progress.abandoned == 0;
        if let Some(wait) = progress.wait {
            self.delay_until(now + Duration::from_secs_f64(wait.clamp(0.001, 1.0)));
        } else if found_nothing && (progress.more || took > SLOW_CLAIM) {
            self.delay_until(now + (took * 4).min(Duration::from_secs(1)));
        }
    }
}
