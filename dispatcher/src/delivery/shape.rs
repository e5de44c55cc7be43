//! The first stage of a delivery turns the stored event into a body that is small enough to send.

use std::time::Duration;

use graphpg_events_outbox::{Bodies, ClaimedEvent, Endpoint, Merged, Transformed};
use graphpg_events_pg::DatabaseError;

use super::error::{DeliveryError, Unsent};

/// A request's body, which is within `delivery.max_body`.
pub(super) struct Body(pub Vec<u8>);

impl Body {
    /// Moves the bodies that were made ahead for a batch's members into one JSON array.
    pub(super) fn array(members: &mut [ClaimedEvent]) -> Self {
        let bodies: Vec<_> = members.iter_mut().filter_map(|member| member.body.take()).collect();
        Self([b"[", &bodies.join(&b',')[..], b"]"].concat())
    }
}

pub(crate) struct Shaper {
    bodies: Box<dyn Bodies>,
    max_body: usize,
    /// What a request adds to an event's body, which is two brackets if it is a batch.
    added_bytes: usize,
}

impl Shaper {
    pub(crate) fn new(bodies: Box<dyn Bodies>, max_body: usize, is_batched: bool) -> Self {
        Self { bodies, max_body, added_bytes: if is_batched { 2 } else { 0 } }
    }

    /// Fetches what it takes to shape these events. This must come before anything else here.
    pub(crate) async fn prepare(&self, events: &[ClaimedEvent]) -> Result<(), DatabaseError> {
        self.bodies.prepare(events).await
    }

    pub(super) fn content_type<'a>(&self, event: &'a ClaimedEvent) -> Option<&'a str> {
        self.bodies.content_type(event)
    }

    pub(crate) fn follow(&self, endpoint: &Endpoint) -> bool {
        self.bodies.follow(endpoint)
    }

    pub(crate) async fn merge(&self, events: &[ClaimedEvent]) -> Result<Merged, DatabaseError> {
        self.bodies.merge(events).await
    }

    pub(crate) fn is_transformed(&self, event: &ClaimedEvent) -> bool {
        self.bodies.is_transformed(event)
    }

    pub(crate) async fn transform(
        &self,
        events: &[ClaimedEvent],
    ) -> Result<Vec<Transformed>, DatabaseError> {
        self.bodies.transform(events).await
    }

    /// Makes the body of an event that has no slot yet.
    pub(crate) fn shape_ahead(&self, event: &ClaimedEvent) -> Result<Vec<u8>, Unsent> {
        self.bodies
            .render(event)
            .map_err(|error| Unsent::Failed { error: error.into(), took: Duration::ZERO })
    }

    /// Checks the size of a body that was made ahead.
    pub(crate) fn within_limit(&self, body: Vec<u8>) -> Result<Vec<u8>, Unsent> {
        self.check_size(body).map_err(|error| Unsent::Failed { error, took: Duration::ZERO })
    }

    /// This frees the event's stored content, so that a request in flight holds its data only once.
    pub(super) fn shape(&self, event: &mut ClaimedEvent) -> Result<Body, DeliveryError> {
        if let Some(body) = event.body.take() {
            return Ok(Body(body));
        }
        let body = self.bodies.render(event)?;
        event.content = None;
        self.check_size(body).map(Body)
    }

    fn check_size(&self, body: Vec<u8>) -> Result<Vec<u8>, DeliveryError> {
        let size = body.len() + self.added_bytes;
        if size > self.max_body {
            return Err(DeliveryError::BodyOverLimit { size, limit: self.max_body });
        }
        Ok(body)
    }
}
