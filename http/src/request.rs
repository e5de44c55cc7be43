//! These are the parts of a request. Any of them may hold a secret, so none has `Debug`.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use awc::http::Method;
use awc::http::header::{HeaderName, HeaderValue};
use base64::Engine;
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

/// Servers take no more than this, and awc does not either.
const LONGEST_URL: usize = 65_000;
/// So much of a body is copied behind the head, so that most requests go out in one write.
const BYTES_WITH_HEAD: usize = 16 << 10;

pub struct Request<'a> {
    pub method: &'a Method,
    pub target: &'a Target,
    pub headers: &'a [Header],
    pub body: Option<&'a Bytes>,
}

/// A proxy that is to forward a request.
#[derive(Clone, Copy)]
pub(crate) struct Forwarder<'a> {
    pub authorization: Option<&'a str>,
}

impl Request<'_> {
    /// Returns its head with the start of its body, and the rest of the body. A `forwarder` gets the whole URL, as
    /// RFC 9112 requires.
    pub(crate) fn written(&self, forwarder: Option<Forwarder<'_>>) -> (Vec<u8>, &[u8]) {
        let Self { method, target, headers, body } = *self;
        let whole = body.map_or(&[][..], |body| body);
        let (start, rest) = whole.split_at(whole.len().min(BYTES_WITH_HEAD));
        let mut head = String::with_capacity(start.len() + 128 * (headers.len() + 1));
        let origin = if forwarder.is_some() { &target.origin } else { "" };
        head.extend([
            method.as_str(),
            " ",
            origin,
            target.path(),
            " HTTP/1.1\r\nhost: ",
            target.host_header(),
            "\r\n",
        ]);
        if let Some(value) = forwarder.and_then(|proxy| proxy.authorization) {
            head.extend(["proxy-authorization: ", value, "\r\n"]);
        }
        for header in headers {
            head.extend([header.name(), ": ", header.value(), "\r\n"]);
        }
        if let Some(body) = body {
            write!(head, "content-length: {}\r\n", body.len()).ok();
        }
        head.push_str("\r\n");
        let mut written = head.into_bytes();
        written.extend_from_slice(start);
        (written, rest)
    }
}

/// An `http` or `https` URL.
#[derive(Clone)]
pub struct Target {
    pub url: Url,
    /// Scheme, host and port, which is all that a connection depends on.
    pub(crate) origin: Arc<str>,
}

impl Target {
    /// Returns nothing if the URL is too long for a request.
    pub fn new(url: Url) -> Option<Self> {
        let origin = url.origin().ascii_serialization().into();
        (url.as_str().len() <= LONGEST_URL).then_some(Self { url, origin })
    }

    /// The path, with the query.
    pub(crate) fn path(&self) -> &str {
        &self.url[Position::BeforePath..Position::AfterQuery]
    }

    pub(crate) fn host_header(&self) -> &str {
        &self.url[Position::BeforeHost..Position::AfterPort]
    }

    pub(crate) fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub(crate) fn port(&self) -> u16 {
        self.url.port_or_known_default().unwrap_or_default()
    }

    /// The `host:port` that CONNECT takes.
    pub(crate) fn authority(&self) -> String {
        format!("{}:{}", self.url.host_str().unwrap_or_default(), self.port())
    }
}

/// Its name keeps its spelling, which some receivers look for.
#[derive(Clone)]
pub struct Header {
    name: Cow<'static, str>,
    value: String,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum HeaderError {
    #[error("this is not a header name: use letters, digits and hyphens")]
    Name,
    #[error("the value of the header {0} has a line break or a control character: remove it")]
    Value(String),
}

impl Header {
    pub fn new(name: &str, value: impl Into<String>) -> Result<Self, HeaderError> {
        let (checked, value) =
            (HeaderName::try_from(name).or(Err(HeaderError::Name))?, value.into());
        HeaderValue::from_bytes(value.as_bytes())
            .map_err(|_| HeaderError::Value(checked.to_string()))?;
        Ok(Self { name: name.to_owned().into(), value })
    }

    /// A header of our own making, which needs no check.
    pub fn own(name: &'static str, value: String) -> Self {
        Self { name: name.into(), value }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn value(&self) -> &str {
        &self.value
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

/// The value of the header that carries a URL's `user:password@`, if it has that.
pub fn basic_authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let credentials = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let credentials: Vec<u8> = percent_decode_str(&credentials).collect();
    Some(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(credentials)))
}
