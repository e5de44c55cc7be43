//! This file has what a [`Queue`] holds, and tells the Claimer how many slots it can use.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use graphpg_events_outbox::{ClaimedEvent, Outage, Outcome};
use tokio::sync::{Mutex, Notify};

use super::rate_gate::RateGate;
use super::reporter::Reporter;
use super::waiting::Waiting;
use crate::delivery::Pipeline;
use crate::route::{Route, RouteError};
use crate::turnstile::Turnstile;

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

pub(crate) struct Queue {
    pub(super) pipeline: Pipeline,
    pub(super) reporter: Rc<Reporter>,
    /// An endpoint whose settings are invalid has an error here, and each of its attempts fails with it.
    pub(super) route: RefCell<Result<Arc<Route>, RouteError>>,
    pub(super) rate_gate: Option<RateGate>,
    /// With shards: the destination's turnstile, and the number of this queue's database.
    pub(crate) turnstile: Option<(Arc<Turnstile>, usize)>,
    /// A claim's events hold this lock while they are prepared, so that claims join `waiting` in order.
    pub(super) prepare_outage: Mutex<Outage>,
    pub(super) transform_outage: RefCell<Outage>,
    /// How often every event has been recalled. Those that are not in `waiting` at that moment are
    /// handed back later, when their holder finds that this has changed.
    pub(super) recalls: Cell<u64>,
    pub(super) recalled: Notify,
    pub(super) preparing: Cell<usize>,
    pub(super) transforming: Cell<usize>,
    pub(super) waiting: RefCell<Waiting>,
    /// The events of the requests in flight, with those that must follow them.
    pub(super) in_flight: Cell<usize>,
    pub(super) requests: Cell<usize>,
    /// Slots that came while their events were still being prepared.
    pub(super) early_slots: Cell<usize>,
    /// After a 429, no request starts before this time.
    pub(super) held_back_until: Cell<Instant>,
    /// Whether any event here has ever needed more than a slot. If not, there is no demand to report.
    pub(super) reports_demand: Cell<bool>,
    /// When the demand will next be reported, because a batch falls due or the rate gate opens.
    alarm: Cell<Option<Instant>>,
}

impl Queue {
    /// An endpoint has no route until its first claim brings one.
    pub(crate) fn new(
        pipeline: Pipeline,
        route: Option<Arc<Route>>,
        waiting: Waiting,
        rate_gate: Option<RateGate>,
        reporter: Reporter,
    ) -> Self {
        Self {
            pipeline,
            reporter: Rc::new(reporter),
            route: RefCell::new(route.ok_or_else(|| RouteError::Url("it is not known".into()))),
            reports_demand: Cell::new(waiting.is_batched() || rate_gate.is_some()),
            rate_gate,
            turnstile: None,
            prepare_outage: Mutex::default(),
            transform_outage: RefCell::default(),
            recalls: Cell::new(0),
            recalled: Notify::new(),
            preparing: Cell::new(0),
            transforming: Cell::new(0),
            waiting: RefCell::new(waiting),
            in_flight: Cell::new(0),
            requests: Cell::new(0),
            early_slots: Cell::new(0),
            held_back_until: Cell::new(Instant::now()),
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
        self.report_demand();
        self.reporter.flush();
    }

    /// Notes for the next report how many events can use no slot now. The Claimer gives slots only for
    /// the others, so this must follow every change that makes a request possible.
    pub(super) fn report_demand(self: &Rc<Self>) {
        if !self.reports_demand.get() {
            return;
        }
        let now = Instant::now();
        let waiting = self.waiting.borrow();
        let (ready, more_at) = match self.rate_gate.as_ref().and_then(|gate| gate.opens_after(now))
        {
            Some(opens_at) => (0, Some(opens_at)),
            None => (waiting.ready_requests(now), waiting.falls_due_after(now)),
        };
        let held = self.transforming.get() + waiting.len() + self.in_flight.get();
        self.reporter.set_slotless(held - ready - self.requests.get());
        if let Some(at) = more_at {
            self.report_again_at(at);
        }
    }

    fn report_again_at(self: &Rc<Self>, at: Instant) {
        if self.alarm.get().is_some_and(|earlier| earlier <= at) {
            return;
        }
        self.alarm.set(Some(at));
        let queue = Rc::downgrade(self);
        actix_rt::spawn(async move {
            actix_rt::time::sleep_until(at.into()).await;
            if let Some(queue) = queue.upgrade()
                && queue.alarm.get() == Some(at)
            {
                queue.alarm.set(None);
                queue.report_demand();
                queue.reporter.flush();
            }
        });
    }
}
