//! The Claimer keeps a Dispatcher for each destination that has lately had events.

use std::collections::HashMap;

use actix::Recipient;
use graphpg_events_outbox::Destination;
use graphpg_events_outbox::messages::{
    Deliver, DispatcherHandle, GrantSlots, Recall, Settled, StartDispatcher,
};

pub(crate) struct Dispatchers {
    start: StartDispatcher,
    claimer: Recipient<Settled>,
    running: HashMap<Destination, DispatcherHandle>,
}

impl Dispatchers {
    pub(crate) fn new(start: StartDispatcher, claimer: Recipient<Settled>) -> Self {
        Self { start, claimer, running: HashMap::new() }
    }

    /// Hands events to the destination's Dispatcher, and starts one if there is none.
    pub(super) fn deliver(&mut self, destination: &Destination, deliver: Deliver) {
        let start = || (self.start)(destination, self.claimer.clone());
        self.running.entry(destination.clone()).or_insert_with(start).deliver.do_send(deliver);
    }

    pub(super) fn grant_slots(&self, destination: &Destination, count: usize) {
        if let Some(dispatcher) = self.running.get(destination) {
            dispatcher.grant_slots.do_send(GrantSlots(count));
        }
    }

    /// Makes a Dispatcher hand back unsent events until it holds no more than `keep`.
    pub(super) fn recall(&self, destination: &Destination, keep: usize) {
        if let Some(dispatcher) = self.running.get(destination) {
            dispatcher.recall.do_send(Recall { keep });
        }
    }

    pub(super) fn recall_everything(&self) {
        for dispatcher in self.running.values() {
            dispatcher.recall.do_send(Recall { keep: 0 });
        }
    }

    pub(super) fn stop(&mut self, destination: &Destination) {
        self.running.remove(destination);
    }

    pub(super) fn count(&self) -> usize {
        self.running.len()
    }
}
