//! A lane keeps this state for each destination: the events and slots that it holds, and from those
//! its credits, which are how many more events may be claimed for it.
//!
//! Events are claimed only for a destination that holds a slot. One that is likely to keep its slots
//! has events claimed ahead, so that its slots never wait for the database. Any other gets only the
//! events that its idle slots can start on at once.
//!
//! Events that wait for a transform or for their batch hold no slot. A destination that has all the
//! events that it may hold then has none at all, and so delays no other.

use std::time::{Duration, Instant};

use graphpg_events_outbox::Verdict;
use graphpg_events_outbox::messages::{Settled, TURN};

use super::backlog::{Backlog, Freed};
use super::runs::Runs;
use crate::settings::{Limits, RateLimit};
use crate::sharing::{Outlook, Pace};
use crate::store::{ClaimReply, Since, Tenant};

pub(super) const BYTES_PER_DESTINATION: usize = 16 << 20;
/// A claim for fewer events than this costs nearly as much as one for this many.
pub(super) const SMALL_CLAIM: usize = 10;
const MOST_PER_TURN: usize = 500;
/// A destination that has had no slot for this long hands its events back.
const LONGEST_WITHOUT_SLOT: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(super) struct DestinationState {
    pub tenant: Tenant,
    pub limits: Limits,
    pub backlog: Backlog,
    pub runs: Runs,
    /// How many events its Dispatcher has.
    pub events: usize,
    /// How many of those need no slot, as the Dispatcher last reported.
    slotless: usize,
    /// Whether its events have had to wait without a slot. They would have to again after a recall.
    gives_up_slots: bool,
    pub bytes: usize,
    /// How many events the running claims have asked for.
    pub asked: usize,
    /// How many slots its Dispatcher has.
    pub busy_slots: usize,
    /// How many more slots it holds, which wait for a claim to bring their events.
    pub idle_slots: usize,
    pub is_in_rotation: bool,
    pub last_active: Instant,
    /// An endpoint's rate limit is in its row, so only a claim tells of it.
    is_rate_limited: bool,
    ended_this_round: usize,
    ended_last_round: usize,
}

impl DestinationState {
    pub(super) fn new(tenant: Tenant, limits: Limits, since: Since, now: Instant) -> Self {
        Self {
            tenant,
            limits,
            backlog: Backlog::new(since, now),
            runs: Runs::default(),
            events: 0,
            slotless: 0,
            gives_up_slots: false,
            bytes: 0,
            asked: 0,
            busy_slots: 0,
            idle_slots: 0,
            is_in_rotation: false,
            last_active: now,
            is_rate_limited: limits.rate_at_claim().is_some(),
            ended_this_round: 0,
            ended_last_round: 0,
        }
    }

    pub(super) fn holds_events(&self) -> bool {
        self.events + self.asked > 0
    }

    pub(super) fn slots(&self) -> usize {
        self.busy_slots + self.idle_slots
    }

    /// Returns how many of its requests can be in flight at once.
    pub(super) fn sendable(&self) -> usize {
        self.events.saturating_sub(self.runs.followers().max(self.slotless))
    }

    /// Returns how many slots it can use: those for its events, and those that a claim would fill.
    pub(super) fn wanted_slots(&self, outlook: Outlook, batch: usize, now: Instant) -> usize {
        // Tokens that were taken while a transform is stuck would be spent in one burst.
        let has_room =
            self.slotless == 0 || (!self.is_rate_limited && self.room_ahead(outlook, batch) > 0);
        let is_claiming = self.asked > 0 || (has_room && self.is_claim_due(now));
        let for_claim = if !is_claiming {
            0
        } else if self.claims_ahead(outlook) {
            1
        } else {
            outlook.share.max(1)
        };
        self.within_limit(self.sendable().max(for_claim))
    }

    /// Returns how many events are worth claiming for it now.
    pub(super) fn credits(&self, outlook: Outlook, batch: usize, now: Instant) -> usize {
        if self.slots() == 0 || !self.is_claim_due(now) {
            return 0;
        }
        if self.claims_ahead(outlook) {
            self.room_ahead(outlook, batch)
        } else if self.asked > 0 {
            0
        } else {
            self.idle_slots * self.per_turn(outlook)
        }
    }

    /// Returns how many more events it may hold, if that is enough to be worth a claim.
    fn room_ahead(&self, outlook: Outlook, batch: usize) -> usize {
        let most_held = self.most_held(outlook, batch);
        let free = most_held.saturating_sub(self.events + self.asked);
        if free >= batch.min(most_held / 2).max(1) { free } else { 0 }
    }

