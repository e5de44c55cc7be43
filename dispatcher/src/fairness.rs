//! This file decides how the destinations of one lane share its slots. It does no I/O.
//!
//! A free slot goes to the waiting destination with the fewest requests in flight. A request cannot
//! be taken back, so a destination that hangs keeps its slots until they time out. Therefore a
//! destination must leave some slots free for those that have none, and the less it has shown that
//! it answers, the more it must leave.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

/// A destination that answers within this time counts as quick. If it then goes this long without
/// another answer, it counts as slow when it next wants slots.
pub(crate) const QUICK: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Quick,
    Slow,
    /// It has not answered since it was last idle.
    Unknown,
    /// Its latest request timed out.
    Hanging,
}

pub(crate) type MemberId = u64;

#[derive(Debug)]
struct Member {
    limit: usize,
    in_flight: usize,
    wanted: usize,
    pace: Pace,
    answered_at: Instant,
    /// The lowest ticket has waited longest, and wins a tie.
    ticket: u64,
}

#[derive(Debug)]
pub(crate) struct Fairness {
    slots: usize,
    free: usize,
    /// How many destinations there are, if that is known. `members` are those lately active.
    destinations: Option<usize>,
    members: HashMap<MemberId, Member>,
    /// Members with a request in flight.
    busy: usize,
    /// Requests in flight to members that are hanging, which test whether they have recovered.
    probes: usize,

    /// The members that want a slot, with one set for each pace. An entry has the member's requests
    /// in flight, its ticket and its id, so the first entry is the next in turn.
    waiting: [BTreeSet<(usize, u64, MemberId)>; 4],
    tickets: u64,
}

impl Fairness {
    pub(crate) fn new(slots: usize, destinations: Option<usize>) -> Self {
        Self {
            slots,
            free: slots,
            destinations,
            members: HashMap::new(),
            busy: 0,
            probes: 0,
            waiting: Default::default(),
            tickets: 0,
        }
    }

    pub(crate) fn join(&mut self, limit: Option<usize>, now: Instant) -> MemberId {
        self.tickets += 1;
        let limit = limit.unwrap_or(usize::MAX);
        let member = Member {
            limit,
            in_flight: 0,
            wanted: 0,
            pace: Pace::Unknown,
            answered_at: now,
            ticket: self.tickets,
        };
        self.members.insert(self.tickets, member);
        self.tickets
    }

    pub(crate) fn leave(&mut self, id: MemberId) {
        self.update(id, |member| (member.in_flight, member.wanted) = (0, 0));
        self.members.remove(&id);
    }

    pub(crate) fn want(&mut self, id: MemberId, more: usize, now: Instant) {
        self.update(id, |member| {
            match member.pace {
                Pace::Quick | Pace::Slow if member.in_flight + member.wanted == 0 => {
                    member.pace = Pace::Unknown
                }
                Pace::Quick if now > member.answered_at + QUICK => member.pace = Pace::Slow,
                _ => {}
            }
            member.wanted += more;
        });
    }

    pub(crate) fn withdraw(&mut self, id: MemberId, fewer: usize) {
        self.update(id, |member| member.wanted = member.wanted.saturating_sub(fewer));
    }

    /// Frees a slot. `pace` is that of the request made in it, if one was.
    pub(crate) fn release(&mut self, id: MemberId, pace: Option<Pace>, now: Instant) {
        self.update(id, |member| {
            member.in_flight -= 1;
            if let Some(pace) = pace {
                (member.pace, member.answered_at) = (pace, now);
            }
        });
    }

    /// Gives out one slot, if anyone may have one.
    pub(crate) fn grant(&mut self) -> Option<MemberId> {
        let firsts =
            self.waiting.iter().zip([Pace::Quick, Pace::Slow, Pace::Unknown, Pace::Hanging]);
        let (_, _, id) = firsts
            .filter_map(|(waiting, pace)| {
                waiting.first().filter(|(in_flight, ..)| self.free > self.reserve(pace, *in_flight))
            })
            .min()
            .copied()?;
        self.tickets += 1;
        let ticket = self.tickets;
        self.update(id, |member| {
            (member.in_flight, member.wanted, member.ticket) =
                (member.in_flight + 1, member.wanted - 1, ticket)
        });
        Some(id)
    }

