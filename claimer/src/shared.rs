//! The Claimer and the Recorder each hold a copy of [`Shared`].

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use graphpg_events_outbox::Outage;
use graphpg_events_pg::DatabaseError;

use crate::settings::ClaimerSettings;
use crate::store::Store;

const TASK: &str = "claim and record events";

#[derive(Clone)]
pub(crate) struct Shared {
    pub store: Rc<dyn Store>,
    pub settings: Rc<ClaimerSettings>,
    pub outage: SharedOutage,
}

impl Shared {
    pub(crate) fn new(store: Rc<dyn Store>, settings: ClaimerSettings) -> Self {
        Self { store, settings: Rc::new(settings), outage: SharedOutage::default() }
    }
}

/// The two actors count their database errors together, so that an outage is logged once, and
/// so that the Claimer can report a lasting failure of either.
#[derive(Clone, Default)]
pub(crate) struct SharedOutage(Rc<RefCell<Outage>>);

impl SharedOutage {
    /// Notes a failure, and returns how long to wait before the next try.
    pub(crate) fn failed(&self, error: &DatabaseError) -> Duration {
        self.0.borrow_mut().failed(TASK, error)
    }

    pub(crate) fn ended(&self) {
        self.0.borrow_mut().ended(TASK);
    }

    /// Returns the cause, once several tries in a row have failed.
    pub(crate) fn lasting(&self) -> Option<String> {
        self.0.borrow().lasting().map(String::from)
    }
}
