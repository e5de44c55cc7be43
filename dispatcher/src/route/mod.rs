//! A route says where a destination's requests go, which headers they carry, and which secrets sign
//! them.

mod additions;
mod error;
mod headers;
mod shared_headers;
mod signature;

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use awc::http::Uri;
use graphpg_events_signer::{Scheme, Secret, SecretError, sign};
use secrecy::{ExposeSecret, SecretSlice};
use url::{Position, Url};

pub use self::additions::Additions;
pub use self::error::RouteError;
pub(crate) use self::headers::basic_authorization;
use self::headers::{SVIX_HEADERS, default_headers};
pub use self::shared_headers::SharedHeader;
pub(crate) use self::shared_headers::{SharedHeaders, Subject};
pub use self::signature::Signature;
use crate::masking::Credentials;

/// What a destination's format and settings add to its requests.
#[derive(Debug, Clone, Copy)]
pub struct RouteOptions {
    pub content_type: &'static str,
    /// Whether each `webhook-*` header is also sent as `svix-*`.
    pub svix_headers: bool,
}

impl Default for RouteOptions {
    fn default() -> Self {
        Self { content_type: "application/json", svix_headers: false }
    }
}

impl RouteOptions {
    /// Whether these options have the sender set a header of this name.
    pub fn reserves(&self, name: &str) -> bool {
        self.svix_headers && SVIX_HEADERS.iter().any(|ours| name.eq_ignore_ascii_case(ours))
    }
}

#[derive(Clone)]
pub struct Route {
    /// Scheme, host and port, which is all that a connection depends on.
    pub(crate) origin: Arc<str>,
    pub(crate) uri: Uri,
    /// The lines that every request starts with.
    head: SecretSlice<u8>,
    /// What the names of the id, timestamp and signature headers start with.
    prefixes: &'static [&'static str],
    pub secrets: Vec<Secret>,
    additions: Additions,
    /// The names of the destination's own headers.
    pub header_names: Vec<String>,
    /// What a stored reply must not repeat.
    pub(crate) credentials: Credentials,
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Route(..)")
    }
}

impl Route {
    pub fn new<'a>(
        url: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        secrets: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, RouteError> {
        Self::with_options(url, headers, secrets, RouteOptions::default(), Additions::default())
    }

