//! A route says where a destination's requests go, which headers they carry, and which secrets sign
//! them.

use std::fmt;
use std::io::Write;
use std::sync::Arc;

use awc::http::Uri;
use awc::http::header::{HeaderName, HeaderValue};
use base64::Engine;
use graphpg_events_signer::{Secret, SecretError, sign};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretSlice};
use url::{Position, Url};

use crate::masking::Credentials;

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

const SVIX_HEADERS: [&str; 3] = ["svix-id", "svix-timestamp", "svix-signature"];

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
    #[error("{0}: make one with `graphpg-events secret`")]
    Secret(#[from] SecretError),
}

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
        Self::with_options(url, headers, secrets, RouteOptions::default())
    }

    pub fn with_options<'a>(
        url: &str,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        secrets: impl IntoIterator<Item = &'a str>,
        options: RouteOptions,
    ) -> Result<Self, RouteError> {
        let url = Self::check_url(url)?;
        let origin = url.origin().ascii_serialization();
        let uri = origin.parse().or(Err(RouteError::Url("its host cannot be used".into())))?;

        let mut defaults = default_headers(&url, options.content_type);
        let target = &url[Position::BeforePath..Position::AfterQuery];
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let mut head = format!("POST {target} HTTP/1.1\r\nhost: {host}\r\n");
        let mut header_names = Vec::new();
        let mut credentials = Credentials::default();
        credentials.add_url(&url);
        for (name, value) in headers {
            // An endpoint may have had such a header since before ours were turned on.
            if options.svix_headers
                && SVIX_HEADERS.iter().any(|ours| name.eq_ignore_ascii_case(ours))
            {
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
        let mut parsed_secrets = Vec::new();
        for secret in secrets {
            parsed_secrets.push(secret.parse()?);
            // It is never sent, but the receiver has it too.
            credentials.add(secret.strip_prefix("whsec_").unwrap_or(secret));
        }
        Ok(Self {
            origin: origin.into(),
            uri,
            head: head.into_bytes().into(),
            prefixes: if options.svix_headers { &["webhook", "svix"] } else { &["webhook"] },
            secrets: parsed_secrets,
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
        Self { head: head.into(), ..self.clone() }
    }

    pub fn check_url(url: &str) -> Result<Url, RouteError> {
        let url = Url::parse(url).map_err(|error| RouteError::Url(error.to_string()))?;
        match url.scheme() {
            "http" | "https" => Ok(url),
            _ => Err(RouteError::Url("it is neither http nor https".into())),
        }
    }

    pub fn check_header(name: &str, value: &str) -> Result<(), RouteError> {
        let name = HeaderName::try_from(name).or(Err(RouteError::HeaderName))?;
        if name.as_str().starts_with("webhook-") || RESERVED_HEADERS.contains(&name.as_str()) {
            return Err(RouteError::ReservedHeader(name.to_string()));
        }
        if HeaderValue::from_bytes(value.trim().as_bytes()).is_err() {
            return Err(RouteError::HeaderValue(name.to_string()));
        }
        Ok(())
    }

    /// Builds and signs the whole request, so that it can go out in one write.
    pub(crate) fn request(
        &self,
        id: &str,
        timestamp: u64,
        token: Option<&str>,
        body: &[u8],
    ) -> Vec<u8> {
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
        let mut request = Vec::with_capacity(head.len() + body.len() + 200 * self.prefixes.len());
        request.extend_from_slice(head);
        write!(request, "content-length: {}\r\n", body.len()).ok();
        request
    }
}

/// A header that is sent unless the destination has one of the same name.
struct DefaultHeader {
    name: &'static str,
    value: String,
}

fn default_headers(url: &Url, content_type: &str) -> Vec<DefaultHeader> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_has_the_urls_credentials_and_the_users_headers() {
        let route =
            Route::new("http://u:p%40@0x7f.1:443/a b?q=1#f", [("User-Agent", "mine")], []).unwrap();
        let expected = "POST /a%20b?q=1 HTTP/1.1\r\nhost: 127.0.0.1:443\r\nUser-Agent: mine\r\ncontent-type: application/json\r\n\
            authorization: Basic dTpwQA==\r\ncontent-length: 2\r\nwebhook-id: i\r\nwebhook-timestamp: 7\r\n\r\n{}";
        assert_eq!(String::from_utf8(route.request("i", 7, None, b"{}")).unwrap(), expected);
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
