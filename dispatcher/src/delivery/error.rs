//! These are the ways in which a delivery can end without a reply from the receiver.

use std::time::{Duration, Instant};

use graphpg_events_outbox::{BodyError, Ending, ErrorCode, SkipReason};

use crate::failure::Failure;
use crate::oauth::TokenError;
use crate::route::RouteError;
use crate::shortage::Shortage;

#[derive(Debug, thiserror::Error)]
pub(crate) enum DeliveryError {
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error("the body has {size} bytes, and delivery.max_body is {limit}: raise it, then replay")]
    BodyOverLimit { size: usize, limit: usize },
    #[error(transparent)]
    Route(#[from] RouteError),
    #[error(transparent)]
    Token(#[from] TokenError),
    #[error(transparent)]
    NoReply(#[from] Failure),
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
        )
    }

    /// Whether the event has only to wait for a trouble of our own to pass.
    pub(super) fn is_passing(&self) -> bool {
        matches!(self, Self::Body(BodyError::Unavailable(_)))
    }

    pub(super) fn ending(&self) -> Ending {
        match self {
            Self::Token(_) | Self::NoReply(Failure::Proxy(_)) => Ending::IntermediaryFailed,
            Self::NoReply(Failure::Timeout(_)) => Ending::TimedOut,
            Self::NoReply(_) | Self::Route(_) => Ending::Failed,
            Self::Body(_) | Self::BodyOverLimit { .. } => Ending::OurFault,
        }
    }

    pub(super) fn code(&self) -> ErrorCode {
        match self {
            Self::NoReply(failure) => failure.code(),
            Self::Route(RouteError::Url(_)) => ErrorCode::InvalidUrl,
            Self::Route(_) | Self::Token(_) | Self::Body(_) | Self::BodyOverLimit { .. } => {
                ErrorCode::Internal
            }
        }
    }

    pub(super) fn shortage(&self) -> Option<Shortage> {
        match self {
            Self::NoReply(Failure::Shortage(shortage))
            | Self::Token(TokenError::Shortage(shortage)) => Some(*shortage),
            _ => None,
        }
    }

    /// How long a proxy or a token endpoint is being left alone. An earlier retry would be wasted.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let until = match self {
            Self::Token(TokenError::Failed(failure)) => failure.until,
            Self::NoReply(Failure::Proxy(failure)) => failure.until,
            _ => return None,
        };
        Some(until.saturating_duration_since(Instant::now()))
    }
}
