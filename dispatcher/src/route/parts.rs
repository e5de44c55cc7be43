//! A transform's columns change the route of one request. They come from rows, so nothing in them can change the
//! host, leave the URL's own path, or set a header that belongs to the sender.

use graphpg_events_http::{Method, Target};
use graphpg_events_outbox::{BodyKind, Parts};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::error::RouteError;
use super::headers::{self, MAX_HEADERS};
use super::request::Route;

/// This leaves only what RFC 3986 calls unreserved.
const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

impl Route {
    pub(crate) fn with_parts(&self, parts: &Parts) -> Result<Self, RouteError> {
        let mut route = self.clone();
        if let Some(name) = &parts.method {
            route.method = method(name)?;
        }
        if let Some(Target { url, .. }) = &self.target
            && !(parts.path.is_empty() && parts.query.is_empty())
        {
            let url = with_query(with_path(url.clone(), &parts.path)?, &parts.query);
            route.credentials.add_url(&url);
            route.target = Some(Target::new(url).ok_or(RouteError::LongUrl)?);
        }
        if parts.body == BodyKind::Absent {
            route.headers.retain(|header| !header.is("content-type"));
        }
        if parts.headers.len() > MAX_HEADERS {
            return Err(RouteError::ManyHeaders);
        }
        for (name, value) in &parts.headers {
            if self.additions.has(name)
                || (self.has_token && name.eq_ignore_ascii_case("authorization"))
            {
                return Err(RouteError::ReservedHeader(name.to_lowercase()));
            }
            route.replace_header(headers::checked(name, value)?);
        }
        match &parts.content_type {
            Some(content_type) => route.with_content_type(content_type),
            None => Ok(route),
        }
    }
}

/// Reads one of the methods that a destination may have, in any case.
pub fn method(name: &str) -> Result<Method, RouteError> {
    [Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::GET]
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(name))
        .ok_or(RouteError::Method)
}

fn with_path(mut url: Url, segments: &[String]) -> Result<Url, RouteError> {
    let mut path = url.path().to_owned();
    for segment in segments {
        // Servers resolve dots even when they are encoded, and some decode slashes first. A segment that is left
        // with no name would turn a request for one item into one for the whole collection.
        let mut pieces = segment.split(['/', '\\']);
        if pieces.clone().any(|piece| piece == "..")
            || pieces.all(|piece| matches!(piece, "" | "."))
        {
            return Err(RouteError::Segment);
        }
        if !path.ends_with('/') {
            path.push('/');
        }
        path.extend(utf8_percent_encode(segment, ENCODED));
    }
    url.set_path(&path);
    Ok(url)
}

fn with_query(mut url: Url, pairs: &[(String, String)]) -> Url {
    let encoded = |text| utf8_percent_encode(text, ENCODED);
    let added = pairs.iter().map(|(name, value)| format!("{}={}", encoded(name), encoded(value)));
    let all = Vec::from_iter(
        url.query().filter(|own| !own.is_empty()).map(String::from).into_iter().chain(added),
    );
    if !all.is_empty() {
        url.set_query(Some(&all.join("&")));
    }
    url
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn a_row_stays_under_the_urls_own_path(
            path in prop::collection::vec(r"([./\\%?#@:;&= \t\na é]|%2e|\.\.){0,5}", 1..4),
            value in r"[&=#+%? a\né]{0,5}",
        ) {
            let own = Route::new("https://host/own/path?k=v", [], []).unwrap();
            let parts = Parts { path: path.clone(), query: vec![(value.clone(), value.clone())], ..Parts::default() };
            let Ok(route) = own.with_parts(&parts) else { return Ok(()) };
            let url = route.target.unwrap().url;
            let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8().unwrap().into_owned();
            prop_assert_eq!(Vec::from_iter(url.path_segments().unwrap().skip(2).map(decoded)), path);
            prop_assert_eq!(
                Vec::from_iter(url.query_pairs().into_owned()),
                [("k".into(), "v".into()), (value.clone(), value)]
            );
            // This is the path as a server sees it that decodes before it resolves.
            let resolved = url.join(&url.path().replace("%2F", "/").replace("%5C", "/")).unwrap();
            let rest = resolved.as_str().strip_prefix("https://host/own/path/").unwrap();
            prop_assert!(!rest.trim_matches('/').is_empty());
        }
    }
}
