//! The [`Planner`] decides whether another claim may start, and gives the two lanes turns at it.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::Destination;
use graphpg_events_outbox::messages::Settled;

use super::backlog::Freed;
use super::lane::{DispatcherChanges, Lane};
use crate::settings::ClaimerSettings;
use crate::sharing::Slots;
use crate::store::{ClaimReply, ClaimRequest, Work};

pub(crate) struct Planner {
    settings: Rc<ClaimerSettings>,
    configured: Lane,
    endpoints: Lane,
    next_turn: LaneKind,
    claims_running: usize,
    /// After a claim has failed, none starts before this time.
    resumes_at: Instant,
    /// How many outcomes have come back from the Dispatchers and are not known to be recorded.
    unrecorded: usize,
    /// How many of those wait for another transaction's lock.
    locked: usize,
}

#[derive(Clone, Copy)]
enum LaneKind {
    Configured,
    Endpoints,
}

impl LaneKind {
    fn of(destination: &Destination) -> Self {
        match destination {
            Destination::Configured(_) => Self::Configured,
            Destination::Endpoint(_) => Self::Endpoints,
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Configured => Self::Endpoints,
            Self::Endpoints => Self::Configured,
        }
    }
}

impl Planner {
    pub(crate) fn new(settings: Rc<ClaimerSettings>, now: Instant) -> Self {
        let endpoint_slots = settings.webhooks.as_ref().map_or(1, |webhooks| webhooks.slots);
        let configured = Slots::new(settings.slots, Some(settings.destinations.len()));
        Self {
            configured: Lane::new(configured, settings.batch),
            endpoints: Lane::new(Slots::new(endpoint_slots, None), settings.batch),
            next_turn: LaneKind::Configured,
            claims_running: 0,
            resumes_at: now,
            unrecorded: 0,
            locked: 0,
            settings,
        }
    }

    /// Notes work that a survey has found. Returns whether this instance delivers to its destination.
    pub(crate) fn announce(&mut self, work: &Work, now: Instant) -> bool {
        let Some(limits) = self.settings.limits(&work.destination) else { return false };
        self.lane(LaneKind::of(&work.destination)).announce(work, limits, now);
        true
    }

    /// Notes what recorded outcomes have freed. Returns `false` if their destination has been forgotten.
    pub(crate) fn free(&mut self, destination: &Destination, freed: Freed, now: Instant) -> bool {
        self.lane(LaneKind::of(destination)).free(destination, freed, now)
    }

    /// Gives out the free slots, and returns how many are to be sent to each Dispatcher.
    pub(crate) fn grant_slots(&mut self, now: Instant) -> HashMap<Destination, usize> {
        let mut grants = self.configured.grant_slots(now);
        grants.extend(self.endpoints.grant_slots(now));
        grants
    }

    /// Returns the requests of the next claim, if one may start. They must come back through
    /// [`Self::claimed`].
    pub(crate) fn next_claim(&mut self, now: Instant) -> Option<Vec<ClaimRequest>> {
        // Outcomes would pile up in memory if claims went on while recording is behind.
        let is_recording_behind =
            self.unrecorded - self.locked > (4 * self.settings.batch).max(1000);
        if is_recording_behind
            || now < self.resumes_at
            || self.claims_running >= self.settings.claimers
        {
            return None;
        }
        for kind in [self.next_turn, self.next_turn.other()] {
            let requests = self.lane(kind).plan(now);
            if !requests.is_empty() {
                self.next_turn = kind.other();
                self.claims_running += 1;
                return Some(requests);
            }
        }
        None
    }

    /// Takes the end of a claim, whose requests all came from one lane.
    pub(crate) fn claimed(
        &mut self,
        requests: &[ClaimRequest],
        replies: &[ClaimReply],
        took: Duration,
        now: Instant,
    ) {
        self.claims_running -= 1;
        if let Some(first) = requests.first() {
            self.lane(LaneKind::of(&first.destination)).claimed(requests, replies, took, now);
        }
    }

    pub(crate) fn pause_until(&mut self, until: Instant) {
        self.resumes_at = until;
    }

    /// Takes back a Dispatcher's events and slots, and returns whether the outcomes are urgent. They
    /// are once it holds nothing more, if either the next events of its keys wait for them to be
    /// recorded, or the lane has no work left whose outcomes could join them. They also are during a
    /// run, so that little is left to record when the run ends.
    pub(crate) fn settled(&mut self, settled: &Settled, now: Instant) -> bool {
        let Settled { destination, outcomes, .. } = settled;
        self.unrecorded += outcomes.len();
        let lane = self.lane(LaneKind::of(destination));
        lane.settled(settled, now);
        let is_ordered = outcomes.first().is_some_and(|first| first.receipt.order_key.is_some());
        if lane.holds_events_of(destination) {
            lane.holds_followers_of(destination)
        } else {
            is_ordered || lane.is_idle()
        }
    }

    pub(crate) fn recorded(&mut self, count: usize, locked: usize) {
        self.unrecorded -= count;
        self.locked = locked;
    }

    /// The Claimer calls this in each round.
    pub(crate) fn round(&mut self, now: Instant) -> DispatcherChanges {
        let mut changes = DispatcherChanges::default();
        self.configured.round(now, &mut changes);
        self.endpoints.round(now, &mut changes);
        changes
    }

    /// Returns the next time after `now` at which a pause or a destination's delay ends.
    pub(crate) fn next_at(&self, now: Instant) -> Option<Instant> {
        let times = [self.configured.next_at(), self.endpoints.next_at(), Some(self.resumes_at)];
        times.into_iter().flatten().filter(|at| *at > now).min()
    }

    pub(crate) fn claims_running(&self) -> usize {
        self.claims_running
    }

    pub(crate) fn unrecorded(&self) -> usize {
        self.unrecorded
    }

    /// Whether a Dispatcher has events, or a running claim has asked for some.
    pub(crate) fn holds_events(&self) -> bool {
        self.configured.holds_events() || self.endpoints.holds_events()
    }

    /// Whether a destination is waiting for its turn at a claim.
    pub(crate) fn has_turns_left(&self) -> bool {
        self.configured.has_turns_left() || self.endpoints.has_turns_left()
    }

    /// Whether every event that was announced has been claimed, settled and recorded.
    pub(crate) fn is_idle(&self) -> bool {
        self.unrecorded == 0 && self.configured.is_idle() && self.endpoints.is_idle()
    }

    fn lane(&mut self, kind: LaneKind) -> &mut Lane {
        match kind {
            LaneKind::Configured => &mut self.configured,
            LaneKind::Endpoints => &mut self.endpoints,
        }
    }
}
