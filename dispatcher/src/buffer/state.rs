//! This file has what a [`Buffer`] holds.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use graphpg_events_outbox::{ClaimedEvent, Endpoint, Outage, Outcome, Share};
use tokio::sync::{Mutex, Notify};

use super::rate_gate::RateGate;
use super::reporter::Reporter;
use super::waiting::Waiting;
use crate::delivery::{Pipeline, Sender};
use crate::route::{Route, RouteError};

/// How many events a Dispatcher holds at each stage.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DispatcherState {
    pub preparing: usize,
    pub transforming: usize,
    /// These wait for a slot, for their batch, or for an earlier event of their key.
    pub waiting: usize,
    pub in_flight: usize,
    /// These have an outcome that the Claimer has not been sent yet.
    pub unreported: usize,
}

pub(crate) struct Buffer {
    pub(super) pipeline: Pipeline,
    pub(super) sender: Sender,
    pub(super) reporter: Rc<Reporter>,
    /// An endpoint whose settings are invalid has an error here, and each of its attempts fails with it.
    pub(super) route: RefCell<Result<Arc<Route>, RouteError>>,
    pub(crate) rate_gate: RateGate,
    pub(super) share: Arc<dyn Share>,
    /// A claim's events hold this lock while they are prepared, so that claims join `waiting` in order.
    pub(super) prepare_outage: Mutex<Outage>,
    pub(super) transform_outage: RefCell<Outage>,
    pub(super) merge_outage: RefCell<Outage>,
    /// How often every event has been recalled. Those that are not in `waiting` at that moment are
    /// handed back later, when their holder finds that this has changed.
    pub(super) recalls: Cell<u64>,
    pub(super) recalled: Notify,
    pub(super) preparing: Cell<usize>,
    pub(super) transforming: Cell<usize>,
    pub(super) waiting: RefCell<Waiting>,
    /// The events of the requests in flight, with those that must follow them.
    pub(super) in_flight: Cell<usize>,
    /// How many tasks wait for a slot.
    pub(super) awaited_slots: Cell<usize>,
    /// When a slot will next be asked for, because a batch falls due or the rate gate opens.
    pub(super) alarm: Cell<Option<Instant>>,
}

impl Buffer {
    /// An endpoint has no route until its first claim brings one.
    pub(crate) fn new(
        pipeline: Pipeline,
        sender: Sender,
        route: Option<Arc<Route>>,
        waiting: Waiting,
        rate_gate: RateGate,
        share: Arc<dyn Share>,
        reporter: Reporter,
    ) -> Self {
        Self {
            pipeline,
            sender,
            reporter: Rc::new(reporter),
            route: RefCell::new(route.ok_or_else(|| RouteError::Url("it is not known".into()))),
            rate_gate,
            share,
            prepare_outage: Mutex::default(),
            transform_outage: RefCell::default(),
            merge_outage: RefCell::default(),
            recalls: Cell::new(0),
            recalled: Notify::new(),
            preparing: Cell::new(0),
            transforming: Cell::new(0),
            waiting: RefCell::new(waiting),
            in_flight: Cell::new(0),
            awaited_slots: Cell::new(0),
            alarm: Cell::new(None),
        }
    }

    pub(crate) fn state(&self) -> DispatcherState {
        DispatcherState {
            preparing: self.preparing.get(),
            transforming: self.transforming.get(),
            waiting: self.waiting.borrow().len(),
            in_flight: self.in_flight.get(),
            unreported: self.reporter.unreported(),
        }
    }

    pub(crate) fn set_route(&self, route: Result<Arc<Route>, RouteError>) {
        *self.route.borrow_mut() = route;
    }

    /// Some of the events that it holds have their bodies already, so all start over with a new filter or version.
    pub(crate) fn follow(self: &Rc<Self>, endpoint: &Endpoint) {
        if self.pipeline.shaper.follow(endpoint) {
            self.recall(0);
        }
    }

    /// Hands back the latest of the waiting events, until no more than `keep` wait or are in flight.
    /// If it may keep none, it also gives up those that are being prepared or transformed.
    pub(crate) fn recall(self: &Rc<Self>, keep: usize) {
        if keep == 0 {
            self.recalls.update(|count| count + 1);
            self.recalled.notify_waiters();
        }
        let for_slot = keep.saturating_sub(self.in_flight.get());
        let recalled = self.waiting.borrow_mut().recall(for_slot);
        self.hand_back(recalled);
    }

    pub(super) fn hand_back(self: &Rc<Self>, events: impl IntoIterator<Item = ClaimedEvent>) {
        for event in events {
            self.reporter.add_outcome(Outcome::handed_back(event.receipt));
        }
        self.reporter.flush();
    }
}
