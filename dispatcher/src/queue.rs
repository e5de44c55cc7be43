//! The queue holds one Dispatcher's events from their arrival to their outcome.
//!
//! A batch of events is first prepared, which fetches what it takes to shape them. Its events then
//! wait in order for slots. Each slot that the Dispatcher holds is a task, which delivers one event
//! after another. The tasks share the queue directly, so that an event costs no actor message.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use graphpg_events_outbox::messages::TURN;
use graphpg_events_outbox::{Attempt, ClaimedEvent, Outage, Outcome};

use crate::delivery::Pipeline;
use crate::reporter::Reporter;
use crate::route::{Route, RouteError};
use crate::waiting::Waiting;

const PREPARE_TASK: &str = "read a table's columns";

/// How many events a Dispatcher holds at each stage.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DispatcherState {
    pub preparing: usize,
    /// These wait for a slot, or for an earlier event of their key.
    pub waiting: usize,
    pub in_flight: usize,
    /// These have an outcome that the Claimer has not been sent yet.
    pub unreported: usize,
}

pub(crate) struct Queue {
    pipeline: Pipeline,
    reporter: Rc<Reporter>,
    /// An endpoint whose settings are invalid has an error here, and each of its attempts fails with it.
    route: RefCell<Result<Arc<Route>, RouteError>>,
    /// A batch holds this lock while it is prepared, so that batches join `waiting` in order.
    prepare_outage: tokio::sync::Mutex<Outage>,
    /// How many recalls there have been. A batch is handed back if one comes while it is prepared.
    recalls: Cell<u64>,
    preparing: Cell<usize>,
    waiting: RefCell<Waiting>,
    in_flight: Cell<usize>,
    /// Slots that came while their events were still being prepared.
    early_slots: Cell<usize>,
    /// After a 429, no request starts before this time.
    held_back_until: Cell<Instant>,
}

impl Queue {
    /// An endpoint has no route until its first batch brings one.
    pub(crate) fn new(pipeline: Pipeline, route: Option<Arc<Route>>, reporter: Reporter) -> Self {
        Self {
            pipeline,
            reporter: Rc::new(reporter),
            route: RefCell::new(route.ok_or_else(|| RouteError::Url("it is not known".into()))),
            prepare_outage: Default::default(),
            recalls: Cell::new(0),
            preparing: Cell::new(0),
            waiting: RefCell::default(),
            in_flight: Cell::new(0),
            early_slots: Cell::new(0),
            held_back_until: Cell::new(Instant::now()),
        }
    }

    pub(crate) fn state(&self) -> DispatcherState {
        DispatcherState {
            preparing: self.preparing.get(),
            waiting: self.waiting.borrow().len(),
            in_flight: self.in_flight.get(),
            unreported: self.reporter.unreported(),
        }
    }

    pub(crate) fn set_route(&self, route: Result<Arc<Route>, RouteError>) {
        *self.route.borrow_mut() = route;
    }

    pub(crate) fn add(self: &Rc<Self>, events: Vec<ClaimedEvent>) {
        self.preparing.update(|count| count + events.len());
        actix_rt::spawn(self.clone().prepare(events, self.recalls.get()));
    }

    /// Hands back every follower, and then the latest of the other waiting events, until no more than
    /// `keep` wait or are in flight.
    pub(crate) fn recall(&self, keep: usize) {
        self.recalls.update(|count| count + 1);
        let for_slot = keep.saturating_sub(self.in_flight.get());
        let recalled = self.waiting.borrow_mut().recall(for_slot);
        self.hand_back(recalled);
    }

    /// Starts a task for each of `count` slots that the Dispatcher has just been given.
    pub(crate) fn use_slots(self: &Rc<Self>, count: usize) {
        for _ in 0..count {
            actix_rt::spawn(self.clone().use_slot());
        }
    }

    async fn prepare(self: Rc<Self>, events: Vec<ClaimedEvent>, recalls_before: u64) {
        let mut outage = self.prepare_outage.lock().await;
        let prepared = self.pipeline.prepare(&events).await;
        if let Err(error) = &prepared {
            // The Claimer would claim these again at once, so they are held for the backoff.
            actix_rt::time::sleep(outage.failed(PREPARE_TASK, error)).await;
        }
        let count = events.len();
        self.preparing.update(|preparing| preparing - count);
        if prepared.is_ok() && self.recalls.get() == recalls_before {
            outage.ended(PREPARE_TASK);
            self.waiting.borrow_mut().add(events);
        } else {
            self.hand_back(events);
        }
        self.use_slots(self.early_slots.take());
    }

    /// Delivers one event after another, until none is waiting or the slot's turn is over.
    async fn use_slot(self: Rc<Self>) {
        let turn_ends = Instant::now() + TURN;
        loop {
            let now = Instant::now();
            if now >= turn_ends {
                self.reporter.add_free_slot();
                self.reporter.flush();
                return;
            }
            let Some(event) = self.waiting.borrow_mut().take_next() else { break };
            if event.may_start(now) && now >= self.held_back_until.get() {
                self.deliver(event).await;
            } else {
                self.end(Outcome::handed_back(event.receipt));
            }
        }
        if self.preparing.get() > 0 {
            self.early_slots.update(|count| count + 1);
            return;
        }
        self.reporter.add_free_slot();
        if self.in_flight.get() == 0 {
            self.reporter.flush();
        }
    }

    async fn deliver(&self, event: ClaimedEvent) {
        let route = self.route.borrow().clone();
        self.in_flight.update(|count| count + 1);
        let outcome = self.pipeline.deliver(event, route).await;
        self.in_flight.update(|count| count - 1);
        let held_back_until = outcome.attempt.as_ref().and_then(Attempt::holds_back_until);
        self.end(outcome);
        if let Some(until) = held_back_until {
            self.held_back_until.update(|earlier| earlier.max(until));
            self.recall(0);
        }
    }

    /// Reports an outcome, and lets the event's run go on or ends it.
    fn end(&self, outcome: Outcome) {
        let rest_of_run = self.waiting.borrow_mut().ended(&outcome);
        self.reporter.add_outcome(outcome);
        if let Some(events) = rest_of_run {
            self.hand_back(events);
        }
    }

    fn hand_back(&self, events: impl IntoIterator<Item = ClaimedEvent>) {
        for event in events {
            self.reporter.add_outcome(Outcome::handed_back(event.receipt));
        }
        self.reporter.flush();
    }
}
