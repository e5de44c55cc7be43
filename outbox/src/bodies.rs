//! A Dispatcher gets its requests' bodies through the trait here, so that it needs no database.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use graphpg_events_pg::DatabaseError;

use crate::destination::Endpoint;
use crate::event::ClaimedEvent;
use crate::ids::EventId;
use crate::parts::Parts;
use crate::skip_reason::SkipReason;

/// Why an event cannot be turned into a body.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error(
        "the stored content is too large to send: raise delivery.max_body, or exclude the large columns"
    )]
    TooLarge,
    #[error("the event cannot be shaped: {0}")]
    Unshapable(String),
    #[error("the transform failed: {0}")]
    Transform(String),
    #[error("the transform's result has {0} bytes: raise delivery.max_body, then replay")]
    ResultTooLarge(i64),
    /// The trouble is ours and not the event's, so it costs no attempt.
    #[error("its body cannot be made for now: {0}")]
    Unavailable(String),
}

/// What a transform has made of one event.
#[derive(Debug)]
pub enum Transformed {
    /// This is JSON.
    Result(String),
    /// A transform with named columns has made this body, and these parts of its request.
    Request(String, Box<Parts>),
    /// A query returned no row or NULL, or a filter did not match.
    Skipped(SkipReason),
    Failed {
        error: BodyError,
        took: Duration,
    },
    /// The results before it took all the memory that is allowed, so it must be tried again.
    Postponed,
}

/// What has become of a claim's debounced events.
#[derive(Debug, Default)]
pub struct Merged {
    /// These may go out as they were claimed. The others must be handed back, so that a claim finds what took their place.
    pub unchanged: HashSet<EventId>,
    /// These have to wait, because what a filter needs cannot be made for now. Each has the cause.
    pub unavailable: HashMap<EventId, String>,
    /// Nothing could be merged, such as for a lock, and trying again at once would not help.
    pub is_stuck: bool,
}

/// Makes one destination's request bodies.
pub trait Bodies {
    /// Takes an endpoint's filter and version, and returns whether either has changed.
    fn follow(&self, endpoint: &Endpoint) -> bool;

    /// Fetches from the database whatever it takes to shape these events.
    fn prepare<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<(), DatabaseError>>;

    /// Fixes the groups of those of these events that are debounced.
    fn merge<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Merged, DatabaseError>>;

    /// Shapes an event that has been prepared, and that is not transformed.
    fn render(&self, event: &ClaimedEvent) -> Result<Vec<u8>, BodyError>;

    /// The content type of this event's body, if it is not that of the destination's format.
    fn content_type<'a>(&self, _event: &'a ClaimedEvent) -> Option<&'a str> {
        None
    }

    /// The `ordered_by` values of an ordered event that has been prepared, as a queue's key.
    fn key(&self, event: &ClaimedEvent) -> Option<String>;

    /// Whether a transform or a filter decides what is sent for the event.
    fn is_transformed(&self, event: &ClaimedEvent) -> bool;

    /// Makes the whole body of each of these events, which have been prepared and have the same
    /// transform. Only an outage is an error here.
    fn transform<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Vec<Transformed>, DatabaseError>>;
}
