//! These are the ways in which a transport can fail to deliver a message. Their texts are stored, and so
//! never hold a URL or a secret.

use std::time::Duration;

use graphpg_events_http::{Cooldown, Failure, Shortage};
use graphpg_events_outbox::{ErrorCode, EventError};

#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum SendError {
    /// The fault is ours, and the destination may be healthy.
    #[error(transparent)]
    Shortage(Shortage),
    #[error("timeout: no reply within {0:?}")]
    Timeout(Duration),
    #[error("timeout: it was fetched, and no result was reported within {0:?}")]
    Unreported(Duration),
    /// The broker's library has tried for as long as it may, and says what it last met.
    #[error("timeout: {0}")]
    Stalled(String),
    /// A proxy or a token endpoint has failed.
    #[error(transparent)]
    Intermediary(Cooldown),
    #[error("{}", .0.text)]
    NoReply(EventError),
    #[error("{}", .0.error.text)]
    Refused(Box<Refusal>),
    #[error(transparent)]
    Unreachable(Cooldown),
    /// The broker is full, or refuses for a reason that is not the message's.
    #[error("{0}")]
    Broker(String),
    /// The broker finds fault with this message, or with another of its call.
    #[error("{0}")]
    Invalid(String),
    /// The same, for a size.
    #[error(
        "the message is over the broker's size limit ({0}): raise that or send less, then replay"
    )]
    TooLarge(String),
}

/// A receiver's reply that is no acknowledgement.
#[derive(Debug, Clone)]
pub(crate) struct Refusal {
    pub error: EventError,
    pub status: u16,
    pub retry_after: Option<Duration>,
    /// The start of the body, with the request's credentials masked.
    pub body: Vec<u8>,
}

impl From<Failure> for SendError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Shortage(shortage) => Self::Shortage(shortage),
            Failure::Timeout(timeout) => Self::Timeout(timeout),
            Failure::Proxy(cooldown) => Self::Intermediary(cooldown),
            _ => Self::NoReply(EventError { code: failure.code(), text: failure.to_string() }),
        }
    }
}

impl SendError {
    pub(crate) fn code(&self) -> ErrorCode {
        match self {
            _ if self.is_timeout() => ErrorCode::Timeout,
            Self::NoReply(error) => error.code,
            Self::Refused(refusal) => refusal.error.code,
            _ => ErrorCode::Internal,
        }
    }

    pub(crate) fn is_timeout(&self) -> bool {
        matches!(self, Self::Timeout(_) | Self::Unreported(_) | Self::Stalled(_))
    }

    /// Whether the message might have been delivered, had it gone alone.
    pub(crate) fn may_be_anothers(&self) -> bool {
        matches!(self, Self::Invalid(_) | Self::TooLarge(_))
    }
}
