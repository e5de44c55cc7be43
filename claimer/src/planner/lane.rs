//! A lane decides what to claim next for the destinations that share one set of slots.
//!
//! A destination with work first waits for a slot. It then joins the rotation, from which claims
//! take their requests. So however many destinations have work, few of them hold events.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::{Duration, Instant};

use graphpg_events_outbox::Destination;
use graphpg_events_outbox::messages::Settled;

use super::backlog::Freed;
use super::destination::{BYTES_PER_DESTINATION, DestinationState, SMALL_CLAIM};
use crate::settings::Limits;
use crate::sharing::{ByteRoom, Bytes, Slots};
use crate::store::{ClaimReply, ClaimRequest, Work};

const FORGET_AFTER: Duration = Duration::from_secs(5);

pub(super) struct Lane {
    batch: usize,
    slots: Slots,
    bytes: Bytes,
    destinations: HashMap<Destination, DestinationState>,
    /// How many destinations hold events.
    holders: usize,
    rotation: VecDeque<Destination>,
    delayed: BTreeSet<Delayed>,
    /// The slots that are to be sent to each Dispatcher.
    grants: HashMap<Destination, usize>,
}

/// A destination that wants a claim later. The one that wants it soonest sorts first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Delayed {
    until: Instant,
    destination: Destination,
}

/// What the Claimer is to do to the Dispatchers after a round.
#[derive(Debug, Default)]
pub(crate) struct DispatcherChanges {
    pub overfull: Vec<Overfull>,
    /// These destinations have had no events for a while, so their Dispatchers can stop.
    pub idle: Vec<Destination>,
}

/// A destination that holds more events than it can send soon.
#[derive(Debug)]
pub(crate) struct Overfull {
    pub destination: Destination,
    pub keep: usize,
}

impl Lane {
    pub(super) fn new(slots: Slots, batch: usize) -> Self {
        Self {
            batch,
            slots,
            bytes: Bytes::default(),
            destinations: HashMap::new(),
            holders: 0,
            rotation: VecDeque::new(),
            delayed: BTreeSet::new(),
            grants: HashMap::new(),
        }
    }

    /// Notes work that a survey has found.
    pub(super) fn announce(&mut self, work: &Work, limits: Limits, now: Instant) {
        let Work { destination, tenant, since, order_key } = work;
        if !self.destinations.contains_key(destination) {
            self.slots.join(destination, tenant.clone());
            let state = DestinationState::new(tenant.clone(), limits, *since, now);
            self.destinations.insert(destination.clone(), state);
        }
        let keys = order_key.map(|key| BTreeSet::from([key]));
        self.free(destination, Freed { since: *since, keys }, now);
    }

    /// Notes events that a claim may take, and returns whether the lane still knows the destination.
    pub(super) fn free(&mut self, destination: &Destination, freed: Freed, now: Instant) -> bool {
        self.update(destination, now, |state, _| state.free(freed));
        self.destinations.contains_key(destination)
    }

    /// Gives out the free slots, and returns how many are to be sent to each Dispatcher.
    pub(super) fn grant_slots(&mut self, now: Instant) -> HashMap<Destination, usize> {
        while self.next_at().is_some_and(|at| at <= now)
            && let Some(Delayed { destination, .. }) = self.delayed.pop_first()
        {
            self.update(&destination, now, |_, _| ());
        }
        while let Some(destination) = self.slots.grant(now) {
            self.update(&destination, now, |state, _| state.idle_slots += 1);
        }
        std::mem::take(&mut self.grants)
    }

    /// Returns the next claim's requests, if any. Each must come back through [`Self::claimed`].
    pub(super) fn plan(&mut self, now: Instant) -> Vec<ClaimRequest> {
        let batch = self.batch;
        let mut requests = Vec::new();
        let mut room = batch;
        // A destination that has had its turn goes to the back, and waits for another claim.
        for turns_left in (1..=self.rotation.len()).rev() {
            let Some(destination) = self.rotation.pop_front_if(|_| room > 0) else { break };
            let Some(outlook) = self.slots.outlook(&destination) else { continue };
            let fair_part = (room / turns_left).max(SMALL_CLAIM).min(room);
            self.update(&destination, now, |state, bytes| {
                state.is_in_rotation = false;
                let whole_batch = state.limits.batch_size;
                let events = state.credits(outlook, batch, now).min(fair_part.max(whole_batch));
                let ByteRoom { bytes, is_strict } = bytes.room(&state.tenant, state.bytes);
                if bytes == 0 {
                    state.backlog.delay_until(now + Bytes::RETRY_AFTER);
                } else if events > 0 {
                    room = room.saturating_sub(events);
                    state.asked += events;
                    requests.push(ClaimRequest {
                        destination: destination.clone(),
                        events,
                        followers: state.room_for_followers(outlook, batch),
                        longest_run: state.per_turn(outlook),
                        bytes: bytes.min(BYTES_PER_DESTINATION - state.bytes),
                        is_strict,
                        rate_limit: state.limits.rate_at_claim(),
                        after: state.backlog.start_claim(now),
                    });
                }
            });
        }
        requests
    }

