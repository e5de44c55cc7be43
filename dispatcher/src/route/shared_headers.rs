//! The headers of `webhooks.headers` go to every endpoint, with their placeholders filled in.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

use graphpg_events_http::{Header, HeaderError};
use graphpg_events_outbox::Traceparent;
use graphpg_events_signer::{Part, Template};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::error::RouteError;
use super::headers;
use crate::masking::Credentials;

/// Every byte outside ASCII is encoded too.
const ENCODED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

#[derive(Clone, Copy, PartialEq)]
enum Placeholder {
    Id,
    Type,
    Tenant,
    Timestamp,
    Attempt,
    Version,
}

const PLACEHOLDERS: [(&str, Placeholder); 6] = [
    ("id", Placeholder::Id),
    ("type", Placeholder::Type),
    ("tenant", Placeholder::Tenant),
    ("timestamp", Placeholder::Timestamp),
    ("attempt", Placeholder::Attempt),
    ("version", Placeholder::Version),
];

/// What a request's headers say of its event.
pub(crate) struct Subject<'a> {
    /// The `webhook-id`.
    pub id: String,
    pub event_type: &'a str,
    /// The first is 1.
    pub attempt: i32,
    pub traceparent: Option<Traceparent>,
}

/// One entry of `webhooks.headers`.
#[derive(Clone)]
pub struct SharedHeader {
    name: Arc<str>,
    value: Arc<Template<Placeholder>>,
}

impl fmt::Debug for SharedHeader {
    /// The value may be a credential.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedHeader({})", self.name)
    }
}

impl SharedHeader {
    pub fn new(name: &str, value: &str) -> Result<Self, RouteError> {
        headers::checked(name, value)?;
        let value = Template::parse(value.trim(), &PLACEHOLDERS)?;
        Ok(Self { name: name.into(), value: Arc::new(value) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

/// The shared headers of one endpoint.
#[derive(Clone, Default)]
pub(crate) struct SharedHeaders {
    headers: Vec<SharedHeader>,
    /// This and the version are encoded already.
    tenant: String,
    version: String,
}

impl SharedHeaders {
    pub(crate) fn new(headers: &[SharedHeader], tenant: &str, version: &str) -> Self {
        Self {
            headers: headers.to_vec(),
            tenant: sendable(tenant).into(),
            version: sendable(version).into(),
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.headers.iter().map(SharedHeader::name)
    }

    pub(super) fn remove(&mut self, name: &str) {
        self.headers.retain(|header| !header.name.eq_ignore_ascii_case(name));
    }

    /// What fills a placeholder is no secret, nor is a short text between two, such as a colon.
    pub(super) fn add_credentials(&self, credentials: &mut Credentials) {
        for header in &self.headers {
            let parts = header.value.parts();
            for part in parts {
                if let Part::Text(text) = part
                    && (parts.len() == 1 || text.len() >= 8)
                {
                    credentials.add_header(&header.name, text.trim());
                }
            }
        }
    }

    pub(super) fn write(
        &self,
        headers: &mut Vec<Header>,
        subject: &Subject<'_>,
        timestamp: u64,
    ) -> Result<(), HeaderError> {
        for header in &self.headers {
            let mut value = String::new();
            for part in header.value.parts() {
                let text: &dyn fmt::Display = match part {
                    Part::Text(text) => text,
                    Part::Placeholder(Placeholder::Id) => &subject.id,
                    Part::Placeholder(Placeholder::Type) => &sendable(subject.event_type),
                    Part::Placeholder(Placeholder::Tenant) => &self.tenant,
                    Part::Placeholder(Placeholder::Timestamp) => &timestamp,
                    Part::Placeholder(Placeholder::Attempt) => &subject.attempt,
                    Part::Placeholder(Placeholder::Version) => &self.version,
                };
                write!(value, "{text}").ok();
            }
            headers.push(Header::new(&header.name, value)?);
        }
        Ok(())
    }
}

/// Percent-encodes a value unless every receiver would read it as it is.
pub(crate) fn sendable(value: &str) -> Cow<'_, str> {
    if value == value.trim() && value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return value.into();
    }
    utf8_percent_encode(value, ENCODED).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_that_a_header_cannot_hold_is_encoded() {
        assert_eq!(sendable("50% off, a/b"), "50% off, a/b");
        assert_eq!(sendable("5% é\r\nhost: x"), "5%25%20%C3%A9%0D%0Ahost:%20x");
        assert_eq!(sendable("a "), "a%20");
    }
}