    pub fn with_options<'a>(
        url: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        secrets: impl IntoIterator<Item = &'a str>,
        options: RouteOptions,
        additions: Additions,
    ) -> Result<Self, RouteError> {
        let url = Self::check_url(url)?;
        let origin = url.origin().ascii_serialization();
        let uri = origin.parse().or(Err(RouteError::Url("its host cannot be used".into())))?;

        let mut defaults = default_headers(&url, options.content_type);
        defaults.retain(|default| !additions.has(default.name));
        let target = &url[Position::BeforePath..Position::AfterQuery];
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let mut head = format!("POST {target} HTTP/1.1\r\nhost: {host}\r\n");
        let mut header_names = Vec::new();
        let mut credentials = Credentials::default();
        credentials.add_url(&url);
        for (name, value) in headers {
            // An endpoint may have had such a header since before ours were turned on.
            if options.reserves(name) || additions.has(name) {
                continue;
            }
            header_names.push(name.to_owned());
            Self::check_header(name, value)?;
            defaults.retain(|default| !name.eq_ignore_ascii_case(default.name));
            head.extend([name, ": ", value.trim(), "\r\n"]);
            credentials.add_header(name, value.trim());
        }
        for default in &defaults {
            head.extend([default.name, ": ", &default.value, "\r\n"]);
            credentials.add_header(default.name, &default.value);
        }
        additions.shared_headers.add_credentials(&mut credentials);
        let mut parsed_secrets = Vec::new();
        for secret in secrets {
            parsed_secrets.push(standard_secret(secret)?);
            // It is never sent, but the receiver has it too.
            credentials.add(secret.strip_prefix("whsec_").unwrap_or(secret));
        }
        Ok(Self {
            origin: origin.into(),
            uri,
            head: head.into_bytes().into(),
            prefixes: if options.svix_headers { &["webhook", "svix"] } else { &["webhook"] },
            secrets: parsed_secrets,
            additions,
            header_names,
            credentials,
        })
    }

    /// The route for one body that has a content type of its own.
    pub(crate) fn with_content_type(&self, content_type: &str) -> Self {
        const NAME: &[u8] = b"content-type: ";
        let mut head = Vec::new();
        for line in self.head.expose_secret().split_inclusive(|byte| *byte == b'\n') {
            if !line.to_ascii_lowercase().starts_with(NAME) {
                head.extend_from_slice(line);
            }
        }
        head.extend([NAME, content_type.as_bytes(), b"\r\n"].concat());
        let mut route = Self { head: head.into(), ..self.clone() };
        route.additions.shared_headers.remove("content-type");
        route
    }

    /// The scheme that signs its requests beside Standard Webhooks.
    pub fn scheme(&self) -> Option<&Scheme> {
        self.additions.signature.as_ref().map(|signature| &*signature.scheme)
    }

    pub fn check_url(url: &str) -> Result<Url, RouteError> {
        let url = Url::parse(url).map_err(|error| RouteError::Url(error.to_string()))?;
        match url.scheme() {
            "http" | "https" => Ok(url),
            _ => Err(RouteError::Url("it is neither http nor https".into())),
        }
    }

    pub fn check_header(name: &str, value: &str) -> Result<(), RouteError> {
        headers::check(name, value)
    }

    /// Builds and signs the whole request, so that it can go out in one write.
    pub(crate) fn request(
        &self,
        subject: &Subject<'_>,
        timestamp: u64,
        token: Option<&str>,
        body: &[u8],
    ) -> Vec<u8> {
        let id = &subject.id;
        let mut request = self.start_request(body);
        if let Some(token) = token {
            write!(request, "authorization: Bearer {token}\r\n").ok();
        }
        let signature =
            (!self.secrets.is_empty()).then(|| sign(&self.secrets, id, timestamp, body));
        for prefix in self.prefixes {
            write!(request, "{prefix}-id: {id}\r\n{prefix}-timestamp: {timestamp}\r\n").ok();
            if let Some(signature) = &signature {
                write!(request, "{prefix}-signature: {signature}\r\n").ok();
            }
        }
        if let Some(signature) = &self.additions.signature {
            signature.write(&mut request, id, timestamp, body);
        }
        self.additions.shared_headers.write(&mut request, subject, timestamp);
        request.extend_from_slice(b"\r\n");
        request.extend_from_slice(body);
        request
    }

    /// Builds a request that is no webhook.
    pub(crate) fn unsigned_request(&self, body: &[u8]) -> Vec<u8> {
        [&self.start_request(body)[..], b"\r\n", body].concat()
    }

    /// Writes the headers that every request has, and reserves room for the rest.
    fn start_request(&self, body: &[u8]) -> Vec<u8> {
        let head = self.head.expose_secret();
        let room = 200 * (self.prefixes.len() + self.additions.count());
        let mut request = Vec::with_capacity(head.len() + body.len() + room);
        request.extend_from_slice(head);
        write!(request, "content-length: {}\r\n", body.len()).ok();
        request
    }
}

/// A secret that was made for another scheme can start with `whsec_` and be no base64. Its key for Standard
/// Webhooks is then its own bytes, like that of a secret with no prefix.
fn standard_secret(text: &str) -> Result<Secret, SecretError> {
    text.parse().or_else(|_| Secret::encode(text.as_bytes()).parse())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_has_the_urls_credentials_and_the_users_headers() {
        let route =
            Route::new("http://u:p%40@0x7f.1:443/a b?q=1#f", [("User-Agent", "mine")], []).unwrap();
        let expected = "POST /a%20b?q=1 HTTP/1.1\r\nhost: 127.0.0.1:443\r\nUser-Agent: mine\r\ncontent-type: application/json\r\n\
            authorization: Basic dTpwQA==\r\ncontent-length: 2\r\nwebhook-id: i\r\nwebhook-timestamp: 7\r\n\r\n{}";
        let subject = Subject { id: "i".into(), event_type: "", attempt: 1 };
        assert_eq!(String::from_utf8(route.request(&subject, 7, None, b"{}")).unwrap(), expected);
    }

    #[test]
    fn what_could_change_the_framing_is_refused() {
        for header in
            [("Webhook-Id", "x"), ("Content-Length", "1"), ("a b", "x"), ("a", "x\r\nb: y")]
        {
            assert!(Route::new("http://localhost", [header], []).is_err(), "{header:?}");
        }
        for url in ["ftp://localhost", "localhost/x", "http://localhost:99999"] {
            assert!(Route::new(url, [], []).is_err(), "{url}");
        }
    }
}
