//! This file checks a destination's URL, headers and secrets once, and writes the headers of each request.

use std::fmt;

use graphpg_events_http::{Header, Method, Target};
use graphpg_events_signer::{Scheme, Secret, SecretError, sign};
use url::Url;

use super::additions::Additions;
use super::error::RouteError;
use super::headers::{self, SVIX_HEADERS, default_headers};
use super::shared_headers::Subject;
use crate::masking::Credentials;

const WEBHOOK_HEADERS: [&str; 3] = ["webhook-id", "webhook-timestamp", "webhook-signature"];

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
    pub method: Method,
    /// The route to a queue has none, nor has that of an endpoint that fetches.
    pub(crate) target: Option<Target>,
    /// Whether the transport adds an OAuth2 token.
    pub has_token: bool,
    /// Those that every request has.
    pub(super) headers: Vec<Header>,
    svix_headers: bool,
    pub secrets: Vec<Secret>,
    pub(super) additions: Additions,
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
        Self::with_options(
            Some(url),
            headers,
            secrets,
            RouteOptions::default(),
            Additions::default(),
        )
    }

    pub fn with_options<'a>(
        url: Option<&str>,
        headers: impl IntoIterator<Item = (&'a str, &'a str)>,
        secrets: impl IntoIterator<Item = &'a str>,
        options: RouteOptions,
        additions: Additions,
    ) -> Result<Self, RouteError> {
        let url = url.map(Self::check_url).transpose()?;
        let mut route = Self {
            method: Method::POST,
            target: url
                .clone()
                .map(|url| Target::new(url).ok_or(RouteError::LongUrl))
                .transpose()?,
            has_token: false,
            headers: Vec::new(),
            svix_headers: options.svix_headers,
            secrets: Vec::new(),
            additions,
            header_names: Vec::new(),
            credentials: Credentials::default(),
        };
        for (name, value) in headers {
            // An endpoint may have had such a header since before ours were turned on.
            if !options.reserves(name) && !route.additions.has(name) {
                route.header_names.push(name.to_owned());
                route.add_header(headers::checked(name, value)?);
            }
        }
        for (name, value) in default_headers(url.as_ref(), options.content_type) {
            if !route.additions.has(name) && !route.headers.iter().any(|own| own.is(name)) {
                route.add_header(Header::own(name, value));
            }
        }
        url.inspect(|url| route.credentials.add_url(url));
        route.additions.shared_headers.add_credentials(&mut route.credentials);
        for secret in secrets {
            route.secrets.push(standard_secret(secret)?);
            // It is never sent, but the receiver has it too.
            route.credentials.add(secret.strip_prefix("whsec_").unwrap_or(secret));
        }
        Ok(route)
    }

    fn add_header(&mut self, header: Header) {
        self.credentials.add_header(header.name(), header.value());
        self.headers.push(header);
    }

    pub(super) fn replace_header(&mut self, header: Header) {
        self.headers.retain(|own| !own.is(header.name()));
        self.add_header(header);
    }

    /// The route for one body that has a content type of its own.
    pub(crate) fn with_content_type(&self, content_type: &str) -> Result<Self, RouteError> {
        let mut route = self.clone();
        route.replace_header(Header::new("content-type", content_type)?);
        route.additions.shared_headers.remove("content-type");
        Ok(route)
    }

    pub fn is_https(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.url.scheme() == "https")
    }

    /// The most headers that a request has, unless a transform adds some.
    pub fn header_count(&self) -> usize {
        let own = ["webhook-id", "webhook-timestamp", "traceparent"].len();
        let signatures = self.scheme().map_or(0, |scheme| scheme.header_names().count());
        self.headers.len() + own + usize::from(!self.secrets.is_empty()) + signatures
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
        headers::checked(name, value).map(drop)
    }

    /// The URL and the headers of a request that is no webhook.
    pub(crate) fn unsigned(&self) -> Option<(&Target, &[Header])> {
        Some((self.target.as_ref()?, &self.headers))
    }

    /// All the headers of one request.
    pub(crate) fn signed_headers(
        &self,
        subject: &Subject<'_>,
        timestamp: u64,
        body: &[u8],
    ) -> Result<Vec<Header>, RouteError> {
        let (id, time) = (&subject.id, &timestamp.to_string());
        let mut headers = Vec::with_capacity(self.headers.len() + WEBHOOK_HEADERS.len());
        headers.extend_from_slice(&self.headers);
        if let Some(traceparent) = subject.traceparent {
            headers.retain(|own| !own.is("traceparent"));
            headers.push(Header::own("traceparent", traceparent.to_string()));
        }
        let signature =
            (!self.secrets.is_empty()).then(|| sign(&self.secrets, id, timestamp, body));
        for names in [WEBHOOK_HEADERS].into_iter().chain(self.svix_headers.then_some(SVIX_HEADERS))
        {
            for (name, value) in names.into_iter().zip([id, time].into_iter().chain(&signature)) {
                headers.push(Header::own(name, value.clone()));
            }
        }
        if let Some(signature) = &self.additions.signature {
            signature.write(&mut headers, id, timestamp, body)?;
        }
        self.additions.shared_headers.write(&mut headers, subject, timestamp)?;
        Ok(headers)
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
        let subject = Subject { id: "i".into(), event_type: "", attempt: 1, traceparent: None };
        let headers = route.signed_headers(&subject, 7, b"{}").unwrap();
        assert_eq!(
            Vec::from_iter(headers.iter().map(|header| (header.name(), header.value()))),
            [
                ("User-Agent", "mine"),
                ("content-type", "application/json"),
                ("authorization", "Basic dTpwQA=="),
                ("webhook-id", "i"),
                ("webhook-timestamp", "7")
            ]
        );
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
