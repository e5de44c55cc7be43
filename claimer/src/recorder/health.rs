//! [`Health`] keeps what attempts have shown of each endpoint, until the database has noted it.

use std::collections::BTreeMap;
use std::time::Instant;

use graphpg_events_outbox::{Destination, Ending, EndpointId, Outcome, metric};
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{DisabledEndpoint, EndpointHealth, Store};

#[derive(Default)]
pub(super) struct Health(BTreeMap<EndpointId, EndpointHealth>);

impl Health {
    /// A success cancels the failures before it, unless one of them was 410 Gone.
    pub(super) fn add(&mut self, outcome: &Outcome) {
        let Destination::Endpoint(id) = outcome.destination() else { return };
        let Some(attempt) = &outcome.attempt else { return };
        if matches!(attempt.ending, Ending::OurFault | Ending::IntermediaryFailed) {
            return;
        }
        let health = self.0.entry(id.clone()).or_default();
        if outcome.is_gone() {
            health.reason_to_disable = Some("it answered 410 Gone");
        }
        if !matches!(attempt.ending, Ending::Accepted { .. }) {
            health.failed_at = Some(attempt.started);
        } else if health.reason_to_disable.is_none() {
            *health = EndpointHealth { answered: true, ..EndpointHealth::default() };
        }
    }

    pub(super) fn add_unfetched(&mut self, id: EndpointId, now: Instant) {
        let health = self.0.entry(id).or_default();
        health.failed_at = Some(now);
        health.reason_to_disable =
            Some("nobody has fetched for longer than webhooks.disable_after");
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn has_failures(&self) -> bool {
        self.0.values().any(|health| health.failed_at.is_some())
    }

    /// Writes all but what is about endpoints whose rows are locked. Returns the endpoints that it has disabled.
    pub(super) async fn write(
        &mut self,
        store: &dyn Store,
    ) -> Result<Vec<EndpointId>, DatabaseError> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        let reply = store.record_health(&self.0).await?;
        self.0.retain(|id, _| reply.locked.contains(id));
        for DisabledEndpoint { id, tenant, reason } in &reply.disabled {
            metrics::counter!(metric::ENDPOINTS_DISABLED).increment(1);
            tracing::warn!(
                destination = id.as_str(),
                tenant,
                "the endpoint is now disabled, and its waiting events are dead: {reason}"
            );
        }
        Ok(reply.disabled.into_iter().map(|endpoint| endpoint.id).collect())
    }
}
