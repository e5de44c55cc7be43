//! The headers that a user may set, and those that are sent where the user sets none.

use graphpg_events_http::{Header, basic_authorization};
use url::Url;

use super::error::RouteError;

pub const MAX_HEADERS: usize = 64;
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

pub(super) fn checked(name: &str, value: &str) -> Result<Header, RouteError> {
    let lower_case = name.to_ascii_lowercase();
    let header = Header::new(name, value.trim())?;
    if lower_case.starts_with("webhook-") || RESERVED_HEADERS.contains(&lower_case.as_str()) {
        return Err(RouteError::ReservedHeader(lower_case));
    }
    Ok(header)
}

/// The headers that are sent unless the destination has one of the same name. A queue has no URL.
pub(super) fn default_headers(
    url: Option<&Url>,
    content_type: &str,
) -> Vec<(&'static str, String)> {
    let mut headers = vec![("content-type", content_type.into())];
    if let Some(url) = url {
        headers.push(("user-agent", USER_AGENT.into()));
        headers.extend(basic_authorization(url).map(|value| ("authorization", value)));
    }
    headers
}
