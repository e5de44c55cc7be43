//! The Reporter sends one Dispatcher's outcomes and free slots to the Claimer. It gathers them for a
//! moment first, so that many share one actor message.

use std::cell::{Cell, RefCell};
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
    free_slots: Cell<usize>,
    slotless: Cell<usize>,
    reported_slotless: Cell<usize>,
    is_flush_planned: Cell<bool>,
}

impl Reporter {
    pub(crate) fn new(destination: Destination, claimer: Recipient<Settled>) -> Self {
        Self {
            destination,
            claimer,
            gathered: RefCell::default(),
            free_slots: Cell::new(0),
            slotless: Cell::new(0),
            reported_slotless: Cell::new(0),
            is_flush_planned: Cell::new(false),
        }
    }

    pub(crate) fn unreported(&self) -> usize {
        self.gathered.borrow().len()
    }

    pub(crate) fn add_outcome(self: &Rc<Self>, outcome: Outcome) {
        self.gathered.borrow_mut().push(outcome);
        if self.unreported() >= GATHER_COUNT {
            self.flush();
        } else {
            self.flush_soon();
        }
    }

    pub(crate) fn add_free_slot(self: &Rc<Self>) {
        self.free_slots.update(|count| count + 1);
        self.flush_soon();
    }

    /// Notes how many events need no slot now.
    pub(crate) fn set_slotless(self: &Rc<Self>, count: usize) {
        if self.slotless.replace(count) != count {
            self.flush_soon();
        }
    }

    /// Reports all that has been gathered, without waiting for more.
    pub(crate) fn flush(&self) {
        let (outcomes, slots) = (self.gathered.take(), self.free_slots.take());
        let slotless = self.slotless.get();
        let has_changed = self.reported_slotless.replace(slotless) != slotless;
        if !outcomes.is_empty() || slots > 0 || has_changed {
            self.claimer.do_send(Settled {
                destination: self.destination.clone(),
                outcomes,
                slots,
                slotless,
            });
        }
    }

    fn flush_soon(self: &Rc<Self>) {
        if self.is_flush_planned.replace(true) {
            return;
        }
        let this = self.clone();
        actix_rt::spawn(async move {
            actix_rt::time::sleep(GATHER_TIME).await;
            this.is_flush_planned.set(false);
            this.flush();
        });
    }
}
