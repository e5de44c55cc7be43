//! A fair queue says which of its members gets the next slot.
//!
//! The member that holds the fewest slots comes first. Among equals it is the one with the lowest
//! tag. A tag grows by the time for which its member occupies any slot, so a member whose requests take
//! ten times as long gets a tenth of the turns. When a member begins to wait, its tag is raised to
//! that of the member served last, so that being idle earns no credit.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::time::{Duration, Instant};

pub(super) struct FairQueue<K> {
    shares: HashMap<K, Share>,
    waiting: BTreeMap<Place, K>,
    /// The members that wait and hold no slot, by when they began to wait.
    empty_handed: BTreeMap<u64, K>,
    virtual_time: Duration,
    arrivals: u64,
    totals: Totals,
}

struct Share {
    slots: usize,
    tag: Duration,
    charged_at: Instant,
    /// It has a place while it waits.
    place: Option<Place>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    slots: usize,
    tag: Duration,
    arrival: u64,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Totals {
    pub slots: usize,
    /// How many members hold a slot.
    pub holders: usize,
}

impl<K> Default for FairQueue<K> {
    fn default() -> Self {
        Self {
            shares: HashMap::new(),
            waiting: BTreeMap::new(),
            empty_handed: BTreeMap::new(),
            virtual_time: Duration::ZERO,
            arrivals: 0,
            totals: Totals::default(),
        }
    }
}

impl<K: Clone + Eq + Hash> FairQueue<K> {
    /// Notes how many slots a member holds from now on, and whether it waits for another.
    pub(super) fn set(&mut self, key: &K, slots: usize, is_waiting: bool, now: Instant) {
        let new = Share { slots: 0, tag: Duration::ZERO, charged_at: now, place: None };
        let share = self.shares.entry(key.clone()).or_insert(new);
        if share.slots > 0 {
            share.tag += now - share.charged_at;
        }
        share.charged_at = now;
        self.totals.slots = self.totals.slots - share.slots + slots;
        self.totals.holders =
            self.totals.holders - usize::from(share.slots > 0) + usize::from(slots > 0);
        share.slots = slots;

        let arrival = match share.place.take() {
            Some(place) => {
                self.waiting.remove(&place);
                self.empty_handed.remove(&place.arrival);
                place.arrival
            }
            None => {
                share.tag = share.tag.max(self.virtual_time);
                self.arrivals += 1;
                self.arrivals
            }
        };
        if is_waiting {
            let place = Place { slots, tag: share.tag, arrival };
            share.place = Some(place);
            self.waiting.insert(place, key.clone());
            if slots == 0 {
                self.empty_handed.insert(arrival, key.clone());
            }
        }
    }

    /// Forgets a member that neither holds a slot nor waits for one.
    pub(super) fn remove(&mut self, key: &K) {
        self.shares.remove(key);
    }

    /// Returns the member whose turn it is. The caller is to give it a slot.
    pub(super) fn serve(&mut self) -> Option<K> {
        let (place, key) = self.waiting.first_key_value()?;
        self.virtual_time = self.virtual_time.max(place.tag);
        Some(key.clone())
    }

    /// Of the members that hold no slot, returns the one that began to wait last.
    pub(super) fn latest_empty_handed(&self) -> Option<&K> {
        self.empty_handed.values().next_back()
    }

    pub(super) fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.shares.is_empty()
    }

    pub(super) fn totals(&self) -> Totals {
        self.totals
    }

    /// Counts the members that hold a slot or wait for one, as if `key` were among them.
    pub(super) fn sharers_with(&self, key: &K) -> usize {
        let is_counted = |share: &Share| share.slots > 0 || share.place.is_some();
        let others = self.totals.holders + self.empty_handed.len();
        others + usize::from(!self.shares.get(key).is_some_and(is_counted))
    }
}
