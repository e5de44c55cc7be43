//! The Reporter sends one Dispatcher's outcomes to the Claimer. It gathers them for a moment first,
//! so that many outcomes share one actor message.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use actix::Recipient;
use graphpg_events_outbox::messages::Settled;
use graphpg_events_outbox::{Destination, Outcome};

/// How long an outcome waits for others to be reported with.
const GATHER_TIME: Duration = Duration::from_millis(1);
/// This many outcomes are reported without waiting for more.
const GATHER_COUNT: usize = 128;

pub(crate) struct Reporter {
    destination: Destination,
    claimer: Recipient<Settled>,
    gathered: RefCell<Vec<Outcome>>,
}

impl Reporter {
    pub(crate) fn new(destination: Destination, claimer: Recipient<Settled>) -> Self {
        Self { destination, claimer, gathered: RefCell::default() }
    }

    pub(crate) fn unreported(&self) -> usize {
        self.gathered.borrow().len()
    }

    /// Reports these outcomes, together with any that have been gathered.
    pub(crate) fn report_now(&self, outcomes: impl IntoIterator<Item = Outcome>) {
        self.gathered.borrow_mut().extend(outcomes);
        self.flush();
    }

    pub(crate) fn report_soon(self: &Rc<Self>, outcome: Outcome) {
        self.gathered.borrow_mut().push(outcome);
        let count = self.unreported();
        if count >= GATHER_COUNT {
            self.flush();
        } else if count == 1 {
            let this = self.clone();
            actix_rt::spawn(async move {
                actix_rt::time::sleep(GATHER_TIME).await;
                this.flush();
            });
        }
    }

    fn flush(&self) {
        let outcomes = self.gathered.take();
        if !outcomes.is_empty() {
            self.claimer.do_send(Settled { destination: self.destination.clone(), outcomes });
        }
    }
}
