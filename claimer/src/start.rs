//! This module starts the Claimer, the Recorder and the LeaseKeeper, and connects them.

use std::rc::Rc;

use actix::{Actor, Addr, AsyncContext};
use graphpg_events_outbox::Heartbeats;
use graphpg_events_outbox::messages::StartDispatcher;
use graphpg_events_pg::Database;

use crate::claimer::{Claimer, Dispatchers};
use crate::lease_keeper::LeaseKeeper;
use crate::recorder::Recorder;
use crate::settings::ClaimerSettings;
use crate::shared::Shared;
use crate::store::{PostgresStore, Store};

/// Starts the three actors on this thread. They run until the Claimer has been drained.
pub fn start(
    database: Database,
    settings: ClaimerSettings,
    start_dispatcher: StartDispatcher,
    heartbeats: &Heartbeats,
) -> Addr<Claimer> {
    let store = Rc::new(PostgresStore::new(database, settings.clone()));
    start_with_store(store, settings, start_dispatcher, heartbeats)
}

pub(crate) fn start_with_store(
    store: Rc<dyn Store>,
    settings: ClaimerSettings,
    start_dispatcher: StartDispatcher,
    heartbeats: &Heartbeats,
) -> Addr<Claimer> {
    let shared = Shared::new(store, settings);
    Claimer::create(|context| {
        let claimer = context.address();
        let lease_keeper =
            LeaseKeeper::new(shared.clone(), claimer.clone().recipient(), heartbeats).start();
        let recorder = Recorder::new(
            shared.clone(),
            claimer.clone().recipient(),
            lease_keeper.clone().recipient(),
            heartbeats,
        )
        .start();
        let dispatchers = Dispatchers::new(start_dispatcher, claimer.recipient());
        Claimer::new(shared, dispatchers, recorder, lease_keeper, heartbeats)
    })
}
