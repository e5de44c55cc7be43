//! The first stage of a delivery turns the stored event into a body that is small enough to send.

use graphpg_events_outbox::{Bodies, ClaimedEvent};
use graphpg_events_pg::DatabaseError;

use super::error::DeliveryError;

/// A request's body, which is within `delivery.max_body`.
pub(super) struct Body(pub Vec<u8>);

pub(crate) struct Shaper {
    bodies: Box<dyn Bodies>,
    max_body: usize,
}

impl Shaper {
    pub(crate) fn new(bodies: Box<dyn Bodies>, max_body: usize) -> Self {
        Self { bodies, max_body }
    }

    pub(super) async fn prepare(&self, events: &[ClaimedEvent]) -> Result<(), DatabaseError> {
        self.bodies.prepare(events).await
    }

    /// This frees the event's stored content, so that a request in flight holds its data only once.
    pub(super) fn shape(&self, event: &mut ClaimedEvent) -> Result<Body, DeliveryError> {
        let body = self.bodies.render(event)?;
        event.content = None;
        if body.len() > self.max_body {
            return Err(DeliveryError::BodyOverLimit { size: body.len(), limit: self.max_body });
        }
        Ok(Body(body))
    }
}
