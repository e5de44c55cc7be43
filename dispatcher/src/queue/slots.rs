//! Each slot that a Dispatcher holds is a task, which makes one request after another.

use std::rc::Rc;
use std::time::Instant;

use graphpg_events_outbox::messages::TURN;
use graphpg_events_outbox::{Attempt, ClaimedEvent, Outcome, Verdict};

use super::batches::Batch;
use super::rate_gate::RateGate;
use super::state::Queue;
use super::waiting::Request;
use crate::turnstile::Pass;

impl Queue {
    /// Starts a task for each of `count` slots that the Dispatcher has just been given.
    pub(crate) fn use_slots(self: &Rc<Self>, count: usize) {
        for _ in 0..count {
            actix_rt::spawn(self.clone().use_slot());
        }
    }

    /// Makes requests until none is ready or the slot's turn is over.
    async fn use_slot(self: Rc<Self>) {
        // A slot that waits for a rate limit must not hold a pass meanwhile, so it passes for each request.
        let _pass = if self.rate_gate.is_none() { self.pass_turnstile().await } else { None };
        let turn_ends = Instant::now() + TURN;
        loop {
            let now = Instant::now();
            if now >= turn_ends {
                self.reporter.add_free_slot();
                self.reporter.flush();
                return;
            }
            let (request, _pass) = match &self.rate_gate {
                Some(gate) => Box::pin(self.take_through(gate)).await,
                None => (self.waiting.borrow_mut().take_next(now), None),
            };
            match request {
                Some(Request::One(event)) => self.deliver(event).await,
                // The box keeps the tasks of other destinations small.
                Some(Request::Batch(batch)) => Box::pin(self.deliver_batch(batch)).await,
                None => break,
            }
            self.report_demand();
        }
        self.report_demand();
        if self.preparing.get() > 0 {
            self.early_slots.update(|count| count + 1);
            return;
        }
        self.reporter.add_free_slot();
        if self.in_flight.get() == 0 {
            self.reporter.flush();
        }
    }

    /// Takes the next request, if the rate limit has a token for it.
    async fn take_through(&self, gate: &RateGate) -> (Option<Request>, Option<Pass>) {
        let is_wanted = || self.waiting.borrow().ready_requests(Instant::now()) > 0;
        if !gate.pass(is_wanted).await {
            return (None, None);
        }
        let pass = self.pass_turnstile().await;
        (self.waiting.borrow_mut().take_next(Instant::now()), pass)
    }

    async fn pass_turnstile(&self) -> Option<Pass> {
        let (turnstile, database) = self.turnstile.as_ref()?;
        Some(Box::pin(turnstile.pass(*database)).await)
    }

    fn may_start(&self, event: &ClaimedEvent, now: Instant) -> bool {
        event.may_start(now) && now >= self.held_back_until.get()
    }

    async fn deliver(self: &Rc<Self>, event: ClaimedEvent) {
        let outcome = if self.may_start(&event, Instant::now()) {
            let route = self.route.borrow().clone();
            self.in_flight_during(1, self.pipeline.deliver(event, route)).await
        } else {
            Outcome::handed_back(event.receipt)
        };
        let held_back_until = outcome.attempt.as_ref().and_then(Attempt::holds_back_until);
        let rest_of_run = self.waiting.borrow_mut().ended(&outcome);
        self.reporter.add_outcome(outcome);
        if let Some(events) = rest_of_run {
            self.hand_back(events);
        }
        self.hold_back(held_back_until);
    }

    async fn deliver_batch(self: &Rc<Self>, Batch { members, rest_of_run }: Batch) {
        let now = Instant::now();
        if !members.iter().all(|member| self.may_start(member, now)) {
            self.hand_back(members.into_iter().chain(rest_of_run));
            return;
        }
        let recalls_before = self.recalls.get();
        let route = self.route.borrow().clone();
        let held = members.len() + rest_of_run.len();
        let outcomes =
            self.in_flight_during(held, self.pipeline.deliver_batch(members, route)).await;

        let is_delivered = outcomes.iter().all(|outcome| outcome.verdict == Verdict::Delivered);
        let held_back_until =
            outcomes.iter().find_map(|outcome| outcome.attempt.as_ref()?.holds_back_until());
        for outcome in outcomes {
            self.reporter.add_outcome(outcome);
        }
        if is_delivered && self.recalls.get() == recalls_before {
            self.waiting.borrow_mut().put_first(rest_of_run, Instant::now());
        } else {
            self.hand_back(rest_of_run);
        }
        self.hold_back(held_back_until);
    }

    async fn in_flight_during<T>(
        self: &Rc<Self>,
        events: usize,
        request: impl Future<Output = T>,
    ) -> T {
        self.in_flight.update(|count| count + events);
        self.requests.update(|count| count + 1);
        self.report_demand();
        let result = request.await;
        self.in_flight.update(|count| count - events);
        self.requests.update(|count| count - 1);
        result
    }

    fn hold_back(self: &Rc<Self>, until: Option<Instant>) {
        if let Some(until) = until {
            self.held_back_until.update(|earlier| earlier.max(until));
            self.recall(0);
        }
    }
}
