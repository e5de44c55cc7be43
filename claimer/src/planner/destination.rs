//! A lane keeps this state for each destination: its credits, and its place in its backlog.

use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, Outcome};

use crate::settings::Limits;
use crate::store::{ClaimReply, ClaimRequest, Cursor, EventPosition};

const BYTES_PER_DESTINATION: usize = 16 << 20;
/// A claim that was slower than this and found nothing is not repeated at once.
const SLOW_CLAIM: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct DestinationState {
    limits: Limits,
    /// How many events its Dispatcher has, plus those that a running claim has asked for.
    pub held: usize,
    pub held_bytes: usize,
    /// Whether its latest attempt timed out.
    pub is_hanging: bool,
    pub is_in_rotation: bool,
    pub last_active: Instant,
    attempts_this_round: usize,
    attempts_last_round: usize,
    has_work: bool,
    /// Whether work was announced after the latest claim began.
    is_announced: bool,
    cursor: Cursor,
    /// A claim that starts from the cursor skips the dead entries at the head of the index, but it
    /// also skips events that committed late. So after each announcement, one claim must rescan
    /// from the head.
    needs_rescan: bool,
    /// Rescans are spaced so that they take a tenth of the time at most.
    next_rescan: Instant,
    /// Nothing is claimed for the destination before this time.
    delayed_until: Instant,
}

impl DestinationState {
    pub(super) fn new(limits: Limits, now: Instant) -> Self {
        Self {
            limits,
            held: 0,
            held_bytes: 0,
            is_hanging: false,
            is_in_rotation: false,
            last_active: now,
            attempts_this_round: 0,
            attempts_last_round: 0,
            has_work: false,
            is_announced: false,
            cursor: Cursor::default(),
            needs_rescan: false,
            next_rescan: now,
            delayed_until: now,
        }
    }

    /// Notes that the destination may have due events.
    pub(super) fn announce(&mut self) {
        self.has_work = true;
        self.is_announced = true;
        self.needs_rescan = true;
    }

    /// Returns when it next wants a claim, if it has the credits then.
    pub(super) fn next_claim_at(&self) -> Option<Instant> {
        if self.has_work {
            Some(self.delayed_until)
        } else if self.needs_rescan {
            Some(self.delayed_until.max(self.next_rescan))
        } else {
            None
        }
    }

    /// Returns how many events it may hold: enough to keep its `share` of the slots busy, or as
    /// many as it has sent in about the last half second.
    pub(super) fn most_held(&self, share: usize, batch: usize) -> usize {
        let slots = self.limits.concurrency.map_or(share, |limit| limit.min(share));
        let lately = self.attempts_this_round + self.attempts_last_round;
        if self.is_hanging { slots } else { (2 * slots).max(lately.min(3 * batch)) }
    }

    /// Returns its credits, or zero if they are not worth a claim. A small claim costs nearly as
    /// much as a large one.
    pub(super) fn credits(&self, share: usize, batch: usize) -> usize {
        let most_held = self.most_held(share, batch);
        let free = most_held.saturating_sub(self.held);
        if free >= batch.min(most_held / 2) && self.held_bytes < BYTES_PER_DESTINATION {
            free
        } else {
            0
        }
    }

    /// Spends credits on a request for `events` events.
    pub(super) fn request(
        &mut self,
        destination: Destination,
        events: usize,
        now: Instant,
    ) -> ClaimRequest {
        if self.needs_rescan && now >= self.next_rescan {
            self.cursor.event = None;
            // A walk through the keys goes on to its end before it starts again.
            self.needs_rescan = self.cursor.key.is_some();
        }
        self.is_announced = false;
        self.held += events;
        ClaimRequest {
            destination,
            events,
            bytes: BYTES_PER_DESTINATION - self.held_bytes,
            rate_limit: self.limits.rate_limit,
            after: self.cursor,
        }
    }

    /// Takes the reply to a request. If there is none, the destination will ask again.
    pub(super) fn claimed(
        &mut self,
        request: &ClaimRequest,
        reply: Option<&ClaimReply>,
        took: Duration,
        now: Instant,
    ) {
        self.held -= request.events;
        let Some(ClaimReply { events, progress }) = reply else {
            self.announce();
            return;
        };
        self.held += events.len();
        self.held_bytes += events.iter().map(|event| event.receipt.size).sum::<usize>();
        self.has_work = progress.more || self.is_announced;

        let last = events.iter().rfind(|event| !event.receipt.is_ordered);
        self.cursor.event = self.cursor.event.max(last.map(EventPosition::of));
        self.cursor.key = progress.reached_key;
        if request.after.event.is_none() {
            self.next_rescan = now + took * 10;
        }
        if !events.is_empty() {
            self.last_active = now;
        }
        let found_nothing = events.is_empty() && progress.abandoned == 0;
        if let Some(wait) = progress.wait {
            self.delay_until(now + Duration::from_secs_f64(wait.clamp(0.001, 1.0)));
        } else if found_nothing && (progress.more || took > SLOW_CLAIM) {
            self.delay_until(now + took * 4);
        }
    }

    pub(super) fn delay_until(&mut self, until: Instant) {
        self.delayed_until = until;
    }

    /// Gives back the credits of events that the Dispatcher has finished with.
    pub(super) fn settled(&mut self, outcomes: &[Outcome], now: Instant) {
        self.held -= outcomes.len();
        self.last_active = now;
        for outcome in outcomes {
            self.held_bytes -= outcome.receipt.size;
            if let Some(attempt) = &outcome.attempt {
                self.attempts_this_round += 1;
                self.is_hanging = attempt.timed_out;
            }
        }
    }

    pub(super) fn start_round(&mut self) {
        self.attempts_last_round = std::mem::take(&mut self.attempts_this_round);
    }
}
