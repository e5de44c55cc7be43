//! This puts together what serves the endpoints that fetch, which both the API and the Timekeeper need.

use std::sync::Arc;

use graphpg_events_config::Config;
use graphpg_events_dispatcher::Handout;
use graphpg_events_fetching::{Board, Fetching};
use graphpg_events_pg::{Database, Workload};

use crate::bodies::make_bodies;

/// There is none unless webhooks are on.
pub(crate) fn fetching(config: &Arc<Config>, home: &Database, board: &Board) -> Option<Fetching> {
    let handout = Handout {
        policy: config.dispatcher.webhooks.clone()?,
        max_body: config.dispatcher.max_body,
        make_bodies: make_bodies(config, &home.for_workload(Workload::Fetches), home),
    };
    Some(Fetching::new(home, &config.claimer, handout, board.clone()))
}
