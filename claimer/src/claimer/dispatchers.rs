//! The Claimer keeps a Dispatcher for each queue that has lately had events.

use std::collections::HashMap;
use std::sync::Arc;

use actix::Recipient;
use graphpg_events_outbox::messages::{
    Assignment, Deliver, DispatcherHandle, Recall, Settled, StartDispatcher,
};
use graphpg_events_outbox::{Queue, Share};

pub(super) struct Dispatchers {
    start: StartDispatcher,
    claimer: Recipient<Settled>,
    pub(super) running: HashMap<Queue, DispatcherHandle>,
}

impl Dispatchers {
    pub(super) fn new(start: StartDispatcher, claimer: Recipient<Settled>) -> Self {
        Self { start, claimer, running: HashMap::new() }
    }

    /// Hands events to the queue's Dispatcher, and starts one if there is none.
    pub(super) fn deliver(&mut self, queue: Queue, share: Arc<dyn Share>, deliver: Deliver) {
        let start = |queue: &Queue| {
            (self.start)(Assignment { queue: queue.clone(), share, claimer: self.claimer.clone() })
        };
        self.running.entry(queue).or_insert_with_key(start).deliver.do_send(deliver);
    }

    /// Makes a Dispatcher hand back unsent events until it holds no more than `keep`.
    pub(super) fn recall(&self, queue: &Queue, keep: usize) {
        if let Some(dispatcher) = self.running.get(queue) {
            dispatcher.recall.do_send(Recall { keep });
        }
    }
}
