//! [`Health`] keeps what attempts have shown of each endpoint, until the database has noted it.

use std::collections::BTreeMap;

use graphpg_events_outbox::{Destination, Ending, EndpointId, WEBHOOKS, metric};
use graphpg_events_pg::DatabaseError;

use super::batch::Entry;
use crate::store::{DisabledEndpoint, EndpointHealth, Store};

#[derive(Default)]
pub(super) struct Health(BTreeMap<EndpointId, EndpointHealth>);

impl Health {
    /// A success cancels the failures before it, unless one of them was 410 Gone.
    pub(super) fn add(&mut self, entry: &Entry) {
        let Destination::Endpoint(id) = &entry.destination else { return };
        let Some(attempt) = &entry.outcome.attempt else { return };
        if matches!(attempt.ending, Ending::OurFault | Ending::IntermediaryFailed) {
            return;
        }
        let health = self.0.entry(id.clone()).or_default();
        health.gone |= is_gone(entry);
        if !matches!(attempt.ending, Ending::Accepted { .. }) {
            health.failed_at = Some(attempt.started);
        } else if !health.gone {
            *health = EndpointHealth { answered: true, ..EndpointHealth::default() };
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Writes all that it can. What is left is about endpoints whose rows are locked.
    pub(super) async fn write(&mut self, store: &dyn Store) -> Result<(), DatabaseError> {
        if self.is_empty() {
            return Ok(());
        }
        let reply = store.record_health(&self.0).await?;
        self.0.retain(|id, _| reply.locked.contains(id));
        metric::deliveries(WEBHOOKS, "dead").increment(reply.abandoned);
        for DisabledEndpoint { id, tenant, reason } in reply.disabled {
            metrics::counter!(metric::ENDPOINTS_DISABLED).increment(1);
            tracing::warn!(
                destination = id,
                tenant,
                "the endpoint is now disabled, and its waiting events are dead: {reason}"
            );
        }
        Ok(())
    }
}

/// Whether an endpoint answered 410 Gone, which disables it.
pub(super) fn is_gone(Entry { destination, outcome, .. }: &Entry) -> bool {
    let status_code = outcome.attempt.as_ref().and_then(|attempt| attempt.status_code);
    matches!(destination, Destination::Endpoint(_)) && status_code == Some(410)
}