    /// Takes the end of a claim. It has no replies if it failed, and fewer than requests if it was full.
    pub(super) fn claimed(
        &mut self,
        requests: &[ClaimRequest],
        replies: &[ClaimReply],
        took: Duration,
        now: Instant,
    ) {
        for (index, request) in requests.iter().enumerate() {
            self.take_reply(request, replies.get(index), took, now);
        }
        // The destinations that did not fit keep their turn, or the same ones could miss every claim.
        if !replies.is_empty() && replies.len() < requests.len() {
            let missed = requests[replies.len()..].iter().map(|request| &request.destination);
            let places: HashMap<_, _> = missed.zip(0..).collect();
            let place = |waiting: &Destination| places.get(waiting).copied().unwrap_or(usize::MAX);
            self.rotation.make_contiguous().sort_by_key(place);
        }
    }

    /// Takes the reply to a request. If there is none, the destination will ask again.
    fn take_reply(
        &mut self,
        request: &ClaimRequest,
        reply: Option<&ClaimReply>,
        took: Duration,
        now: Instant,
    ) {
        self.update(&request.destination, now, |state, bytes| {
            state.asked -= request.events;
            state.backlog.claimed(&request.after, reply, took, now);
            let Some(reply) = reply else { return };
            state.claimed(reply, now);
            let size = reply.events.iter().map(|event| event.receipt.size).sum();
            state.bytes += size;
            bytes.take(&state.tenant, size);
            if reply.progress.is_too_large {
                bytes.refused(&state.tenant);
                state.backlog.delay_until(now + Bytes::RETRY_AFTER);
            }
        });
    }

    /// Takes back the events and the slots that a Dispatcher has finished with.
    pub(super) fn settled(&mut self, settled: &Settled, now: Instant) {
        let Settled { destination, outcomes, .. } = settled;
        let attempts = outcomes.iter().filter_map(|outcome| outcome.attempt.as_ref());
        self.slots.observe(destination, attempts, now);
        self.update(destination, now, |state, bytes| {
            state.settled(settled, now);
            let size = outcomes.iter().map(|outcome| outcome.receipt.size).sum();
            state.bytes -= size;
            bytes.give_back(&state.tenant, size);
        });
    }

    /// Finds the destinations that hold too much, and forgets those that are idle. The credits
    /// assume that this is called four times a second.
    pub(super) fn round(&mut self, now: Instant, changes: &mut DispatcherChanges) {
        self.slots.forget_long_idle(now);
        self.bytes.round(now);
        self.destinations.retain(|destination, state| {
            let outlook = self.slots.outlook(destination);
            // This comes first, so that it goes by the credits that this round's claims had.
            let has_too_many_followers =
                outlook.is_some_and(|outlook| state.has_too_many_followers(outlook, self.batch));
            state.start_round();
            let idle_for = now.saturating_duration_since(state.last_active);
            if state.events > 0
                && let Some(outlook) = outlook
            {
                let mut keep = state.events_to_keep(outlook, self.batch, idle_for);
                if has_too_many_followers {
                    keep.get_or_insert(state.most_held(outlook, self.batch));
                }
                if let Some(keep) = keep {
                    changes.overfull.push(Overfull { destination: destination.clone(), keep });
                }
            }
            if state.holds_events() || state.slots() > 0 || idle_for < FORGET_AFTER {
                return true;
            }
            changes.idle.push(destination.clone());
            if state.is_in_rotation || state.backlog.next_claim_at().is_some() {
                return true;
            }
            self.slots.leave(destination, now);
            false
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
        self.holders > 0
    }

    pub(super) fn holds_events_of(&self, destination: &Destination) -> bool {
        self.destinations.get(destination).is_some_and(DestinationState::holds_events)
    }

    pub(super) fn holds_followers_of(&self, destination: &Destination) -> bool {
        self.destinations.get(destination).is_some_and(|state| state.runs.followers() > 0)
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.holds_events()
            && !self.slots.has_waiting()
            && self.rotation.is_empty()
            && self.delayed.is_empty()
    }

    /// Changes a destination's state, and then does what follows from that. Its idle slots go to its
    /// Dispatcher or back to the lane, and it joins the rotation or `delayed` if it wants a claim.
    fn update(
        &mut self,
        destination: &Destination,
        now: Instant,
        change: impl FnOnce(&mut DestinationState, &mut Bytes),
    ) {
        let Some(state) = self.destinations.get_mut(destination) else { return };
        let Some(outlook) = self.slots.outlook(destination) else { return };
        self.holders -= usize::from(state.holds_events());
        change(state, &mut self.bytes);
        self.holders += usize::from(state.holds_events());

        let granted = state.idle_slots.min(state.sendable().saturating_sub(state.busy_slots));
        if granted > 0 {
            state.idle_slots -= granted;
            state.busy_slots += granted;
            *self.grants.entry(destination.clone()).or_default() += granted;
        }
        let wanted = state.wanted_slots(outlook, self.batch, now);
        state.idle_slots = state.idle_slots.min(wanted.saturating_sub(state.busy_slots));
        self.slots.set(destination, state.slots(), wanted, now);

        let Some(at) = state.backlog.next_claim_at() else { return };
        if at > now {
            self.delayed.insert(Delayed { until: at, destination: destination.clone() });
        } else if !state.is_in_rotation && state.credits(outlook, self.batch, now) > 0 {
            state.is_in_rotation = true;
            self.rotation.push_back(destination.clone());
        }
    }
}
