//! The pipeline takes one event through the stages of a delivery:
//!
//! ```text
//! ClaimedEvent ─shape─▶ Body ─sign─▶ SignedRequest ─send─▶ Reply ─judge─▶ Outcome
//! ```
//!
//! When a stage fails, its error goes straight to the judge. Only a shortage of our own does not,
//! since it costs no attempt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{ClaimedEvent, Destination, Outcome};
use graphpg_events_pg::DatabaseError;
use tracing::Instrument;

use super::error::DeliveryError;
use super::judge::Judge;
use super::send::Sender;
use super::shape::Shaper;
use super::sign::sign;
use crate::exchange::{Failure, Reply};
use crate::route::{Route, RouteError};

const PAUSE_AFTER_SHORTAGE: Duration = Duration::from_millis(500);

/// The stages of one destination's deliveries.
pub(crate) struct Pipeline {
    pub destination: Destination,
    pub shaper: Shaper,
    pub sender: Sender,
    pub judge: Judge,
}

impl Pipeline {
    /// Fetches what it takes to shape these events. This must come before their deliveries.
    pub(crate) async fn prepare(&self, events: &[ClaimedEvent]) -> Result<(), DatabaseError> {
        self.shaper.prepare(events).await
    }

    pub(crate) async fn deliver(
        &self,
        mut event: ClaimedEvent,
        route: Result<Arc<Route>, RouteError>,
    ) -> Outcome {
        // The span has the debug level, so that it costs nothing at the default one.
        let span = tracing::debug_span!(
            "delivery",
            destination = self.destination.key(),
            event = %event.receipt.id
        );
        let stages = async move {
            let started = Instant::now();
            let reply = self.request(&mut event, route).await;
            if let Err(DeliveryError::NoReply(Failure::Shortage(shortage))) = reply {
                shortage.report();
                // The slot is kept for a while, or the event would be claimed and tried again at once.
                actix_rt::time::sleep(PAUSE_AFTER_SHORTAGE).await;
                return Outcome::handed_back(event.receipt);
            }
            let outcome = self.judge.judge(event, started, reply);
            tracing::debug!(error = outcome.error, "the attempt has ended");
            outcome
        };
        stages.instrument(span).await
    }

    async fn request(
        &self,
        event: &mut ClaimedEvent,
        route: Result<Arc<Route>, RouteError>,
    ) -> Result<Reply, DeliveryError> {
        let body = self.shaper.shape(event)?;
        let request = sign(event, body, route?);
        Ok(self.sender.send(&request).await?)
    }
}
