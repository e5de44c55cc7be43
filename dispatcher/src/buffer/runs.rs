//! These are the events that wait to go out one by one: for a slot, or for the event before them.
//!
//! A run is several events of one key that one claim has taken. Only its first event waits for a
//! slot. Each of the others is a follower, and may go out once the one before it has been delivered.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use graphpg_events_outbox::{ClaimedEvent, LeaseToken, Outcome, Receipt, Verdict};

/// A key can have two runs here, if the lease of the first has lapsed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RunId {
    token: LeaseToken,
    key: i64,
}

impl RunId {
    pub(super) fn of(receipt: &Receipt) -> Option<Self> {
        Some(Self { token: receipt.lease.token, key: receipt.order_key? })
    }
}

pub(crate) struct Runs {
    /// How many events may go out together, each as a message of its own.
    per_call: usize,
    for_slot: VecDeque<ClaimedEvent>,
    followers: HashMap<RunId, VecDeque<ClaimedEvent>>,
    follower_count: usize,
}

impl Runs {
    pub(crate) fn new(per_call: usize) -> Self {
        Self { per_call, for_slot: VecDeque::new(), followers: HashMap::new(), follower_count: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.for_slot.len() + self.follower_count
    }

    pub(super) fn ready_requests(&self) -> usize {
        self.for_slot.len().div_ceil(self.per_call)
    }

    /// Adds one claim's events, in which those of a run are in order.
    pub(super) fn add(&mut self, events: Vec<ClaimedEvent>) {
        for event in events {
            match RunId::of(&event.receipt).map(|run| self.followers.entry(run)) {
                Some(Entry::Occupied(followers)) => {
                    followers.into_mut().push_back(event);
                    self.follower_count += 1;
                }
                Some(Entry::Vacant(new_run)) => {
                    new_run.insert(VecDeque::new());
                    self.for_slot.push_back(event);
                }
                None => self.for_slot.push_back(event),
            }
        }
    }

    /// Takes the next events that may go out, of which no two are in one run. Their outcomes must be given to [`Self::ended`].
    pub(super) fn take_next(&mut self) -> Option<Vec<ClaimedEvent>> {
        if self.for_slot.is_empty() {
            // Thousands of Dispatchers can be idle at once, and each would keep the room for a claim.
            self.for_slot.shrink_to_fit();
            return None;
        }
        Some(self.for_slot.drain(..self.per_call.min(self.for_slot.len())).collect())
    }

    /// Puts a delivered event's follower first. After any other outcome, it returns the rest of the
    /// run to be handed back. That includes a dead event, which a crash could revive until it is recorded.
    pub(super) fn ended(&mut self, outcome: &Outcome) -> Option<VecDeque<ClaimedEvent>> {
        let run = RunId::of(&outcome.receipt)?;
        if outcome.verdict == Verdict::Delivered
            && let Some(next) = self.followers.get_mut(&run)?.pop_front()
        {
            self.for_slot.push_front(next);
            self.follower_count -= 1;
            return None;
        }
        let rest = self.followers.remove(&run).filter(|rest| !rest.is_empty())?;
        self.follower_count -= rest.len();
        Some(rest)
    }

    /// Takes out every follower, and all but the first `keep` of the other events.
    pub(super) fn recall(&mut self, keep: usize) -> VecDeque<ClaimedEvent> {
        let mut recalled = self.for_slot.split_off(keep.min(self.for_slot.len()));
        recalled.extend(self.followers.drain().flat_map(|(_, followers)| followers));
        self.follower_count = 0;
        recalled
    }
}
