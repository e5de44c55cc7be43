//! A [`Backlog`] is what is known of one destination's due events: whether there may be any, and
//! where the next claim is to look for them.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::store::{ClaimReply, Cursor, EventPosition, Since};

/// A claim that was slower than this and found nothing is not repeated at once.
const SLOW_CLAIM: Duration = Duration::from_millis(5);
/// With more freed keys than this, a claim walks through all keys.
const MOST_LISTED_KEYS: usize = 256;

/// Events that a claim may now take.
#[derive(Debug)]
pub(crate) struct Freed {
    pub since: Since,
    /// Their keys, if all of them are ordered.
    pub keys: Option<BTreeSet<i64>>,
}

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
    /// Keys whose next events can go out. If nothing else is to be done, a claim visits only these.
    freed_keys: BTreeSet<i64>,
    freed_since: Since,
    /// Nothing is claimed for the destination before this time.
    delayed_until: Instant,
}

impl Backlog {
    pub(super) fn new(since: Since, now: Instant) -> Self {
        Self {
            has_work: false,
            is_announced: false,
            cursor: Cursor { event: since.position(), keys_since: since, ..Cursor::default() },
            rescan: None,
            is_rescanning: false,
            next_rescan: now,
            next_walk: None,
            freed_keys: BTreeSet::new(),
            freed_since: since,
            delayed_until: now,
        }
    }

    /// Notes that there may be events that fell due since this time.
    fn announce(&mut self, since: Since) {
        self.has_work = true;
        self.is_announced = true;
        for pending in [&mut self.rescan, &mut self.next_walk] {
            *pending = Some(pending.map_or(since, |earlier| earlier.min(since)));
        }
    }

    pub(super) fn free(&mut self, Freed { since, keys }: Freed) {
        match keys {
            Some(keys) if self.freed_keys.len() + keys.len() <= MOST_LISTED_KEYS => {
                let is_first = self.freed_keys.is_empty();
                self.freed_since = if is_first { since } else { self.freed_since.min(since) };
                self.freed_keys.extend(keys);
            }
            _ => self.announce(since),
        }
    }

    /// Returns when a claim is next worth making.
    pub(super) fn next_claim_at(&self) -> Option<Instant> {
        if self.has_work || !self.freed_keys.is_empty() {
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
        let keys = std::mem::take(&mut self.freed_keys);
        let is_rescan_due = self.rescan.is_some() && now >= self.next_rescan;
        if !keys.is_empty() {
            if !self.has_work && !is_rescan_due {
                let (event, keys_since) = (self.cursor.event, self.freed_since);
                return Cursor { event, key: None, keys_since, only_keys: Some(keys) };
            }
            self.announce(self.freed_since);
        }
        if let Some(since) = self.rescan.take_if(|_| now >= self.next_rescan) {
            self.cursor.event = self.cursor.event.min(since.position());
            self.is_rescanning = true;
        }
        if let Some(since) = self.next_walk.take_if(|_| self.cursor.key.is_none()) {
            self.cursor.keys_since = since;
        }
        self.is_announced = false;
        self.cursor.clone()
    }

    /// Takes the reply to a claim that started at `start`. If there is none, it is made again.
    pub(super) fn claimed(
        &mut self,
        start: &Cursor,
        reply: Option<&ClaimReply>,
        took: Duration,
        now: Instant,
    ) {
        let Some(ClaimReply { events, progress }) = reply else {
            self.announce(start.keys_since);
            return;
        };
        if start.only_keys.is_none() {
            self.has_work = progress.more || self.is_announced || self.next_walk.is_some();
            self.cursor.key = progress.reached_key;
        } else if progress.more {
            self.announce(start.keys_since);
        }
        // If another claim has gone back meanwhile, this one must not carry the cursor past it.
        if start.event <= self.cursor.event {
            let last = events.iter().rfind(|event| event.receipt.order_key.is_none());
            self.cursor.event = self.cursor.event.max(last.map(EventPosition::of));
        }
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
