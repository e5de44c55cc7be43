//! The [`Planner`] puts each claim together, and takes in what claims, surveys and outcomes say.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::messages::Settled;
use graphpg_events_outbox::{Destination, EVERYTHING, EndpointId, Queue, Share};
use graphpg_events_settings::{ClaimerSettings, Limits};
use graphpg_events_store::{Next, QueueReply, Request, Work};

use super::prefetch::SMALL_CLAIM;
use super::queue::Stage;
use super::queues::{FORGET_AFTER, Lane, Queues};
use crate::recorder::Released;
use crate::sharing::Budgets;

/// A claim takes a lock for each queue, and the server has room for only so many.
const MAX_QUEUES_PER_CLAIM: usize = 48;

pub(crate) struct Planner {
    settings: Rc<ClaimerSettings>,
    queues: Queues,
    /// The two lines take turns at going first.
    first_line: usize,
}

impl Planner {
    pub(crate) fn new(settings: Rc<ClaimerSettings>, budgets: Budgets) -> Self {
        Self { queues: Queues::new(settings.clone(), budgets), settings, first_line: 0 }
    }

    /// Notes what a survey has found. Returns whether this instance delivers that queue.
    pub(crate) fn surveyed(&mut self, Work { queue, tenant, first }: &Work, now: Instant) -> bool {
        let is_known = self.queues.add(queue, tenant, now);
        self.queues.update(queue, now, |state, _| state.backlog.surveyed(*first, now));
        is_known
    }

    /// Has claims go through all that waits for an endpoint which is now disabled, since they end those events.
    pub(crate) fn disabled(&mut self, endpoint: &EndpointId, now: Instant) {
        for lane in Vec::from_iter(self.queues.permits.keys().cloned()) {
            let Lane::Endpoints(send_trigger) = lane else { continue };
            let queue =
                Queue { destination: Destination::Endpoint(endpoint.clone()), send_trigger };
            self.queues.add(&queue, &endpoint.0, now);
            self.queues
                .update(&queue, now, |state, _| state.backlog.announce(Next::default(), now));
        }
    }

    /// Returns the requests of the next claim. Each must come back through [`Self::claimed`] or [`Self::failed`].
    pub(crate) fn requests(&mut self, now: Instant) -> Vec<Request> {
        self.queues.advance(now);
        let batch = self.settings.batch;
        let (mut requests, mut room) = (Vec::new(), batch);
        for line in [self.first_line, 1 - self.first_line] {
            for turns_left in (1..=self.queues.lines[line].len()).rev() {
                let has_room =
                    room >= SMALL_CLAIM.min(batch) && requests.len() < MAX_QUEUES_PER_CLAIM;
                let Some(queue) = self.queues.lines[line].pop_front_if(|_| has_room) else { break };
                let fair_part = (room / turns_left).max(SMALL_CLAIM).min(room);
                let request = self.queues.update(&queue, now, |state, _| {
                    state.start_claim(&queue, fair_part.max(state.limits.batch_size), batch, now)
                });
                if let Some(request) = request.flatten() {
                    room = room.saturating_sub(request.max_events);
                    requests.push(request);
                }
            }
        }
        if !requests.is_empty() {
            self.first_line = 1 - self.first_line;
        }
        requests
    }

    /// Returns how many new events a claim may take from each queue that it finds. That spares
    /// an event a second statement. A queue gets none while older events of it, or other queues, wait for their turn.
    pub(crate) fn rooms(&self, now: Instant) -> BTreeMap<String, usize> {
        let ClaimerSettings { batch, slots, .. } = *self.settings;
        let mut rooms = BTreeMap::from([(EVERYTHING.into(), batch)]);
        let at_first = |limits: Limits, slots: usize| {
            2 * slots.min(limits.concurrency.unwrap_or(slots)) * limits.batch_size
        };
        for (name, limits) in
            self.settings.destinations.iter().filter(|(_, limits)| limits.rate_limit.is_none())
        {
            rooms.insert(name.clone(), at_first(*limits, slots));
        }
        for (lane, permits) in
            self.queues.permits.iter().filter(|(_, permits)| permits.is_half_free())
        {
            let (Lane::Endpoints(trigger), Some(webhooks)) = (lane, &self.settings.webhooks) else {
                continue;
            };
            let room = if permits.has_waiting() {
                0
            } else {
                at_first(webhooks.limits(), webhooks.slots).min(SMALL_CLAIM)
            };
            rooms.insert(format!("{}/", trigger.as_deref().unwrap_or_default()), room);
        }
        for queue in &self.queues.admitted {
            let Some(state) = self.queues.states.get(queue) else { continue };
            let is_free = state.stage == Stage::Outside && state.share.held_back_until() <= now;
            rooms.insert(queue.name(), if is_free { state.room(batch).heads } else { 0 });
        }
        rooms
    }

