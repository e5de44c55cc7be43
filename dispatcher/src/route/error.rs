//! Why a destination's settings make no route.

use graphpg_events_http::HeaderError;
use graphpg_events_sealing::OpenError;
use graphpg_events_signer::{SecretError, TemplateError};

/// No message repeats a URL, a header's value or a secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RouteError {
    #[error("the URL is invalid ({0}): write it as https://host/path")]
    Url(String),
    #[error("the URL is over the limit of 65,000 bytes: shorten it")]
    LongUrl,
    #[error("the method is none of POST, PUT, PATCH, DELETE and GET: use one of those")]
    Method,
    #[error(
        "an item of `path` is NULL, is empty or leads upward, as `..` does: leave such events out"
    )]
    Segment,
    #[error("there are more headers than the limit of 64: remove some")]
    ManyHeaders,
    #[error(transparent)]
    Header(#[from] HeaderError),
    #[error("the header {0} belongs to the sender: remove it")]
    ReservedHeader(String),
    #[error(transparent)]
    Placeholder(#[from] TemplateError),
    #[error("the signature scheme {0} is not in the file: add it under `webhooks.signatures`")]
    UnknownScheme(String),
    #[error("{0}: make one with `graphpg-events secret`")]
    Secret(#[from] SecretError),
    #[error(transparent)]
    Sealed(#[from] OpenError),
}
