//! Deciding what to claim next for destinations that share a set of slots. No I/O.
//!
//! Destinations with work and credits wait in a rotation. Only so many may hold events at once,
//! and when the one at the front finds no place, nobody passes it: the holders run dry, and every
//! destination gets its turn however many there are.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, Outcome};

use crate::Limits;
use crate::queue::Queue;
use crate::store::{Ask, Grant};

/// Past this, only destinations that hold nothing get an event. Past twice this, none does.
const BYTES_PER_LANE: usize = 48 << 20;
/// However many destinations share the slots, each is claimed for as if it had this many.
const SMALLEST_SHARE: usize = 5;
const RETIRE_AFTER: Duration = Duration::from_secs(5);
/// Long enough to know it again at its next few retries.
const RETIRE_HANGING_AFTER: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub(crate) struct Lane {
    slots: usize,
    batch: usize,
    queues: HashMap<Destination, Queue>,
    rotation: VecDeque<Destination>,
    resting: BTreeSet<(Instant, Destination)>,
    usage: Usage,
}

#[derive(Debug, Default)]
struct Usage {
    /// Destinations that hold events: those that answer, and those that hang.
    holders: [usize; 2],
    /// What they hold, apart in the same way.
    bytes: [usize; 2],
}

/// What a tick asks of the Dispatchers.
#[derive(Debug, Default)]
pub(crate) struct Upkeep {
    pub holding: Vec<Destination>,
    /// Those that have slowed down, with how many events each may keep.
    pub overfull: Vec<(Destination, usize)>,
    pub retired: Vec<Destination>,
}

impl Lane {
    pub(crate) fn new(slots: usize, batch: usize) -> Self {
        Self {
            slots,
            batch,
            queues: HashMap::new(),
            rotation: VecDeque::new(),
            resting: BTreeSet::new(),
            usage: Usage::default(),
        }
    }

    /// Notes that a destination may have work.
    pub(crate) fn announce(&mut self, destination: &Destination, limits: Limits, now: Instant) {
        self.queues.entry(destination.clone()).or_insert_with(|| Queue::new(limits, now));
        self.update(destination, now, Queue::announce);
    }

    /// The next claim, or nothing. Each ask must come back through [`Self::claimed`].
    pub(crate) fn plan(&mut self, now: Instant) -> Vec<Ask> {
        while self.resting.first().is_some_and(|(until, _)| *until <= now) {
            if let Some((_, destination)) = self.resting.pop_first() {
                self.update(&destination, now, |_| ());
            }
        }
        let (share, batch) = (self.share(), self.batch);
        let mut asks = Vec::new();
        let mut room = batch;
        // Those served go to the back, and wait for another claim.
        for _ in 0..self.rotation.len() {
            let Some(queue) = self.rotation.front().and_then(|first| self.queues.get(first)) else {
                break;
            };
            let kind = usize::from(queue.is_hanging);
            let has_place = (queue.held > 0 || self.usage.holders[kind] < 2 * self.slots)
                && self.usage.bytes[kind] < 2 * BYTES_PER_LANE;
            let is_short_of_bytes = self.usage.bytes[kind] >= BYTES_PER_LANE;
            // One that hangs steps aside instead.
            if room == 0 || !(has_place || queue.is_hanging) {
                break;
            }
            let Some(destination) = self.rotation.pop_front() else { break };
            self.update(&destination, now, |queue| {
                queue.is_in_rotation = false;
                let credits = queue.credits(queue.window(share, batch), batch).min(room);
                if !has_place || (is_short_of_bytes && queue.held > 0) {
                    queue.rest(now + Duration::from_millis(100));
                } else if credits > 0 && queue.wanted_at().is_some_and(|at| at <= now) {
                    let events = if is_short_of_bytes { 1 } else { credits };
                    room -= events;
                    asks.push(queue.ask(destination.clone(), events, now));
                }
            });
        }
        asks
    }

    pub(crate) fn claimed(
        &mut self,
        ask: &Ask,
        grant: Option<&Grant>,
        took: Duration,
        now: Instant,
    ) {
        self.update(&ask.destination, now, |queue| queue.claimed(ask, grant, took, now));
    }