    /// Returns how many events it may hold. With events claimed ahead, that is enough to keep its
    /// share of the slots busy, or as many as it has sent in about the last half second.
    pub(super) fn most_held(&self, outlook: Outlook, batch: usize) -> usize {
        if !self.claims_ahead(outlook) {
            return self.slots().max(1) * self.per_turn(outlook);
        }
        let mut requests = 2 * self.within_limit(outlook.share);
        if let Some(RateLimit::AtRequest(rate)) = self.limits.rate_limit {
            requests = requests.min(self.busy_slots + 2 + (rate / 4.0) as usize);
        }
        let lately = self.ended_this_round + self.ended_last_round;
        (requests * self.limits.batch_size).max(lately.min(3 * batch))
    }

    /// Returns how many events to leave it, if it holds far more than it can send soon.
    pub(super) fn events_to_keep(
        &self,
        outlook: Outlook,
        batch: usize,
        idle_for: Duration,
    ) -> Option<usize> {
        if self.slots() == 0 && !self.gives_up_slots && idle_for >= LONGEST_WITHOUT_SLOT {
            return Some(0);
        }
        let keep = self.most_held(outlook, batch);
        let for_slots = self.events.saturating_sub(self.slotless) * self.limits.batch_size;
        (for_slots.min(self.events) > 2 * keep).then_some(keep)
    }

    /// Returns how many followers a claim may take. A batch is filled with them from the start.
    pub(super) fn room_for_followers(&self, outlook: Outlook, batch: usize) -> usize {
        self.runs.room_for_followers(self.most_held(outlook, batch), self.limits.batch_size - 1)
    }

    /// Whether followers use up the credits of other keys, as when a run has stalled.
    pub(super) fn has_too_many_followers(&self, outlook: Outlook, batch: usize) -> bool {
        let followers = self.runs.followers();
        let heads = self.events.saturating_sub(followers);
        // A claim waits until half of the credits are free. While a slot has no head to send, the
        // heads therefore count towards the other half, or no further key would ever be claimed.
        let held = if heads < outlook.share { self.events } else { followers };
        self.claims_ahead(outlook)
            && followers >= self.limits.batch_size
            && held > self.most_held(outlook, batch) / 2
    }

    /// Notes events that a claim may take. A key that it still holds is freed by a later outcome.
    pub(super) fn free(&mut self, mut freed: Freed) {
        if let Some(keys) = &mut freed.keys {
            keys.retain(|&key| !self.runs.holds(key));
        }
        self.backlog.free(freed);
    }

    pub(super) fn claimed(&mut self, reply: &ClaimReply, now: Instant) {
        self.events += reply.events.len();
        for event in &reply.events {
            self.runs.claimed(&event.receipt);
        }
        self.is_rate_limited = reply.progress.rate_limit.is_some();
        if !reply.events.is_empty() {
            self.last_active = now;
        }
    }

    /// Takes back the events and the slots that the Dispatcher has finished with.
    pub(super) fn settled(&mut self, settled: &Settled, now: Instant) {
        let Settled { outcomes, slots, slotless, .. } = settled;
        self.slotless = *slotless;
        self.gives_up_slots |= *slotless > 0;
        self.events -= outcomes.len();
        self.busy_slots -= slots;
        self.last_active = now;
        for outcome in outcomes {
            self.runs.settled(outcome);
            self.ended_this_round += usize::from(outcome.verdict != Verdict::HandedBack);
        }
        for attempt in outcomes.iter().filter_map(|outcome| outcome.attempt.as_ref()) {
            if let Some(until) = attempt.holds_back_until() {
                self.backlog.delay_until(until);
            }
        }
    }

    pub(super) fn start_round(&mut self) {
        self.ended_last_round = std::mem::take(&mut self.ended_this_round);
    }

    fn is_claim_due(&self, now: Instant) -> bool {
        self.bytes < BYTES_PER_DESTINATION
            && self.backlog.next_claim_at().is_some_and(|at| at <= now)
    }

    fn claims_ahead(&self, outlook: Outlook) -> bool {
        outlook.share > 0 && outlook.pace != Pace::Silent && !self.is_rate_limited
    }

    /// Returns how many events one slot can start on in its turn.
    pub(super) fn per_turn(&self, outlook: Outlook) -> usize {
        let requests = match outlook.reply_time {
            Some(time) => (TURN.div_duration_f64(time) as usize).max(1),
            None if self.is_rate_limited => 1,
            None => SMALL_CLAIM,
        };
        requests
            .saturating_mul(self.limits.batch_size)
            .min(MOST_PER_TURN)
            .max(self.limits.batch_size)
    }

    fn within_limit(&self, slots: usize) -> usize {
        self.limits.concurrency.map_or(slots, |limit| limit.min(slots))
    }
}
