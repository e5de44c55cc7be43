//! These are the ways in which a delivery can end without a reply from the receiver.

use graphpg_events_outbox::{BodyError, Ending};

use crate::exchange::Failure;
use crate::route::RouteError;

#[derive(Debug, thiserror::Error)]
pub(super) enum DeliveryError {
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("the body has {size} bytes, and delivery.max_body is {limit}: raise it, then replay")]
    BodyOverLimit { size: usize, limit: usize },
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error(transparent)]
    NoReply(#[from] Failure),
}

impl DeliveryError {
    /// Whether trying again cannot help.
    pub(super) fn is_permanent(&self) -> bool {
        matches!(self, Self::Body(BodyError::TooLarge) | Self::BodyOverLimit { .. })
    }

    pub(super) fn ending(&self) -> Ending {
        match self {
            Self::NoReply(Failure::Timeout(_)) => Ending::TimedOut,
            Self::NoReply(_) | Self::Route(_) => Ending::Failed,
            Self::Body(_) | Self::BodyOverLimit { .. } => Ending::OurFault,
        }
    }
}
