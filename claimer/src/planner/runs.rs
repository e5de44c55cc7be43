//! A run is several events of one key that one claim takes, so that they do not each wait for a claim
//! and a record. The events after a run's first are its followers.
//!
//! Followers need no slots of their own, and must not use up the credits of other keys. A failure
//! hands them back, so a destination earns them by delivering.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use graphpg_events_outbox::{Outcome, Receipt, Verdict};

/// The ordered events that one destination holds.
#[derive(Debug, Default)]
pub(super) struct Runs {
    events_by_key: HashMap<i64, usize>,
    events: usize,
    /// How many ordered events were delivered since one failed its first attempt. A later attempt
    /// has no followers, so its failure wastes nothing.
    delivered_in_a_row: usize,
}

impl Runs {
    pub(super) fn followers(&self) -> usize {
        self.events - self.events_by_key.len()
    }

    pub(super) fn holds(&self, key: i64) -> bool {
        self.events_by_key.contains_key(&key)
    }

    /// Returns how many followers a claim may take, if the destination may hold `most_held` events.
    /// It may have `unearned` followers before it has delivered anything.
    pub(super) fn room_for_followers(&self, most_held: usize, unearned: usize) -> usize {
        let earned = (most_held / 3).min(self.delivered_in_a_row);
        earned.max(unearned).saturating_sub(self.followers())
    }

    pub(super) fn claimed(&mut self, receipt: &Receipt) {
        if let Some(key) = receipt.order_key {
            *self.events_by_key.entry(key).or_default() += 1;
            self.events += 1;
        }
    }

    pub(super) fn settled(&mut self, Outcome { receipt, verdict, .. }: &Outcome) {
        let Some(key) = receipt.order_key else { return };
        if let Entry::Occupied(mut held) = self.events_by_key.entry(key) {
            self.events -= 1;
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
        match verdict {
            Verdict::Delivered | Verdict::Skipped => self.delivered_in_a_row += 1,
            Verdict::RetryAt(_) | Verdict::Dead if receipt.attempts == 0 => {
                self.delivered_in_a_row = 0;
            }
            _ => {}
        }
    }
}
