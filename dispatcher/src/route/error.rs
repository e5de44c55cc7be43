//! Why a destination's settings make no route.

use graphpg_events_sealing::OpenError;
use graphpg_events_signer::{SecretError, TemplateError};

/// No message repeats a URL, a header's value or a secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum RouteError {
    #[error("the URL is invalid ({0}): write it as https://host/path")]
    Url(String),
    #[error("this is not a header name: use letters, digits and hyphens")]
    HeaderName,
    #[error("the header {0} belongs to the sender: remove it")]
    ReservedHeader(String),
    #[error("the value of the header {0} has a line break or a control character: remove it")]
    HeaderValue(String),
    #[error(transparent)]
    Placeholder(#[from] TemplateError),
    #[error("the signature scheme {0} is not in the file: add it under `webhooks.signatures`")]
    UnknownScheme(String),
    #[error("{0}: make one with `graphpg-events secret`")]
    Secret(#[from] SecretError),
    #[error(transparent)]
    Sealed(#[from] OpenError),
}
