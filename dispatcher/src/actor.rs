//! The Dispatcher actor. It queues what it is handed, and runs one task for each slot that it holds.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Context, Handler, Recipient};
use graphpg_events_outbox::messages::{Deliver, Recall, Settled};
use graphpg_events_outbox::{ClaimedEvent, Endpoint, Outage, Outcome};

use crate::courier::Courier;
use crate::fairness::{Pace, QUICK};
use crate::slots::{Granted, Seat};
use crate::{Route, RouteError};

/// How long an outcome waits for others to be reported with, and for how many.
const GATHER: Duration = Duration::from_millis(1);
const GATHER_COUNT: usize = 128;

pub(crate) struct Dispatcher {
    endpoint: Option<Endpoint>,
    desk: Rc<Desk>,
}

/// What the actor shares with its tasks.
struct Desk {
    courier: Courier,
    seat: Seat,
    claimer: Recipient<Settled>,
    route: RefCell<Result<Arc<Route>, RouteError>>,
    /// Held while a batch is prepared, so that batches join the queue in order.
    preparing: tokio::sync::Mutex<Outage>,
    recalls: Cell<u64>,
    queue: RefCell<VecDeque<ClaimedEvent>>,
    in_flight: Cell<usize>,
    outcomes: RefCell<Vec<Outcome>>,
}

impl Dispatcher {
    /// An endpoint has no route until its first batch brings one.
    pub(crate) fn new(
        courier: Courier,
        route: Option<Arc<Route>>,
        seat: Seat,
        claimer: Recipient<Settled>,
    ) -> Self {
        let desk = Desk {
            courier,
            seat,
            claimer,
            route: RefCell::new(route.ok_or_else(|| RouteError::Url("it is not known".into()))),
            preparing: Default::default(),
            recalls: Cell::new(0),
            queue: RefCell::default(),
            in_flight: Cell::new(0),
            outcomes: RefCell::default(),
        };
        Self { endpoint: None, desk: Rc::new(desk) }
    }
}

impl Actor for Dispatcher {
    type Context = Context<Self>;
}

impl Handler<Deliver> for Dispatcher {
    type Result = ();

    fn handle(&mut self, Deliver { events, endpoint }: Deliver, _: &mut Context<Self>) {
        if let Some(endpoint) = endpoint.filter(|endpoint| self.endpoint.as_ref() != Some(endpoint))
        {
            let headers =
                endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let route =
                Route::new(&endpoint.url, headers, endpoint.secrets.iter().map(String::as_str));
            *self.desk.route.borrow_mut() = route.map(Arc::new);
            self.endpoint = Some(endpoint);
        }
        actix_rt::spawn(self.desk.clone().accept(events, self.desk.recalls.get()));
    }
}

impl Handler<Granted> for Dispatcher {
    type Result = ();

    fn handle(&mut self, _: Granted, _: &mut Context<Self>) {
        self.desk.use_slots(1);
    }
}

impl Handler<Recall> for Dispatcher {
    type Result = ();

    fn handle(&mut self, Recall { keep }: Recall, _: &mut Context<Self>) {
        let desk = &self.desk;
        desk.recalls.set(desk.recalls.get() + 1);
        let kept = keep.saturating_sub(desk.in_flight.get()).min(desk.queue.borrow().len());
        let recalled = desk.queue.borrow_mut().split_off(kept);
        desk.use_slots(desk.seat.withdraw(recalled.len()));
        desk.hand_back(recalled);
    }
}

impl Desk {
    async fn accept(self: Rc<Self>, events: Vec<ClaimedEvent>, recalls_before: u64) {
        let mut outage = self.preparing.lock().await;
        match self.courier.bodies.prepare(&events).await {
            Ok(()) if self.recalls.get() == recalls_before => {
                outage.ended("read a table's columns");
                let count = events.len();
                self.queue.borrow_mut().extend(events);
                self.use_slots(self.seat.want(count));
            }
            Ok(()) => self.hand_back(events),
            Err(error) => {
                actix_rt::time::sleep(outage.failed("read a table's columns", &error)).await;
                self.hand_back(events);
            }
        }
    }

    fn use_slots(self: &Rc<Self>, count: usize) {
        for _ in 0..count {
            actix_rt::spawn(self.clone().work());
        }
    }

    /// Sends events for as long as releasing the slot wins it again.
    async fn work(self: Rc<Self>) {
        loop {
            let next = self.queue.borrow_mut().pop_front();
            let pace = match next {
                Some(event) => self.deliver(event).await,
                None => None,
            };
            match self.seat.release(pace) {
                0 => return,
                granted => self.use_slots(granted - 1),
            }
        }
    }

    async fn deliver(self: &Rc<Self>, event: ClaimedEvent) -> Option<Pace> {
        // After a pause of the process or the database, another instance may have the event by now.
        if event.receipt.lease.until() <= Instant::now() {
            self.settle(Outcome::handed_back(event.receipt));
            return None;
        }
        let route = self.route.borrow().clone();
        self.in_flight.set(self.in_flight.get() + 1);
        let outcome = self.courier.attempt(event, route).await;
        self.in_flight.set(self.in_flight.get() - 1);
        let pace = outcome.attempt.as_ref().map(|attempt| match attempt.duration < QUICK {
            _ if attempt.timed_out => Pace::Hanging,
            true => Pace::Quick,
            false => Pace::Slow,
        });
        self.settle(outcome);
        pace
    }

    fn hand_back(&self, events: impl IntoIterator<Item = ClaimedEvent>) {
        self.outcomes
            .borrow_mut()
            .extend(events.into_iter().map(|event| Outcome::handed_back(event.receipt)));
        self.report();
    }

    fn settle(self: &Rc<Self>, outcome: Outcome) {
        self.outcomes.borrow_mut().push(outcome);
        let gathered = self.outcomes.borrow().len();
        if gathered >= GATHER_COUNT || (self.in_flight.get() == 0 && self.queue.borrow().is_empty())
        {
            self.report();
        } else if gathered == 1 {
            let desk = self.clone();
            actix_rt::spawn(async move {
                actix_rt::time::sleep(GATHER).await;
                desk.report();
            });
        }
    }

    fn report(&self) {
        let outcomes = self.outcomes.take();
        if !outcomes.is_empty() {
            self.claimer
                .do_send(Settled { destination: self.courier.destination.clone(), outcomes });
        }
    }
}
