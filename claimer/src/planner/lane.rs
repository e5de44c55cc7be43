//! A lane decides what to claim next for the destinations that share one set of slots.
//!
//! Destinations with work and credits wait in a rotation. Only so many may hold events at once.
//! When the one at the front finds no place among them, nobody passes it. The holders then run out
//! of events, so every destination gets its turn however many there are.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, Outcome};

use super::destination::DestinationState;
use crate::settings::Limits;
use crate::store::{ClaimReply, ClaimRequest};

/// Past this, only destinations that hold nothing get an event. Past twice this, none does.
const BYTES_PER_LANE: usize = 48 << 20;
/// However many destinations share the slots, each is claimed for as if it had this many.
const SMALLEST_SHARE: usize = 5;
/// A destination that was passed over for lack of a place or of bytes tries again after this.
const DELAY_WHEN_FULL: Duration = Duration::from_millis(100);
const FORGET_AFTER: Duration = Duration::from_secs(5);
/// A destination that hangs is remembered for long enough to be known at its next few retries.
const FORGET_HANGING_AFTER: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub(super) struct Lane {
    slots: usize,
    batch: usize,
    destinations: HashMap<Destination, DestinationState>,
    rotation: VecDeque<Destination>,
    delayed: BTreeSet<Delayed>,
    usage: LaneUsage,
}

/// A destination that wants a claim later. The one that wants it soonest sorts first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Delayed {
    until: Instant,
    destination: Destination,
}

/// Destinations that hang are counted apart, so that they cannot use up the others' places.
#[derive(Debug, Default)]
struct LaneUsage {
    answering: Usage,
    hanging: Usage,
}

#[derive(Debug, Default)]
struct Usage {
    /// How many destinations hold events.
    holders: usize,
    bytes: usize,
}

impl LaneUsage {
    /// Returns the usage that this destination counts towards.
    fn of(&mut self, state: &DestinationState) -> &mut Usage {
        if state.is_hanging { &mut self.hanging } else { &mut self.answering }
    }

    fn add(&mut self, state: &DestinationState) {
        let usage = self.of(state);
        usage.holders += usize::from(state.held > 0);
        usage.bytes += state.held_bytes;
    }

    fn subtract(&mut self, state: &DestinationState) {
        let usage = self.of(state);
        usage.holders -= usize::from(state.held > 0);
        usage.bytes -= state.held_bytes;
    }
}

/// What the Claimer is to do to the Dispatchers after a round.
#[derive(Debug, Default)]
pub(crate) struct DispatcherChanges {
    pub overfull: Vec<Overfull>,
    /// These destinations have had no events for a while, so their Dispatchers can stop.
    pub idle: Vec<Destination>,
}

/// A destination that has slowed down, and holds more events than it can send soon.
#[derive(Debug)]
pub(crate) struct Overfull {
    pub destination: Destination,
    pub keep: usize,
}

impl Lane {
    pub(super) fn new(slots: usize, batch: usize) -> Self {
        Self {
            slots,
            batch,
            destinations: HashMap::new(),
            rotation: VecDeque::new(),
            delayed: BTreeSet::new(),
            usage: LaneUsage::default(),
        }
    }

    /// Notes that a destination may have due events.
    pub(super) fn announce(&mut self, destination: &Destination, limits: Limits, now: Instant) {
        self.destinations
            .entry(destination.clone())
            .or_insert_with(|| DestinationState::new(limits, now));
        self.update(destination, now, DestinationState::announce);
    }

    /// Returns the next claim's requests, if any. Each must come back through [`Self::claimed`].
    pub(super) fn plan(&mut self, now: Instant) -> Vec<ClaimRequest> {
        while self.next_at().is_some_and(|at| at <= now)
            && let Some(Delayed { destination, .. }) = self.delayed.pop_first()
        {
            self.update(&destination, now, |_| ());
        }
        let (share, batch) = (self.share(), self.batch);
        let mut requests = Vec::new();
        let mut room = batch;
        // A destination that has had its turn goes to the back, and waits for another claim.
        for _ in 0..self.rotation.len() {
            let Some(first) = self.rotation.front() else { break };
            let Some(state) = self.destinations.get(first) else { break };
            let usage = self.usage.of(state);
            let has_place = (state.held > 0 || usage.holders < 2 * self.slots)
                && usage.bytes < 2 * BYTES_PER_LANE;
            let is_short_of_bytes = usage.bytes >= BYTES_PER_LANE;
            // Without a place, a destination keeps the others waiting, unless it is one that hangs.
            if room == 0 || !(has_place || state.is_hanging) {
                break;
            }
            let Some(destination) = self.rotation.pop_front() else { break };
            self.update(&destination, now, |state| {
                state.is_in_rotation = false;
                let credits = state.credits(share, batch).min(room);
                if !has_place || (is_short_of_bytes && state.held > 0) {
                    state.delay_until(now + DELAY_WHEN_FULL);
                } else if credits > 0 && state.next_claim_at().is_some_and(|at| at <= now) {
                    let events = if is_short_of_bytes { 1 } else { credits };
                    room -= events;
                    requests.push(state.request(destination.clone(), events, now));
                }
            });
        }
        requests
    }

