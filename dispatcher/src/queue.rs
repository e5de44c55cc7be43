//! The queue holds one Dispatcher's events from their arrival to their outcome.
//!
//! A batch of events is first prepared, which fetches what it takes to shape them. Its events then
//! wait in order for slots. Each slot that the Dispatcher holds is a task, which delivers one event
//! after another. The tasks share the queue directly, so that an event costs no actor message.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use graphpg_events_outbox::{Attempt, ClaimedEvent, Outage, Outcome};

use crate::delivery::Pipeline;
use crate::fairness::{Pace, QUICK};
use crate::reporter::Reporter;
use crate::route::{Route, RouteError};
use crate::slots::Membership;

const PREPARE_TASK: &str = "read a table's columns";

/// How many events a Dispatcher holds at each stage.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DispatcherState {
    pub preparing: usize,
    /// These wait for a slot.
    pub waiting: usize,
    pub in_flight: usize,
    /// These have an outcome that the Claimer has not been sent yet.
    pub unreported: usize,
}

pub(crate) struct Queue {
    pipeline: Pipeline,
    slots: Membership,
    reporter: Rc<Reporter>,
    /// An endpoint whose settings are invalid has an error here, and each of its attempts fails with it.
    route: RefCell<Result<Arc<Route>, RouteError>>,
    /// A batch holds this lock while it is prepared, so that batches join `waiting` in order.
    prepare_outage: tokio::sync::Mutex<Outage>,
    /// How many recalls there have been. A batch is handed back if one comes while it is prepared.
    recalls: Cell<u64>,
    preparing: Cell<usize>,
    waiting: RefCell<VecDeque<ClaimedEvent>>,
    in_flight: Cell<usize>,
}

impl Queue {
    /// An endpoint has no route until its first batch brings one.
    pub(crate) fn new(
        pipeline: Pipeline,
        route: Option<Arc<Route>>,
        slots: Membership,
        reporter: Reporter,
    ) -> Self {
        Self {
            pipeline,
            slots,
            reporter: Rc::new(reporter),
            route: RefCell::new(route.ok_or_else(|| RouteError::Url("it is not known".into()))),
            prepare_outage: Default::default(),
            recalls: Cell::new(0),
            preparing: Cell::new(0),
            waiting: RefCell::default(),
            in_flight: Cell::new(0),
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

    /// Hands back the latest of the waiting events, until no more than `keep` wait or are in flight.
    pub(crate) fn recall(self: &Rc<Self>, keep: usize) {
        self.recalls.update(|count| count + 1);
        let kept = keep.saturating_sub(self.in_flight.get()).min(self.waiting.borrow().len());
        let recalled = self.waiting.borrow_mut().split_off(kept);
        self.use_slots(self.slots.withdraw(recalled.len()));
        self.hand_back(recalled);
    }

    /// Hands back every event that is not in flight, and asks for no more slots.
    pub(crate) fn close(&self) {
        self.recalls.update(|count| count + 1);
        self.slots.withdraw(usize::MAX);
        self.hand_back(self.waiting.take());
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
            self.waiting.borrow_mut().extend(events);
            self.use_slots(self.slots.want(count));
        } else {
            self.hand_back(events);
        }
    }

    /// Delivers an event and releases the slot, and goes on for as long as it is given a slot back.
    async fn use_slot(self: Rc<Self>) {
        loop {
            let next = self.waiting.borrow_mut().pop_front();
            let pace = match next {
                Some(event) => self.deliver(event).await,
                None => None,
            };
            let granted = self.slots.release(pace);
            if granted == 0 {
                return;
            }
            self.use_slots(granted - 1);
        }
    }

    /// Returns how quickly the attempt ended, if one was made.
    async fn deliver(&self, event: ClaimedEvent) -> Option<Pace> {
        // After a pause of the process or the database, another instance may have the event by now.
        if event.receipt.lease.until() <= Instant::now() {
            self.report(Outcome::handed_back(event.receipt));
            return None;
        }
        let route = self.route.borrow().clone();
        self.in_flight.update(|count| count + 1);
        let outcome = self.pipeline.deliver(event, route).await;
        self.in_flight.update(|count| count - 1);
        let pace = outcome.attempt.as_ref().map(pace_of);
        self.report(outcome);
        pace
    }

    fn report(&self, outcome: Outcome) {
        let is_last = self.in_flight.get() == 0 && self.waiting.borrow().is_empty();
        if is_last {
            self.reporter.report_now([outcome]);
        } else {
            self.reporter.report_soon(outcome);
        }
    }

    fn hand_back(&self, events: impl IntoIterator<Item = ClaimedEvent>) {
        self.reporter
            .report_now(events.into_iter().map(|event| Outcome::handed_back(event.receipt)));
    }
}

fn pace_of(attempt: &Attempt) -> Pace {
    if attempt.timed_out {
        Pace::Hanging
    } else if attempt.duration < QUICK {
        Pace::Quick
    } else {
        Pace::Slow
    }
}
