//! The Reporter sends one Dispatcher's outcomes to the Claimer. It gathers them for a moment first, so
//! that many share one actor message.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use actix::Recipient;
use graphpg_events_outbox::messages::Settled;
use graphpg_events_outbox::{Outcome, Queue};

/// How long an outcome waits for others to be reported with.
const GATHER_TIME: Duration = Duration::from_millis(1);
/// This many outcomes are reported without waiting for more.
const GATHER_COUNT: usize = 128;

pub(crate) struct Reporter {
    queue: Queue,
    claimer: Recipient<Settled>,
    gathered: RefCell<Vec<Outcome>>,
    is_flush_planned: Cell<bool>,
}

impl Reporter {
    pub(crate) fn new(queue: Queue, claimer: Recipient<Settled>) -> Self {
        Self { queue, claimer, gathered: RefCell::default(), is_flush_planned: Cell::new(false) }
    }

    pub(crate) fn unreported(&self) -> usize {
        self.gathered.borrow().len()
    }

    pub(crate) fn add_outcome(self: &Rc<Self>, outcome: Outcome) {
        self.gathered.borrow_mut().push(outcome);
        if self.unreported() >= GATHER_COUNT {
            self.flush();
        } else if !self.is_flush_planned.replace(true) {
            let this = self.clone();
            actix_rt::spawn(async move {
                actix_rt::time::sleep(GATHER_TIME).await;
                this.is_flush_planned.set(false);
                this.flush();
            });
        }
    }

    /// Reports all that has been gathered, without waiting for more.
    pub(crate) fn flush(&self) {
        let outcomes = self.gathered.take();
        if !outcomes.is_empty() {
            self.claimer.do_send(Settled { queue: self.queue.clone(), outcomes });
        }
    }
}