    /// Takes a claim's reply about one queue. Returns its share, unless this instance does not deliver it.
    pub(crate) fn claimed(
        &mut self,
        request: Option<&Request>,
        reply: &QueueReply,
        took: Duration,
        now: Instant,
    ) -> Option<Arc<dyn Share>> {
        self.queues.add(&reply.queue, &reply.progress.tenant, now);
        self.queues.update(&reply.queue, now, |state, _| {
            state.claimed(request, reply, took, now);
            state.share.clone() as Arc<dyn Share>
        })
    }

    pub(crate) fn failed(&mut self, request: &Request, now: Instant) {
        if request.max_events > 0 {
            self.queues.update(&request.queue, now, |state, _| {
                state.backlog.put_back(request, now);
                state.stage = Stage::Outside;
            });
        }
    }

    /// Takes back a Dispatcher's events. Returns whether other events may wait for their outcomes to be recorded.
    pub(crate) fn settled(&mut self, Settled { queue, outcomes }: &Settled, now: Instant) -> bool {
        let has_skipped = self.queues.update(queue, now, |state, permits| {
            let attempts = outcomes.iter().filter_map(|outcome| outcome.attempt.as_ref());
            permits.observe(&queue.destination, attempts, now);
            state.settled(outcomes, now);
            state.backlog.has_skipped()
                && outcomes.iter().any(|outcome| outcome.receipt.order_key.is_some())
        });
        has_skipped == Some(true)
    }

    /// Notes events that have left their leases. Returns `false` if one is still due in a queue that is forgotten.
    pub(crate) fn released(&mut self, released: &[Released], now: Instant) -> bool {
        let mut is_known = true;
        for events in released.chunk_by(|one, other| one.queue == other.queue) {
            let noted = self.queues.update(&events[0].queue, now, |state, _| {
                events.iter().for_each(|event| state.released(event, now));
            });
            is_known &= noted.is_some() || events.iter().all(|event| event.still_due.is_none());
        }
        is_known
    }

    /// Returns the queues that hold events. With each comes how many to leave it, if it holds far more than it may.
    pub(crate) fn round(&mut self, now: Instant) -> Vec<(Queue, Option<usize>)> {
        self.queues.round(now);
        let mut holders = Vec::new();
        for queue in self.queues.admitted.clone() {
            self.queues.update(&queue, now, |_, _| ());
            if let Some(state) =
                self.queues.states.get(&queue).filter(|state| state.prefetch.events > 0)
            {
                holders.push((
                    queue,
                    (state.prefetch.events > 2 * state.limit).then_some(state.limit),
                ));
            }
        }
        holders
    }

    /// Whether a queue holds events, or has lately.
    pub(crate) fn is_active(&self, queue: &Queue, now: Instant) -> bool {
        let state = self.queues.states.get(queue);
        state.is_some_and(|state| {
            state.prefetch.events > 0 || now < state.last_active + FORGET_AFTER
        })
    }

    pub(crate) fn holds_events(&self) -> bool {
        self.queues.admitted.iter().any(|queue| self.queues.states[queue].prefetch.events > 0)
    }

    pub(crate) fn next_timer(&self) -> Option<Instant> {
        self.queues.next_timer()
    }

    /// Whether every event that is known of has been claimed and settled.
    pub(crate) fn is_idle(&self) -> bool {
        self.queues.is_idle()
    }
}
