//! An error is stored as a text for the operator, and a code that decides what a tenant may read of it.

use serde::Deserialize;

/// The kind of a stored error. Later releases read these names, and the SQL functions that end
/// events write some of them, so none may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorCode {
    /// The receiver answered with a status other than 2xx.
    HttpStatus,
    Timeout,
    /// The connection ended before a reply, or the reply was not HTTP.
    BadReply,
    InvalidUrl,
    /// The host is unknown, or the guard permits none of its addresses.
    NoPublicAddress,
    BadCertificate,
    ConnectionRefused,
    /// Connecting failed in any other way.
    CannotConnect,
    EndpointDisabled,
    EndpointDeleted,
    ContentDeleted,
    /// The cause is on the sender's side, or the code is one that this release does not know.
    #[serde(other)]
    Internal,
}

impl ErrorCode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::HttpStatus => "http_status",
            Self::Timeout => "timeout",
            Self::BadReply => "bad_reply",
            Self::InvalidUrl => "invalid_url",
            Self::NoPublicAddress => "no_public_address",
            Self::BadCertificate => "bad_certificate",
            Self::ConnectionRefused => "connection_refused",
            Self::CannotConnect => "cannot_connect",
            Self::EndpointDisabled => "endpoint_disabled",
            Self::EndpointDeleted => "endpoint_deleted",
            Self::ContentDeleted => "content_deleted",
            Self::Internal => "internal",
        }
    }
}

/// Why an event was not delivered.
#[derive(Debug, Clone)]
pub struct EventError {
    pub code: ErrorCode,
    pub text: String,
}
