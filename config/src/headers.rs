//! The `headers` of a destination, and those under `events.webhooks`.

use std::collections::BTreeMap;
use std::sync::Arc;

use graphpg_events_dispatcher::{MAX_HEADERS, Route, RouteError, RouteOptions, SharedHeader};
use graphpg_events_signer::Scheme;
use secrecy::ExposeSecret;

use crate::error::Mistake;
use crate::rules::check_count;
use crate::values::Hidden;

/// Checks the headers, none of which may be one that these schemes set.
pub(crate) fn checked<'a, 'b>(
    headers: &'a BTreeMap<String, Hidden>,
    schemes: impl IntoIterator<Item = &'b Arc<Scheme>>,
) -> Result<Vec<(&'a str, &'a str)>, Mistake> {
    check_count("headers", headers.len(), MAX_HEADERS)?;
    let taken = Vec::from_iter(schemes.into_iter().flat_map(|scheme| scheme.header_names()));
    let mut checked = Vec::new();
    for (name, Hidden(value)) in headers {
        let value = value.expose_secret();
        Route::check_header(name, value).map_err(|error| Mistake::at(&["headers", name], error))?;
        if taken.iter().any(|taken| name.eq_ignore_ascii_case(taken)) {
            return Err(Mistake::at(&["headers", name], "a signature has this header: remove it"));
        }
        checked.push((name.as_str(), value));
    }
    Ok(checked)
}

pub(crate) fn for_endpoints(
    headers: &BTreeMap<String, Hidden>,
    schemes: &BTreeMap<String, Arc<Scheme>>,
    options: RouteOptions,
) -> Result<Vec<SharedHeader>, Mistake> {
    let mut shared: Vec<SharedHeader> = Vec::new();
    for (name, value) in checked(headers, schemes.values())? {
        let path = ["headers", name];
        if options.reserves(name) {
            return Err(Mistake::at(&path, RouteError::ReservedHeader(name.into())));
        }
        if shared.iter().any(|earlier| name.eq_ignore_ascii_case(earlier.name())) {
            return Err(Mistake::at(&path, "another header has this name: remove one"));
        }
        shared.push(SharedHeader::new(name, value).map_err(|error| Mistake::at(&path, error))?);
    }
    Ok(shared)
}
