//! [`Queues`] keeps the state of every queue that has work, and brings each to its next claim.
//!
//! A queue whose backlog is due waits for a permit. Once it also has room, it gets in line for a claim. It holds one
//! permit for the events that it has and one for its next claim, for which it competes anew each time.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::Queue;
use graphpg_events_settings::ClaimerSettings;
use graphpg_events_store::Tenant;

use super::backlog::Backlog;
use super::prefetch::Prefetch;
use super::queue::{QueueState, Stage};
use crate::sharing::{Budgets, Slots};

const PERMITS_PER_SLOT: usize = 4;
const MIN_PERMITS: usize = 64;
pub(super) const FORGET_AFTER: Duration = Duration::from_millis(300);

/// The queues that share one set of permits: those of the file's destinations, those of `send()`, or those of one
/// trigger with `send`. So a transform that is stuck keeps no other trigger's events from being claimed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Configured,
    Endpoints(Option<Arc<str>>),
}

impl Lane {
    fn of(queue: &Queue) -> Self {
        if queue.destination.is_endpoint() {
            Self::Endpoints(queue.send_trigger.clone())
        } else {
            Self::Configured
        }
    }
}

pub(super) struct Queues {
    settings: Rc<ClaimerSettings>,
    budgets: Budgets,
    pub states: HashMap<Queue, QueueState>,
    pub permits: HashMap<Lane, Slots>,
    /// The queues that hold a permit.
    pub admitted: HashSet<Queue>,
    /// The lines for a claim, of the file's destinations and of endpoints.
    pub lines: [VecDeque<Queue>; 2],
    timers: BTreeSet<(Instant, Queue)>,
}

impl Queues {
    pub(super) fn new(settings: Rc<ClaimerSettings>, budgets: Budgets) -> Self {
        let lane = |slots: usize| Slots::new((PERMITS_PER_SLOT * slots).max(MIN_PERMITS), None);
        // The file has few destinations, so each can always have its permits.
        let mut permits =
            HashMap::from([(Lane::Configured, lane(2 * settings.destinations.len()))]);
        if let Some(webhooks) = &settings.webhooks {
            for trigger in
                webhooks.send_triggers.iter().map(|name| Some(name.as_str().into())).chain([None])
            {
                permits.insert(Lane::Endpoints(trigger), lane(webhooks.slots));
            }
        }
        let (states, admitted, lines, timers) = Default::default();
        Self { settings, budgets, states, permits, admitted, lines, timers }
    }

    /// Makes sure that a queue has a state, and returns whether this instance delivers its events.
    pub(super) fn add(&mut self, queue: &Queue, tenant: &Tenant, now: Instant) -> bool {
        let Some(permits) = self.permits.get_mut(&Lane::of(queue)) else { return false };
        let Some(limits) = self.settings.limits(&queue.destination) else { return false };
        if !self.states.contains_key(queue) {
            permits.join(&queue.destination, tenant.clone());
            let state = QueueState {
                limits,
                share: self.budgets.join(&queue.destination, tenant, limits.concurrency),
                backlog: Backlog::new(self.settings.due_by.is_none(), now),
                prefetch: Prefetch::default(),
                limit: 0,
                stage: Stage::Outside,
                timer: None,
                last_active: now,
            };
            self.states.insert(queue.clone(), state);
        }
        true
    }

    /// Changes a queue's state, and then does what follows from that. It returns nothing if the queue has none.
    pub(super) fn update<T>(
        &mut self,
        queue: &Queue,
        now: Instant,
        change: impl FnOnce(&mut QueueState, &mut Slots) -> T,
    ) -> Option<T> {
        let (state, permits) =
            (self.states.get_mut(queue)?, self.permits.get_mut(&Lane::of(queue))?);
        let result = change(state, permits);
        let due_at = state.backlog.due_at();
        let is_due = due_at.is_some_and(|at| at <= now);
        if state.stage == Stage::Admitted && !is_due {
            state.stage = Stage::Outside;
        }

        let has_permit = state.stage >= Stage::Admitted;
        let for_events = usize::from(state.prefetch.events > 0);
        let held = for_events + usize::from(has_permit);
        permits.set(&queue.destination, held, for_events + usize::from(has_permit || is_due), now);
        if held == 0 {
            self.admitted.remove(queue);
        } else if !self.admitted.contains(queue) {
            self.admitted.insert(queue.clone());
        }

        let ClaimerSettings { batch, .. } = *self.settings;
        let (outlook, slots) =
            (permits.outlook(&queue.destination)?, self.settings.slots_for(&queue.destination));
        let in_flight = if state.limits.rate_limit.is_some() { state.share.slots() } else { 0 };
        state.limit = state.prefetch.limit(state.limits, outlook, slots, in_flight, batch);
        if state.stage == Stage::Admitted && state.room(batch).heads > 0 {
            state.stage = Stage::InLine;
            self.lines[usize::from(queue.destination.is_endpoint())].push_back(queue.clone());
        }

        let timer = due_at.filter(|_| !is_due);
        if timer != state.timer {
            if let Some(at) = std::mem::replace(&mut state.timer, timer) {
                self.timers.remove(&(at, queue.clone()));
            }
            self.timers.extend(timer.map(|at| (at, queue.clone())));
        }
        Some(result)
    }

    /// Goes on with the queues that have fallen due, and gives out the free permits.
    pub(super) fn advance(&mut self, now: Instant) {
        while self.next_timer().is_some_and(|at| at <= now)
            && let Some((_, queue)) = self.timers.pop_first()
        {
            self.update(&queue, now, |_, _| ());
        }
        while let Some(queue) = self.grant_permit(now) {
            self.update(&queue, now, |state, _| state.stage = Stage::Admitted);
        }
    }

    fn grant_permit(&mut self, now: Instant) -> Option<Queue> {
        self.permits.iter_mut().find_map(|(lane, permits)| {
            let destination = permits.grant(now)?;
            let send_trigger =
                if let Lane::Endpoints(trigger) = lane { trigger.clone() } else { None };
            Some(Queue { destination, send_trigger })
        })
    }

    pub(super) fn next_timer(&self) -> Option<Instant> {
        self.timers.first().map(|(at, _)| *at)
    }

    /// Starts a new round for each queue, and forgets those that have nothing left.
    pub(super) fn round(&mut self, now: Instant) {
        self.budgets.round(now);
        self.permits.values_mut().for_each(|permits| permits.forget_long_idle(now));
        self.states.retain(|queue, state| {
            state.prefetch.start_round();
            if state.stage != Stage::Claiming {
                state.backlog.forget_keys();
            }
            let has_work = state.backlog.due_at().is_some() || state.backlog.has_skipped();
            let is_kept =
                has_work || self.admitted.contains(queue) || now < state.last_active + FORGET_AFTER;
            if !is_kept && let Some(permits) = self.permits.get_mut(&Lane::of(queue)) {
                permits.leave(&queue.destination, now);
            }
            is_kept
        });
    }

    pub(super) fn is_idle(&self) -> bool {
        self.admitted.is_empty()
            && self.timers.is_empty()
            && !self.permits.values().any(Slots::has_waiting)
    }
}
