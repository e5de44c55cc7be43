//! The first stage of a delivery turns the stored event into a body that is small enough to send, and finds the
//! route that goes with that.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use graphpg_events_http::Method;
use graphpg_events_outbox::{Bodies, BodyKind, ClaimedEvent, Endpoint, Merged, Parts, Transformed};
use graphpg_events_pg::DatabaseError;

use super::error::{DeliveryError, Unsent};
use crate::route::{Route, RouteError};

/// A body that is made ahead, and what a transform has returned beside it.
pub(crate) type Made = (Vec<u8>, Option<Box<Parts>>);

pub(crate) struct Shaper {
    bodies: Box<dyn Bodies>,
    max_body: usize,
    pub is_batched: bool,
}

impl Shaper {
    pub(crate) fn new(bodies: Box<dyn Bodies>, max_body: usize, is_batched: bool) -> Self {
        Self { bodies, max_body, is_batched }
    }

    /// Fetches what it takes to shape these events. This must come before anything else here.
    pub(crate) async fn prepare(&self, events: &[ClaimedEvent]) -> Result<(), DatabaseError> {
        self.bodies.prepare(events).await
    }

    pub(crate) fn key(&self, event: &ClaimedEvent) -> Option<String> {
        self.bodies.key(event)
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
    ) -> Result<Vec<Result<Made, Unsent>>, DatabaseError> {
        Ok(self.bodies.transform(events).await?.into_iter().map(body_or_reason).collect())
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

    /// Makes one message's body and route. There is at least one member, and all have the same parts.
    pub(super) fn shape(
        &self,
        members: &mut [ClaimedEvent],
        route: Result<Arc<Route>, RouteError>,
    ) -> Result<(Option<Bytes>, Arc<Route>), DeliveryError> {
        let bodies = members.iter_mut().map(|it| self.take_body(it)).collect::<Result<_, _>>()?;
        let (first, mut route) = (&members[0], route?);
        let bodiless = Parts { body: BodyKind::Absent, ..Parts::default() };
        let parts = first.parts.as_deref().or((route.method == Method::GET).then_some(&bodiless));
        if let Some(parts) = parts {
            route = Arc::new(route.with_parts(parts).map_err(DeliveryError::Parts)?);
        } else if let Some(own) = self.bodies.content_type(first) {
            route = Arc::new(route.with_content_type(own)?);
        }
        Ok((self.join(bodies, parts.map_or(BodyKind::Json, |parts| parts.body)), route))
    }

    /// This frees the event's stored content, so that a request in flight holds its data only once.
    fn take_body(&self, event: &mut ClaimedEvent) -> Result<Vec<u8>, DeliveryError> {
        if let Some(body) = event.body.take() {
            return Ok(body);
        }
        let body = self.bodies.render(event)?;
        event.content = None;
        self.check_size(body)
    }

    fn join(&self, mut bodies: Vec<Vec<u8>>, kind: BodyKind) -> Option<Bytes> {
        let body = match kind {
            BodyKind::Absent => return None,
            _ if !self.is_batched => bodies.pop()?,
            BodyKind::Json => [b"[", &bodies.join(&b',')[..], b"]"].concat(),
            BodyKind::Text => {
                let lines =
                    bodies.iter().map(|text| [text.strip_suffix(b"\n").unwrap_or(text), b"\n"]);
                Vec::from_iter(lines.flatten()).concat()
            }
        };
        Some(body.into())
    }

    fn check_size(&self, body: Vec<u8>) -> Result<Vec<u8>, DeliveryError> {
        // A batch adds two brackets.
        let size = body.len() + if self.is_batched { 2 } else { 0 };
        if size > self.max_body {
            return Err(DeliveryError::BodyOverLimit { size, limit: self.max_body });
        }
        Ok(body)
    }
}

fn body_or_reason(result: Transformed) -> Result<Made, Unsent> {
    match result {
        Transformed::Result(body) => Ok((body.into_bytes(), None)),
        Transformed::Request(body, parts) => Ok((body.into_bytes(), Some(parts))),
        Transformed::Skipped(reason) => Err(Unsent::Skipped(reason)),
        Transformed::Postponed => Err(Unsent::Postponed),
        Transformed::Failed { error, took } => Err(Unsent::Failed { error: error.into(), took }),
    }
}
