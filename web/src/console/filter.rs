//! This reads a filter on events from the fields of a search.

use graphpg_events_admin::{Filter, parse_status, parse_trace};

use crate::fields::{Fields, Mistake};

const NAMES: [&str; 12] = [
    "status", "trigger", "tenant", "endpoint", "message", "since", "until", "type", "tag", "trace",
    "key", "contains",
];

pub(super) fn filter(fields: &Fields) -> Result<Filter, Mistake> {
    let any_status = fields.get("status") == Some("any");
    let status = fields
        .get("status")
        .filter(|_| !any_status)
        .map(parse_status)
        .transpose()
        .map_err(|error| Mistake::new("status", error))?;
    let key = fields
        .get("key")
        .map(str::parse)
        .transpose()
        .map_err(|error| Mistake::new("key", error))?;
    Ok(Filter {
        status,
        any_status,
        trigger: fields.get("trigger").map(Into::into),
        tenant: fields.exact("tenant").map(Into::into),
        endpoint: fields.get("endpoint").map(Into::into),
        message: fields.get("message").map(Into::into),
        since: fields.time("since")?,
        until: fields.time("until")?,
        event_type: fields.get("type").map(Into::into),
        tag: fields.exact("tag").map(String::from),
        trace: fields
            .get("trace")
            .map(parse_trace)
            .transpose()
            .map_err(|error| Mistake::new("trace", error))?,
        keys: Vec::from_iter(key),
        contains: fields.get("contains").map(Into::into),
        unchecked: false,
    })
}

/// The fields of that filter as they were typed, for a link or a form to send again.
pub(super) fn typed_filter(fields: &Fields) -> Vec<(&'static str, &str)> {
    NAMES.into_iter().filter_map(|name| Some((name, fields.exact(name)?))).collect()
}
