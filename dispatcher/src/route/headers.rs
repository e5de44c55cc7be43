//! The headers that a user may set, and those that are sent where the user sets none.

use awc::http::header::{HeaderName, HeaderValue};
use base64::Engine;
use percent_encoding::percent_decode_str;
use url::Url;

use super::error::RouteError;

const USER_AGENT: &str = concat!("graphpg-events/", env!("CARGO_PKG_VERSION"));

/// A user may set neither these headers nor any `webhook-*`. The schema's `check_headers` has the
/// same list.
const RESERVED_HEADERS: &[&str] = &[
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

pub(super) const SVIX_HEADERS: [&str; 3] = ["svix-id", "svix-timestamp", "svix-signature"];

pub(super) fn check(name: &str, value: &str) -> Result<(), RouteError> {
    let name = HeaderName::try_from(name).or(Err(RouteError::HeaderName))?;
    if name.as_str().starts_with("webhook-") || RESERVED_HEADERS.contains(&name.as_str()) {
        return Err(RouteError::ReservedHeader(name.to_string()));
    }
    if HeaderValue::from_bytes(value.trim().as_bytes()).is_err() {
        return Err(RouteError::HeaderValue(name.to_string()));
    }
    Ok(())
}

/// A header that is sent unless the destination has one of the same name.
pub(super) struct DefaultHeader {
    pub name: &'static str,
    pub value: String,
}

pub(super) fn default_headers(url: &Url, content_type: &str) -> Vec<DefaultHeader> {
    let mut headers = vec![
        DefaultHeader { name: "content-type", value: content_type.into() },
        DefaultHeader { name: "user-agent", value: USER_AGENT.into() },
    ];
    if let Some(value) = basic_authorization(url) {
        headers.push(DefaultHeader { name: "authorization", value });
    }
    headers
}

/// The value of the header that carries a URL's `user:password@`, if it has that.
pub(crate) fn basic_authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let credentials: Vec<u8> = percent_decode_str(&credentials).collect();
    Some(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(credentials)))
}
