//! A fetch reads a queue from its start, and steps over the events that are leased or wait behind their key. There can be
//! any number of those, so a [`Cursor`] lets the next fetches start behind them for a while. Nothing is lost without it.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use graphpg_events_store::Position;

/// A cursor lasts this many times as long as it took to get there, which limits that work to a twentieth of the time.
const LIFE_PER_COST: u32 = 20;
const LONGEST_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct Cursor {
    pub position: Position,
    started: Instant,
    life: Duration,
    /// The next events of these keys may be free now, and may lie before the position.
    freed_keys: VecDeque<i64>,
}

impl Cursor {
    pub(crate) fn at_start(now: Instant) -> Self {
        let (position, life, freed_keys) = Default::default();
        Self { position, started: now, life, freed_keys }
    }

    pub(crate) fn is_valid(&self, now: Instant) -> bool {
        now < self.started + self.life
    }

    pub(crate) fn advance(&mut self, position: Position, took: Duration) {
        self.position = position;
        self.life = (self.life + took * LIFE_PER_COST).min(LONGEST_LIFE);
    }

    pub(crate) fn free_keys(&mut self, keys: impl IntoIterator<Item = i64>) {
        self.freed_keys.extend(keys);
    }

    pub(crate) fn has_freed_keys(&self) -> bool {
        !self.freed_keys.is_empty()
    }

    pub(crate) fn take_freed_keys(&mut self, limit: usize) -> BTreeSet<i64> {
        self.freed_keys.drain(..limit.min(self.freed_keys.len())).collect()
    }
}