    pub(super) fn claimed(
        &mut self,
        request: &ClaimRequest,
        reply: Option<&ClaimReply>,
        took: Duration,
        now: Instant,
    ) {
        self.update(&request.destination, now, |state| state.claimed(request, reply, took, now));
    }

    /// Gives a destination its credits back.
    pub(super) fn settled(
        &mut self,
        destination: &Destination,
        outcomes: &[Outcome],
        now: Instant,
    ) {
        self.update(destination, now, |state| state.settled(outcomes, now));
    }

    /// Finds the destinations that hold too much, and forgets those that are idle. The credits
    /// assume that this is called four times a second.
    pub(super) fn round(&mut self, now: Instant, changes: &mut DispatcherChanges) {
        let (share, batch) = (self.share(), self.batch);
        self.destinations.retain(|destination, state| {
            state.start_round();
            let keep = state.most_held(share, batch);
            if state.held > 2 * keep {
                changes.overfull.push(Overfull { destination: destination.clone(), keep });
            }
            let forget_after = if state.is_hanging { FORGET_HANGING_AFTER } else { FORGET_AFTER };
            if state.held > 0 || now < state.last_active + forget_after {
                return true;
            }
            changes.idle.push(destination.clone());
            state.is_in_rotation || state.next_claim_at().is_some()
        });
    }

    /// Returns when the first delayed destination wants a claim.
    pub(super) fn next_at(&self) -> Option<Instant> {
        self.delayed.first().map(|delayed| delayed.until)
    }

    pub(super) fn has_turns_left(&self) -> bool {
        !self.rotation.is_empty()
    }

    pub(super) fn holds_events(&self) -> bool {
        self.usage.answering.holders > 0 || self.usage.hanging.holders > 0
    }

    pub(super) fn holds_events_of(&self, destination: &Destination) -> bool {
        self.destinations.get(destination).is_some_and(|state| state.held > 0)
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.holds_events() && self.rotation.is_empty() && self.delayed.is_empty()
    }

    /// Returns how many of the slots each destination can expect to have.
    fn share(&self) -> usize {
        let sharers = self.usage.answering.holders.max(self.rotation.len()).max(1);
        (self.slots / sharers).max(SMALLEST_SHARE).min(self.slots)
    }

    /// Changes a destination's state. If it then wants a claim, it joins the rotation or `delayed`.
    fn update(
        &mut self,
        destination: &Destination,
        now: Instant,
        change: impl FnOnce(&mut DestinationState),
    ) {
        let share = self.share();
        let Some(state) = self.destinations.get_mut(destination) else { return };
        self.usage.subtract(state);
        change(state);
        self.usage.add(state);

        let Some(at) = state.next_claim_at() else { return };
        if at > now {
            self.delayed.insert(Delayed { until: at, destination: destination.clone() });
        } else if !state.is_in_rotation && state.credits(share, self.batch) > 0 {
            state.is_in_rotation = true;
            self.rotation.push_back(destination.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use graphpg_events_outbox::Lease;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::store::Progress;
    use crate::testing::claimed_event;

    fn endless(request: &ClaimRequest, size: usize, now: Instant) -> ClaimReply {
        let lease = Lease::new(1.into(), now);
        let event = |number| {
            let mut event = claimed_event(number, &lease);
            event.receipt.size = size;
            event
        };
        let count = request.events.min(request.bytes.div_ceil(size));
        ClaimReply {
            events: (0..count).map(event).collect(),
            progress: Progress { more: true, ..Progress::default() },
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Every backlog is endless, and the first `stuck` destinations never answer.
        #[test]
        fn every_answering_destination_is_served_within_bounds(
            slots in 1..20usize, batch in 1..100usize, count in 1..60usize, stuck in 0..3usize, size in 1..100_000usize,
        ) {
            let now = Instant::now();
            let stuck = stuck.min(2 * slots - 1);
            let destinations: Vec<_> = (0..count + stuck).map(|n| Destination::Endpoint(n.to_string().as_str().into())).collect();
            let mut lane = Lane::new(slots, batch);
            for destination in &destinations {
                lane.announce(destination, Limits::default(), now);
            }
            let mut served = BTreeSet::new();
            for round in 0..100 * destinations.len() {
                if served.len() == count && round > 2 * destinations.len() {
                    break;
                }
                let requests = lane.plan(now);
                prop_assert!(requests.iter().map(|request| request.events).sum::<usize>() <= batch);
                prop_assert!(lane.usage.answering.holders <= 2 * slots);
                for request in requests {
                    let reply = endless(&request, size, now);
                    lane.claimed(&request, Some(&reply), Duration::ZERO, now);
                    prop_assert!(lane.destinations[&request.destination].held <= 2 * slots);
                    if !destinations[..stuck].contains(&request.destination) {
                        let outcomes: Vec<_> = reply.events.into_iter().map(|event| Outcome::handed_back(event.receipt)).collect();
                        lane.settled(&request.destination, &outcomes, now);
                        served.insert(request.destination);
                    }
                }
            }
            prop_assert_eq!(served.len(), count);
        }
    }
}
