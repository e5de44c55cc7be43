//! A [`Prefetch`] counts the events that one queue's Dispatcher holds, and says how many it may hold. That
//! is enough that its slots never wait for the database, while a slow receiver's backlog stays there.
//!
//! A follower waits for an earlier event of its key. Followers are counted apart from the heads, which
//! are free to go, so that a key that stalls cannot use up the room of other keys.

use std::collections::HashMap;

use graphpg_events_outbox::{Outcome, Receipt, TURN, Verdict};
use graphpg_events_settings::Limits;

use crate::sharing::Outlook;

/// A claim for fewer events than this costs nearly as much as one for this many.
pub(super) const SMALL_CLAIM: usize = 32;
const MAX_PER_TURN: usize = 500;

#[derive(Debug, Default)]
pub(super) struct Prefetch {
    pub events: usize,
    followers: usize,
    events_by_key: HashMap<i64, usize>,
    ended_this_round: usize,
    ended_last_round: usize,
}

/// How many more events of each kind are worth claiming.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Room {
    pub heads: usize,
    pub followers: usize,
}

impl Prefetch {
    /// Returns how many heads it may hold: twice its fair part of the slots, or as many as it has sent in about
    /// the last half second. Where there are too few slots for each destination to have one, it is one turn's.
    pub(super) fn limit(
        &self,
        limits: Limits,
        outlook: Outlook,
        slots: usize,
        in_flight: usize,
        batch: usize,
    ) -> usize {
        let mut requests = match (slots / outlook.parts, outlook.reply_time) {
            (0, None) => SMALL_CLAIM,
            (0, Some(time)) => (TURN.div_duration_f64(time) as usize).clamp(1, MAX_PER_TURN),
            (share, _) => 2 * share.min(limits.concurrency.unwrap_or(share)),
        };
        if let Some(rate) = limits.rate_limit {
            requests = requests.min(in_flight + 2 + (rate / 4.0) as usize);
        }
        (requests * limits.batch_size).max(self.ended_lately(batch))
    }

    /// There is no room until enough is free to be worth a claim. A failure hands followers back, so a queue earns
    /// them by sending. But it always has enough to fill a batch.
    pub(super) fn room(&self, limit: usize, limits: Limits, batch: usize) -> Room {
        let heads = limit.saturating_sub(self.events - self.followers);
        if heads < batch.min(limit / 2).max(1) {
            return Room::default();
        }
        let followers =
            self.ended_lately(batch).max(limits.batch_size - 1).saturating_sub(self.followers);
        Room { heads, followers }
    }

    pub(super) fn holds(&self, key: i64) -> bool {
        self.events_by_key.contains_key(&key)
    }

    pub(super) fn claimed(&mut self, receipt: &Receipt) {
        self.events += 1;
        if let Some(key) = receipt.order_key {
            let held = self.events_by_key.entry(key).or_default();
            self.followers += usize::from(*held > 0);
            *held += 1;
        }
    }

    pub(super) fn settled(&mut self, Outcome { receipt, verdict, .. }: &Outcome) {
        self.events -= 1;
        self.ended_this_round += usize::from(*verdict != Verdict::HandedBack);
        if let Some(key) = receipt.order_key
            && let Some(held @ 2..) = self.events_by_key.remove(&key)
        {
            self.events_by_key.insert(key, held - 1);
            self.followers -= 1;
        }
    }

    /// The limits assume that this is called four times a second.
    pub(super) fn start_round(&mut self) {
        self.ended_last_round = std::mem::take(&mut self.ended_this_round);
    }

    fn ended_lately(&self, batch: usize) -> usize {
        (self.ended_this_round + self.ended_last_round).min(3 * batch)
    }
}
