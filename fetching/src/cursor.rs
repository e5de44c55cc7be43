//! A queue can begin with any number of events that have ended, are leased, or wait behind their key. A [`Cursor`] lets
//! fetches start behind those for a while. It then expires, so nothing before it is ever forgotten.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use graphpg_events_store::Position;

/// A cursor lasts this many times as long as it took to get there, which limits that work to a twentieth of the time.
const LIFE_PER_COST: u32 = 20;
const LONGEST_LIFE: Duration = Duration::from_secs(60);
/// A claim that took longer than this has mostly waited for something, which is no cost of its own.
const MAX_CLAIM_COST: Duration = Duration::from_millis(100);

pub(crate) struct Cursor {
    pub position: Position,
    /// Whether it has passed events that can become free with no announcement.
    pub has_skipped: bool,
    /// An event has turned up here, perhaps while a claim was about to move the position.
    rewind_to: Option<Position>,
    started: Instant,
    life: Duration,
    /// The next events of these keys may be free now, and may lie before the position.
    freed_keys: VecDeque<i64>,
}

impl Cursor {
    pub(crate) fn at_start() -> Self {
        let (position, has_skipped, rewind_to, life, freed_keys) = Default::default();
        Self { position, has_skipped, rewind_to, started: Instant::now(), life, freed_keys }
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.started.elapsed() < self.life
    }

    /// Returns where to read from.
    pub(crate) fn resume(&mut self) -> Position {
        self.position = self.rewind_to.take().map_or(self.position, |to| to.min(self.position));
        self.position
    }

    pub(crate) fn rewind(&mut self, time: DateTime<Utc>) {
        let to = Position { time, id: None };
        self.rewind_to = Some(self.rewind_to.map_or(to, |earlier| earlier.min(to)));
    }

    pub(crate) fn add_cost(&mut self, claim: Duration) {
        self.life = (self.life + claim.min(MAX_CLAIM_COST) * LIFE_PER_COST).min(LONGEST_LIFE);
    }

    pub(crate) fn free_keys(&mut self, keys: impl IntoIterator<Item = i64>) {
        self.freed_keys.extend(keys);
    }

    /// No event waits for a key unless one has been skipped.
    pub(crate) fn take_freed_keys(&mut self, limit: usize) -> BTreeSet<i64> {
        if !self.has_skipped {
            self.freed_keys.clear();
        }
        self.freed_keys.drain(..limit.min(self.freed_keys.len())).collect()
    }
}
