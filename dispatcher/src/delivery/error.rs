//! These are the ways in which a delivery can end with its events undelivered.

use std::time::{Duration, Instant};

use graphpg_events_http::Shortage;
use graphpg_events_outbox::{BodyError, Ending, ErrorCode, SkipReason};

use crate::route::RouteError;
use crate::transport::{Refusal, SendError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum DeliveryError {
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("the body has {size} bytes, and delivery.max_body is {limit}: raise it, then replay")]
    BodyOverLimit { size: usize, limit: usize },
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error("the transform's result cannot be sent: {0}")]
    Parts(RouteError),
    #[error(transparent)]
    Send(#[from] SendError),
}

/// Why an event whose body was to be made ahead gets no request.
pub(crate) enum Unsent {
    Skipped(SkipReason),
    /// There was no memory for its transform's result this time, or its group has to be claimed anew.
    Postponed,
    Failed {
        error: DeliveryError,
        took: Duration,
    },
}

impl DeliveryError {
    /// Whether trying again cannot help.
    pub(super) fn is_permanent(&self) -> bool {
        matches!(
            self,
            Self::Body(BodyError::TooLarge | BodyError::ResultTooLarge(_))
                | Self::BodyOverLimit { .. }
                | Self::Send(SendError::TooLarge(_))
        )
    }

    /// Whether the event has only to wait for a trouble of our own to pass.
    pub(super) fn is_passing(&self) -> bool {
        matches!(self, Self::Body(BodyError::Unavailable(_)))
    }

    pub(super) fn refusal(&self) -> Option<&Refusal> {
        let Self::Send(SendError::Refused(refusal)) = self else { return None };
        Some(refusal)
    }

    pub(super) fn ending(&self) -> Ending {
        match self {
            Self::Send(SendError::Intermediary(_)) => Ending::IntermediaryFailed,
            Self::Send(error) if error.is_timeout() => Ending::TimedOut,
            Self::Send(_) | Self::Route(_) => Ending::Failed,
            Self::Body(_) | Self::BodyOverLimit { .. } | Self::Parts(_) => Ending::OurFault,
        }
    }

    pub(super) fn code(&self) -> ErrorCode {
        match self {
            Self::Send(error) => error.code(),
            Self::Route(RouteError::Url(_) | RouteError::LongUrl) => ErrorCode::InvalidUrl,
            _ => ErrorCode::Internal,
        }
    }

    pub(super) fn shortage(&self) -> Option<Shortage> {
        let Self::Send(SendError::Shortage(shortage)) = self else { return None };
        Some(*shortage)
    }

    /// How long the receiver has asked us to wait, or what has failed is being left alone. An earlier retry would be wasted.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Send(SendError::Intermediary(cooldown) | SendError::Unreachable(cooldown)) => {
                Some(cooldown.until.saturating_duration_since(Instant::now()))
            }
            _ => self.refusal()?.retry_after,
        }
    }
}