    /// Returns credits, and whether the destination now holds nothing.
    pub(crate) fn settled(
        &mut self,
        destination: &Destination,
        outcomes: &[Outcome],
        now: Instant,
    ) -> bool {
        self.update(destination, now, |queue| queue.settled(outcomes, now));
        self.queues.get(destination).is_none_or(|queue| queue.held == 0)
    }

    /// To be called four times a second.
    pub(crate) fn tick(&mut self, now: Instant, upkeep: &mut Upkeep) {
        let (share, batch) = (self.share(), self.batch);
        self.queues.retain(|destination, queue| {
            queue.tick();
            let window = queue.window(share, batch);
            if queue.held > 2 * window {
                upkeep.overfull.push((destination.clone(), window));
            }
            if queue.held > 0 {
                upkeep.holding.push(destination.clone());
                return true;
            }
            let is_idle = now
                >= queue.last_active
                    + if queue.is_hanging { RETIRE_HANGING_AFTER } else { RETIRE_AFTER };
            if is_idle {
                upkeep.retired.push(destination.clone());
            }
            !is_idle || queue.is_in_rotation || queue.wanted_at().is_some()
        });
    }

    /// When a resting destination next wants a claim.
    pub(crate) fn next_wake(&self) -> Option<Instant> {
        self.resting.first().map(|(until, _)| *until)
    }

    pub(crate) fn has_turns_left(&self) -> bool {
        !self.rotation.is_empty()
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.usage.holders == [0, 0] && self.rotation.is_empty() && self.resting.is_empty()
    }

    fn share(&self) -> usize {
        let sharers = self.usage.holders[0].max(self.rotation.len()).max(1);
        (self.slots / sharers).max(SMALLEST_SHARE).min(self.slots)
    }

    /// Changes a queue, and then puts it where it belongs: in the rotation, resting or neither.
    fn update(&mut self, destination: &Destination, now: Instant, change: impl FnOnce(&mut Queue)) {
        let share = self.share();
        let Some(queue) = self.queues.get_mut(destination) else { return };
        self.usage.holders[usize::from(queue.is_hanging)] -= usize::from(queue.held > 0);
        self.usage.bytes[usize::from(queue.is_hanging)] -= queue.held_bytes;
        change(queue);
        self.usage.holders[usize::from(queue.is_hanging)] += usize::from(queue.held > 0);
        self.usage.bytes[usize::from(queue.is_hanging)] += queue.held_bytes;

        match queue.wanted_at() {
            Some(at) if at > now => drop(self.resting.insert((at, destination.clone()))),
            Some(_)
                if !queue.is_in_rotation
                    && queue.credits(queue.window(share, self.batch), self.batch) > 0 =>
            {
                queue.is_in_rotation = true;
                self.rotation.push_back(destination.clone());
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use graphpg_events_outbox::{ClaimedEvent, EventKind, Lease, Receipt};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::store::Progress;

    fn endless(ask: &Ask, size: usize, now: Instant) -> Grant {
        let event = |_| ClaimedEvent {
            receipt: Receipt {
                id: Default::default(),
                lease: Lease::new(1.into(), now),
                attempts: 0,
                was_attempted: false,
                is_ordered: false,
                size,
            },
            created_at: Default::default(),
            deliver_at: Default::default(),
            kind: EventKind::Orphan,
            content: None,
        };
        let count = ask.events.min(ask.bytes.div_ceil(size));
        Grant {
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
            destinations.iter().for_each(|destination| lane.announce(destination, Limits::default(), now));
            let mut served = BTreeSet::new();
            for round in 0..100 * destinations.len() {
                if served.len() == count && round > 2 * destinations.len() {
                    break;
                }
                let asks = lane.plan(now);
                prop_assert!(asks.iter().map(|ask| ask.events).sum::<usize>() <= batch);
                prop_assert!(lane.usage.holders[0] <= 2 * slots);
                for ask in asks {
                    let grant = endless(&ask, size, now);
                    lane.claimed(&ask, Some(&grant), Duration::ZERO, now);
                    prop_assert!(lane.queues[&ask.destination].held <= 2 * slots);
                    if !destinations[..stuck].contains(&ask.destination) {
                        let outcomes: Vec<_> = grant.events.into_iter().map(|event| Outcome::handed_back(event.receipt)).collect();
                        lane.settled(&ask.destination, &outcomes, now);
                        served.insert(ask.destination);
                    }
                }
            }
            prop_assert_eq!(served.len(), count);
        }
    }
}
