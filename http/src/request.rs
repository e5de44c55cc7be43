//! These are the parts of a request. Any of them may hold a secret, so none has `Debug`.

use std::sync::Arc;

use awc::http::header::{HeaderName, HeaderValue};
use awc::http::{Method, Uri};
use base64::Engine;
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

pub struct Request<'a> {
    pub method: &'a Method,
    pub target: &'a Target,
    pub headers: &'a [Header],
    pub body: Option<&'a Bytes>,
}

/// An `http` or `https` URL, in the forms that a request needs.
#[derive(Clone)]
pub struct Target {
    pub url: Url,
    /// Scheme, host and port, which is all that a connection depends on.
    pub(crate) origin: Arc<str>,
    pub(crate) host_header: HeaderValue,
    /// The path and the query. awc is handed a connection that is open already, so the rest is always the same.
    pub(crate) uri: Uri,
}

impl Target {
    /// Returns nothing if the URL is too long for a request.
    pub fn new(url: Url) -> Option<Self> {
        let path = &url[Position::BeforePath..Position::AfterQuery];
        Some(Self {
            origin: url.origin().ascii_serialization().into(),
            host_header: url[Position::BeforeHost..Position::AfterPort].parse().ok()?,
            uri: format!("http://connected{path}").parse().ok()?,
            url,
        })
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

#[derive(Clone)]
pub struct Header {
    pub(crate) name: HeaderName,
    /// The name as it was given, if that has a capital.
    pub(crate) spelling: Option<Arc<str>>,
    pub(crate) value: HeaderValue,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum HeaderError {
    #[error("this is not a header name: use letters, digits and hyphens")]
    Name,
    #[error("the value of the header {0} has a line break or a control character: remove it")]
    Value(String),
}

impl Header {
    pub fn new(given: &str, value: impl AsRef<[u8]>) -> Result<Self, HeaderError> {
        let name = HeaderName::try_from(given).or(Err(HeaderError::Name))?;
        let value = HeaderValue::from_bytes(value.as_ref())
            .map_err(|_| HeaderError::Value(name.to_string()))?;
        Ok(Self { spelling: (name.as_str() != given).then(|| given.into()), name, value })
    }

    pub fn name(&self) -> &str {
        self.spelling.as_deref().unwrap_or(self.name.as_str())
    }

    pub fn value(&self) -> &str {
        str::from_utf8(self.value.as_bytes()).unwrap_or_default()
    }

    pub fn is(&self, name: &str) -> bool {
        self.name == name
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
