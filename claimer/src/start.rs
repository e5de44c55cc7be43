//! This module starts the Claimer and the Recorder, and connects them.

use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext};
use graphpg_events_outbox::Heartbeats;
use graphpg_events_outbox::messages::StartDispatcher;

use crate::claimer::{Claimer, Dispatchers};
use crate::recorder::Recorder;
use crate::settings::ClaimerSettings;
use crate::shared::Shared;
use crate::sharing::Budgets;
use crate::store::Store;

/// Starts the two actors on this thread. They run until the Claimer has been drained.
pub fn start(
    store: Rc<dyn Store>,
    settings: ClaimerSettings,
    budgets: Budgets,
    start_dispatcher: StartDispatcher,
    heartbeats: &Heartbeats,
) -> Addr<Claimer> {
    let shared = Shared::new(store, settings);
    Claimer::create(|context| {
        let claimer = context.address();
        let recorder =
            Recorder::new(shared.clone(), claimer.clone().recipient(), heartbeats).start();
        let dispatchers = Dispatchers::new(start_dispatcher, claimer.recipient());
        Claimer::new(shared, budgets, dispatchers, recorder, heartbeats)
    })
}