    /// How many slots must stay free when such a destination takes one.
    fn reserve(&self, pace: Pace, in_flight: usize) -> usize {
        let idle_among =
            |count: usize| count.saturating_sub(self.busy + usize::from(in_flight == 0));
        let could_come = self.destinations.map_or(self.slots / 2, idle_among);
        let few = (self.slots / 8).max(1);
        let reserve = match (pace, in_flight) {
            // A few hanging destinations may always have a request in flight, or one that has
            // recovered could never show it. Any further ones must leave slots free.
            (Pace::Hanging, 0) if self.probes >= few => could_come.min(2 * few),
            (_, 0) => 0,
            (Pace::Quick, _) => idle_among(self.members.len()).min(few),
            (Pace::Slow, _) => could_come.min(few),
            // One request at a time is enough to find out that a hanging destination has recovered.
            (Pace::Hanging, _) if self.members.len() > 1 => return self.slots,
            (Pace::Unknown | Pace::Hanging, _) => could_come,
        };
        reserve.min(self.slots - 1)
    }

    fn update(&mut self, id: MemberId, change: impl FnOnce(&mut Member)) {
        let Some(member) = self.members.get_mut(&id) else { return };
        self.waiting[member.pace as usize].remove(&(member.in_flight, member.ticket, id));
        let probes =
            |member: &Member| if member.pace == Pace::Hanging { member.in_flight } else { 0 };
        let (before, probes_before) = (member.in_flight, probes(member));
        change(member);
        self.probes = self.probes + probes(member) - probes_before;
        self.free = self.free + before - member.in_flight;
        self.busy = self.busy + usize::from(member.in_flight > 0) - usize::from(before > 0);
        if member.wanted > 0 && member.in_flight < member.limit {
            self.waiting[member.pace as usize].insert((member.in_flight, member.ticket, id));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Joins with a large backlog, and takes what it can.
    fn arrive(fairness: &mut Fairness, limit: Option<usize>) -> MemberId {
        let id = fairness.join(limit, Instant::now());
        fairness.want(id, 1_000_000, Instant::now());
        while fairness.grant().is_some() {}
        id
    }

    fn finish(fairness: &mut Fairness, id: MemberId, pace: Pace) {
        fairness.release(id, Some(pace), Instant::now());
        while fairness.grant().is_some() {}
    }

    #[test]
    fn a_lone_destination_uses_every_slot() {
        let mut only = Fairness::new(4, Some(1));
        arrive(&mut only, None);
        assert_eq!(only.free, 0);

        let mut one_of_many = Fairness::new(64, None);
        let id = arrive(&mut one_of_many, None);
        finish(&mut one_of_many, id, Pace::Quick);
        assert_eq!(one_of_many.free, 0);
    }

    #[test]
    fn silent_destinations_leave_a_slot_for_a_newcomer() {
        for (slots, destinations, silent) in [(4, Some(4), 3), (2, Some(2), 1), (64, None, 30)] {
            let mut fairness = Fairness::new(slots, destinations);
            (0..silent).for_each(|_| _ = arrive(&mut fairness, None));
            let newcomer = arrive(&mut fairness, None);
            assert!(fairness.members[&newcomer].in_flight > 0);
        }
    }

    #[test]
    fn any_number_known_to_hang_leave_slots_free() {
        let mut fairness = Fairness::new(64, None);
        let ids: Vec<_> = (0..500).map(|_| arrive(&mut fairness, None)).collect();
        for &id in ids.iter().cycle().take(20_000) {
            if fairness.members[&id].in_flight > 0 {
                finish(&mut fairness, id, Pace::Hanging);
            }
        }
        assert_eq!(fairness.free, 16);
    }

    #[test]
    fn one_that_timed_out_gets_a_turn_beside_a_busy_one() {
        let mut fairness = Fairness::new(4, Some(9));
        let (busy, late) = (arrive(&mut fairness, None), arrive(&mut fairness, None));
        finish(&mut fairness, busy, Pace::Quick);
        finish(&mut fairness, late, Pace::Hanging);
        finish(&mut fairness, busy, Pace::Quick);
        assert_eq!(fairness.members[&late].in_flight, 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn limits_hold_and_shares_even_out(slots in 1..40usize, limits in prop::collection::vec(prop::option::of(1..10usize), 1..12)) {
            let mut fairness = Fairness::new(slots, Some(limits.len()));
            let ids: Vec<_> = limits.iter().map(|&limit| arrive(&mut fairness, limit)).collect();
            let mut served = BTreeSet::new();
            for &id in ids.iter().cycle().take(100 * ids.len()) {
                if fairness.members[&id].in_flight > 0 {
                    served.insert(id);
                    finish(&mut fairness, id, Pace::Quick);
                }
                prop_assert!(fairness.members.values().all(|member| member.in_flight <= member.limit));
                prop_assert_eq!(fairness.members.values().map(|member| member.in_flight).sum::<usize>() + fairness.free, slots);
            }
            prop_assert_eq!(served.len(), ids.len());
            let most = fairness.members.values().map(|member| member.in_flight).max().unwrap();
            prop_assert!(fairness.members.values().all(|member| member.in_flight + 1 >= most || member.in_flight == member.limit));
        }
    }
}
