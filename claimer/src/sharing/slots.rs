//! A slot is the right to have one request in flight. Each destination says how many it wants, and
//! [`Slots`] grants them one at a time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Attempt, Destination};
use graphpg_events_store::Tenant;

use super::class::Class;
use super::rules::{Pace, RULES, Replies, SLOTS_PER_SPARE};

/// An idle destination's pace is remembered for long enough to be known at its next few retries.
const REMEMBER_FOR: Duration = Duration::from_secs(600);

pub(crate) struct Slots {
    total: usize,
    taken: usize,
    /// How many destinations there can be, if that is known. No slot is kept for one that cannot come.
    population: Option<usize>,
    members: HashMap<Destination, Member>,
    /// How many members hold a slot.
    holders: usize,
    has_seen_quick: bool,
    remembered: HashMap<Destination, Memory>,
    /// There is a class for each of the [`RULES`], in their order.
    classes: [Class; RULES.len()],
    /// The indexes of the classes, from the one that has waited longest for a slot.
    turns: Vec<usize>,
}

struct Member {
    tenant: Tenant,
    replies: Replies,
    held: usize,
    wanted: usize,
}

struct Memory {
    replies: Replies,
    until: Instant,
}

/// What a destination can expect, from which the planner works out how much to claim for it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Outlook {
    pub reply_time: Option<Duration>,
    /// Its fair share is one part in this many.
    pub parts: usize,
}

impl Slots {
    pub(crate) fn new(total: usize, population: Option<usize>) -> Self {
        Self {
            total,
            taken: 0,
            population,
            members: HashMap::new(),
            holders: 0,
            has_seen_quick: false,
            remembered: HashMap::new(),
            classes: Default::default(),
            turns: (0..RULES.len()).collect(),
        }
    }

    pub(crate) fn join(&mut self, destination: &Destination, tenant: Tenant) {
        if self.members.contains_key(destination) {
            return;
        }
        let memory = self.remembered.remove(destination);
        let replies = memory.map(|memory| memory.replies).unwrap_or_default();
        self.members.insert(destination.clone(), Member { tenant, replies, held: 0, wanted: 0 });
    }

    pub(crate) fn leave(&mut self, destination: &Destination, now: Instant) {
        self.set(destination, 0, 0, now);
        let Some(Member { tenant, replies, .. }) = self.members.remove(destination) else { return };
        self.classes[class_index(replies.pace())].remove(&tenant, destination, now);
        self.remembered.insert(destination.clone(), Memory { replies, until: now + REMEMBER_FOR });
    }

    pub(crate) fn forget_long_idle(&mut self, now: Instant) {
        self.remembered.retain(|_, memory| now < memory.until);
    }

    /// Notes how many slots a destination still holds, and how many it wants in all.
    pub(crate) fn set(
        &mut self,
        destination: &Destination,
        held: usize,
        wanted: usize,
        now: Instant,
    ) {
        self.change(destination, now, |member| (member.held, member.wanted) = (held, wanted));
    }

    /// Learns a destination's pace from requests that have ended.
    pub(crate) fn observe<'a>(
        &mut self,
        destination: &Destination,
        attempts: impl IntoIterator<Item = &'a Attempt>,
        now: Instant,
    ) {
        self.change(destination, now, |member| {
            for attempt in attempts {
                member.replies.add(attempt);
            }
        });
    }

    /// Gives out one slot if the rules allow it, and returns who now holds it.
    pub(crate) fn grant(&mut self, now: Instant) -> Option<Destination> {
        let allowed = self.turns.iter().copied().filter(|&index| self.may_grant(index));
        // Spare slots go round in turn. Any other goes to the pace that holds least for its weight.
        let is_spare = self.free() <= self.max_spare();
        let load =
            |&index: &usize| self.classes[index].totals().slots.div_ceil(RULES[index].weight);
        let index = allowed.min_by_key(|index| if is_spare { 0 } else { load(index) })?;
        self.turns.retain(|&other| other != index);
        self.turns.push(index);
        let destination = self.classes[index].serve(RULES[index].favours_latest)?;
        self.change(&destination, now, |member| member.held += 1);
        Some(destination)
    }

    pub(crate) fn has_waiting(&self) -> bool {
        self.classes.iter().any(Class::has_waiting)
    }

    pub(crate) fn outlook(&self, destination: &Destination) -> Option<Outlook> {
        let Member { tenant, replies, .. } = self.members.get(destination)?;
        let parts = self.classes[class_index(replies.pace())].parts(tenant, destination);
        Some(Outlook { reply_time: replies.usual_time, parts })
    }

    pub(crate) fn is_half_free(&self) -> bool {
        self.taken <= self.total / 2
    }

    fn free(&self) -> usize {
        self.total.saturating_sub(self.taken)
    }

    fn may_grant(&self, index: usize) -> bool {
        let (rule, class) = (&RULES[index], &self.classes[index]);
        if self.free() == 0 || !class.has_waiting() {
            return false;
        }
        if rule.may_take_spare && class.has_empty_handed() && !self.is_crowd(class) {
            return true;
        }
        let expected = self.expected_destinations(rule.pace);
        let spare = self.max_spare().min(expected);
        let left_to_others = if rule.leaves_half { (self.total / 2).min(expected) } else { 0 };
        self.free() > spare && class.totals().slots < self.total - left_to_others
    }

    fn max_spare(&self) -> usize {
        self.total.div_ceil(SLOTS_PER_SPARE).min(self.total - 1)
    }

    /// Whether one more of a pace's tenants would shut the other paces out.
    fn is_crowd(&self, class: &Class) -> bool {
        let holders = class.totals().holders;
        let goes_without = |other: &Class| other.has_waiting() && other.totals().slots == 0;
        let would_hold_all = holders + 1 == self.total && self.classes.iter().any(goes_without);
        let quick_slots = self.classes[class_index(Pace::Quick)].totals().slots;
        let is_kept_for_quick = self.free() == 1 && self.has_seen_quick && quick_slots == 0;
        holders * 4 >= self.total * 3 || (holders > 0 && (would_hold_all || is_kept_for_quick))
    }

    /// Returns how many destinations that hold no slot may come to want one. Quick ones soon give
    /// their slots back, so they keep none for a destination that has not been heard of.
    fn expected_destinations(&self, pace: Pace) -> usize {
        let known = self.members.len() + self.remembered.len();
        match self.population {
            _ if pace == Pace::Quick && known == self.holders => 0,
            Some(population) => population.saturating_sub(self.holders),
            None => usize::MAX,
        }
    }

    /// Changes a member, and brings the totals and its class up to date.
    fn change(
        &mut self,
        destination: &Destination,
        now: Instant,
        change: impl FnOnce(&mut Member),
    ) {
        let Some(member) = self.members.get_mut(destination) else { return };
        let standing = |one: &Member| (one.replies.pace(), one.held, one.wanted > one.held);
        let before @ (old_pace, old_held, _) = standing(member);
        change(member);
        let after @ (pace, held, is_waiting) = standing(member);
        if after == before {
            return;
        }
        self.has_seen_quick |= pace == Pace::Quick;
        self.taken = self.taken + held - old_held;
        self.holders = self.holders - usize::from(old_held > 0) + usize::from(held > 0);
        if pace != old_pace {
            self.classes[class_index(old_pace)].remove(&member.tenant, destination, now);
        }
        self.classes[class_index(pace)].set(&member.tenant, destination, held, is_waiting, now);
    }
}

fn class_index(pace: Pace) -> usize {
    RULES.iter().position(|rule| rule.pace == pace).unwrap_or_default()
}
