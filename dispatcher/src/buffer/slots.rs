//! A Dispatcher asks for a slot whenever a request is ready to start. Each slot that it holds is a task,
//! which makes one request after another.

use std::rc::Rc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{ClaimedEvent, Outcome, TURN, Verdict};
use tokio::sync::oneshot;

use super::batches::Batch;
use super::state::Buffer;
use super::waiting::Request;

/// Events that would wait longer than this for a rate limit wait in the database.
const MAX_WAIT_FOR_TOKEN: Duration = Duration::from_millis(250);

impl Buffer {
    /// Asks for one more slot, now or when a request will be ready. This must follow every change that
    /// can make one ready.
    pub(super) fn request_slot(self: &Rc<Self>) {
        if self.awaited_slots.get() > 0 {
            return;
        }
        let now = Instant::now();
        let Some(ready_at) = self.waiting.borrow().ready_at(now) else { return };
        let at = ready_at.max(self.rate_gate.closed_until.get());
        if at > now {
            self.request_slot_at(at);
        } else {
            let (this, granted) = (self.clone(), self.await_slot(self.share.request_slot()));
            actix_rt::spawn(async move {
                granted.await;
                // The box keeps the tasks that only wait small.
                Box::pin(this.use_slot()).await;
            });
        }
    }

    fn request_slot_at(self: &Rc<Self>, at: Instant) {
        if self.alarm.get().is_some_and(|earlier| earlier <= at) {
            return;
        }
        self.alarm.set(Some(at));
        let buffer = Rc::downgrade(self);
        actix_rt::spawn(async move {
            actix_rt::time::sleep_until(at.into()).await;
            if let Some(buffer) = buffer.upgrade()
                && buffer.alarm.get() == Some(at)
            {
                buffer.alarm.set(None);
                buffer.request_slot();
            }
        });
    }

    fn await_slot(
        self: &Rc<Self>,
        granted: oneshot::Receiver<()>,
    ) -> impl Future<Output = ()> + use<> {
        self.awaited_slots.update(|count| count + 1);
        let this = self.clone();
        async move {
            // The share outlives this wait, so its sender is never dropped unused.
            granted.await.ok();
            this.awaited_slots.update(|count| count - 1);
        }
    }

    /// Makes requests until none is ready.
    async fn use_slot(self: Rc<Self>) {
        let mut turn_ends = Instant::now() + TURN;
        while self.ready_requests() > 0 {
            if Instant::now() >= turn_ends {
                self.await_slot(self.share.exchange_slot()).await;
                turn_ends = Instant::now() + TURN;
            }
            if !self.passes_rate_limit().await {
                break;
            }
            let Some(request) = self.waiting.borrow_mut().take_next(Instant::now()) else { break };
            self.request_slot();
            match request {
                Request::Singles(events) => self.deliver(events).await,
                // The box keeps the tasks of other destinations small.
                Request::Batch(batch) => Box::pin(self.deliver_batch(batch)).await,
            }
        }
        self.share.return_slot();
        self.request_slot();
        if self.in_flight.get() == 0 {
            self.reporter.flush();
        }
    }

    fn ready_requests(&self) -> usize {
        self.waiting.borrow().ready_requests(Instant::now())
    }

    async fn passes_rate_limit(self: &Rc<Self>) -> bool {
        let Some(rate) = self.rate_gate.rate.get() else { return true };
        let passes = Box::pin(self.rate_gate.pass(rate, || self.ready_requests())).await;
        let opens_at = self.rate_gate.closed_until.get();
        if !passes && opens_at > Instant::now() + MAX_WAIT_FOR_TOKEN {
            self.hold_back(opens_at);
        }
        passes
    }

    /// Once the lease has ended, another instance may have the event.
    fn may_start(&self, event: &ClaimedEvent) -> bool {
        (self.share.held_back_until()..event.receipt.lease.until()).contains(&Instant::now())
    }

    async fn deliver(self: &Rc<Self>, events: Vec<ClaimedEvent>) {
        let outcomes = if events.iter().all(|event| self.may_start(event)) {
            let route = self.route.borrow().clone();
            self.in_flight_during(events.len(), self.pipeline.deliver(&self.sender, events, route))
                .await
        } else {
            events.into_iter().map(|event| Outcome::handed_back(event.receipt)).collect()
        };
        let ended = outcomes.iter().filter_map(|outcome| self.waiting.borrow_mut().ended(outcome));
        let followers = Vec::from_iter(ended.flatten());
        self.settle(outcomes);
        if !followers.is_empty() {
            self.hand_back(followers);
        }
    }

    async fn deliver_batch(self: &Rc<Self>, Batch { members, rest_of_run }: Batch) {
        if !members.iter().all(|member| self.may_start(member)) {
            self.hand_back(members.into_iter().chain(rest_of_run));
            return;
        }
        let recalls_before = self.recalls.get();
        let route = self.route.borrow().clone();
        let held = members.len() + rest_of_run.len();
        let outcomes =
            self.in_flight_during(held, self.pipeline.deliver(&self.sender, members, route)).await;

        let is_delivered = outcomes.iter().all(|outcome| outcome.verdict == Verdict::Delivered);
        self.settle(outcomes);
        if is_delivered && self.recalls.get() == recalls_before {
            self.waiting.borrow_mut().put_first(rest_of_run, Instant::now());
        } else {
            self.hand_back(rest_of_run);
        }
    }

    async fn in_flight_during<T>(&self, events: usize, request: impl Future<Output = T>) -> T {
        self.in_flight.update(|count| count + events);
        let result = request.await;
        self.in_flight.update(|count| count - events);
        result
    }

    /// Reports the outcomes of one request.
    fn settle(self: &Rc<Self>, outcomes: Vec<Outcome>) {
        let mut held_back_until = None;
        if let Some(attempt) = outcomes.iter().find_map(|outcome| outcome.attempt.as_ref()) {
            self.share.observe(attempt);
            held_back_until = attempt.holds_back_until();
        }
        // The Claimer must know of this by the time that it gets the outcomes.
        if let Some(until) = held_back_until {
            self.share.hold_back(until);
        }
        for outcome in outcomes {
            self.reporter.add_outcome(outcome);
        }
        if held_back_until.is_some() {
            self.recall(0);
        }
    }

    fn hold_back(self: &Rc<Self>, until: Instant) {
        self.share.hold_back(until);
        self.recall(0);
    }
}
