//! This is what all fetches share under one configuration.

use std::time::Duration;

use graphpg_events_dispatcher::Handout;
use graphpg_events_pg::{Database, Workload};
use graphpg_events_settings::ClaimerSettings;
use graphpg_events_store::PostgresStore;

use crate::board::Board;

pub struct Fetching {
    pub(crate) database: Database,
    pub(crate) store: PostgresStore,
    pub(crate) handout: Handout,
    pub(crate) board: Board,
    /// How long a claim's lease lasts until its events are handed over.
    pub(crate) lease: Duration,
    pub(crate) disable_after: Option<Duration>,
    pub(crate) send_triggers: Vec<String>,
}

impl Fetching {
    pub fn new(
        database: &Database,
        settings: &ClaimerSettings,
        handout: Handout,
        board: Board,
    ) -> Self {
        let (database, webhooks) =
            (database.for_workload(Workload::Fetches), settings.webhooks.as_ref());
        Self {
            store: PostgresStore::for_fetches(database.clone(), settings.clone()),
            database,
            handout,
            board,
            lease: settings.lease,
            disable_after: webhooks.and_then(|all| all.disable_after),
            send_triggers: webhooks.map_or(Vec::new(), |all| all.send_triggers.clone()),
        }
    }
}
