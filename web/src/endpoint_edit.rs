//! This reads the form of an endpoint's settings, and stores it. Its fields have the API's names, so that
//! an error finds its field.
//!
//! The form also carries what it first showed. Only what differs from that is stored, so saving it does not
//! undo a change that was made elsewhere in the meantime.

use std::collections::BTreeMap;

use graphpg_events_admin::{
    Admin, EndpointSummary, OneTenant, SelfService, Subscription, is_invisible, trimmed,
};
use graphpg_events_client::{EndpointPatch, NewEndpoint};
use graphpg_events_config::Config;
use graphpg_events_filter::{Filter, FilterError};
use graphpg_events_outbox::{EndpointId, POLL};

use crate::fields::{Fields, SHOWN};
use crate::list_edit::ListEdit;
use crate::public::{Error, check_address};

/// The name of the button that tries the filter, and stores nothing.
pub(crate) const TRY: &str = "try";
/// The values of the field `delivery`.
pub(crate) const SEND: &str = "send";
pub(crate) const FETCH: &str = "fetch";

/// The payload version that a new endpoint gets.
pub(crate) fn default_version(config: &Config) -> Option<&str> {
    config.capture.webhooks.as_ref()?.default_version.as_deref()
}

/// What the form of a new endpoint holds before anything is typed.
pub(crate) fn defaults(config: &Config) -> Fields {
    let mut fields = Fields::default();
    if let Some(version) = default_version(config) {
        fields.push("payloadVersion", version);
    }
    fields
}

/// What the form holds before anything is typed.
pub(crate) fn fields_of(endpoint: &EndpointSummary) -> Fields {
    let mut fields = Fields::default();
    let mut push = |name: &str, value: &str| {
        // A browser would change these line breaks, which would then look like an edit.
        let value = value.replace("\r\n", "\n").replace('\r', "\n");
        fields.push(name, &value);
        fields.push(&format!("{SHOWN}{name}"), value);
    };
    push("delivery", if endpoint.fetches() { FETCH } else { SEND });
    push("url", if endpoint.fetches() { "" } else { &endpoint.url });
    push("description", endpoint.description.as_deref().unwrap_or_default());
    for name in endpoint.event_types.iter().flatten() {
        push("eventTypes", name);
    }
    push("eventPatterns", &endpoint.event_patterns.as_deref().unwrap_or_default().join("\n"));
    push("channels", &endpoint.channels.as_deref().unwrap_or_default().join("\n"));
    if let Some(rate) = endpoint.rate_limit {
        push("throttleRate", &rate.to_string());
    }
    push("filter", endpoint.filter.as_deref().map_or("", |filter| filter.get()));
    push("payloadVersion", endpoint.version.as_deref().unwrap_or_default());
    push("signature", endpoint.signature.as_deref().unwrap_or_default());
    fields
}

pub(crate) async fn create(
    admin: &Admin<SelfService>,
    fields: &Fields,
) -> Result<EndpointId, Error> {
    let (url, patch, headers) = (url(fields)?, patch(fields, None)?, header_changes(fields)?);
    check_address(admin.config(), &url)?;
    let store = async |admin: &Admin<SelfService>| {
        let id = admin.create_endpoint(&NewEndpoint::new(&url)).await?.id.as_str().into();
        admin.update_endpoint(&id, &patch).await?;
        store_filter(admin, &id, fields).await?;
        admin.change_headers(&id, headers).await?;
        Ok(id)
    };
    admin.in_transaction(store).await
}

pub(crate) async fn update<S: OneTenant>(
    admin: &Admin<S>,
    endpoint: &EndpointSummary,
    fields: &Fields,
) -> Result<(), Error> {
    let headers = header_changes(fields)?;
    let is_url_edited = is_edited(fields, "url") || is_edited(fields, "delivery");
    let typed_url = if is_url_edited { url(fields)? } else { endpoint.url.clone() };
    let new_url = Some(typed_url.as_str()).filter(|url| *url != endpoint.url);
    if let Some(url) = new_url {
        check_address(admin.config(), url)?;
    }
    let store = async |admin: &Admin<S>| {
        // This locks the endpoint, so its lists stay as they are read here.
        admin.change_headers(&endpoint.id, headers).await?;
        store_filter(admin, &endpoint.id, fields).await?;
        let mut patch = patch(fields, Some(&admin.endpoint(endpoint.id.as_str()).await?))?;
        if let Some(url) = new_url {
            patch = patch.url(url);
        }
        Ok(admin.update_endpoint(&endpoint.id, &patch).await?)
    };
    admin.in_transaction(store).await
}

/// It is stored by itself, because PostgreSQL names no field when it refuses JSON, such as one with a NUL.
async fn store_filter(
    admin: &Admin<impl OneTenant>,
    id: &EndpointId,
    fields: &Fields,
) -> Result<(), Error> {
    if !is_edited(fields, "filter") {
        return Ok(());
    }
    filter(fields)?;
    let patch = EndpointPatch::default().filter(fields.get("filter"));
    admin
        .update_endpoint(id, &patch)
        .await
        .map_err(|error| Error::from(error).renaming("", "filter"))
}

/// A field that the form has left out is not edited.
fn is_edited(fields: &Fields, name: &str) -> bool {
    fields.has(name) && fields.exact(name) != fields.exact(&format!("{SHOWN}{name}"))
}

fn url(fields: &Fields) -> Result<String, Error> {
    match fields.get("url") {
        _ if fields.get("delivery") == Some(FETCH) => Ok(POLL.into()),
        Some(url) => Ok(url.replace(is_invisible, "")),
        None => Err(Error::invalid("url", "is needed: say where to send messages")),
    }
}

/// The edits to all but the URL, the headers and the filter.
fn patch(fields: &Fields, stored: Option<&EndpointSummary>) -> Result<EndpointPatch, Error> {
    let mut patch = EndpointPatch::default();
    if is_edited(fields, "description") {
        patch = patch.description(fields.get("description"));
    }
    if is_edited(fields, "throttleRate") {
        patch = patch.rate_limit(rate(fields)?);
    }
    // A new endpoint gets the version that its form has, also if that is none, and whatever the default is by now.
    if is_edited(fields, "payloadVersion") || (stored.is_none() && fields.has("payloadVersion")) {
        patch = patch.version(fields.exact("payloadVersion"));
    }
    if is_edited(fields, "signature") {
        patch = patch.signature(fields.exact("signature"));
    }
    if let Some(edit) = ListEdit::of_boxes(fields, "eventTypes").if_changed() {
        patch = patch.event_types(edit.apply(stored.and_then(|one| one.event_types.as_deref())));
    }
    if let Some(edit) = ListEdit::of_lines(fields, "eventPatterns").if_changed() {
        patch =
            patch.event_patterns(edit.apply(stored.and_then(|one| one.event_patterns.as_deref())));
    }
    if let Some(edit) = ListEdit::of_lines(fields, "channels").if_changed() {
        patch = patch.channels(edit.apply(stored.and_then(|one| one.channels.as_deref())));
    }
    Ok(patch)
}

fn rate(fields: &Fields) -> Result<Option<f64>, Error> {
    match fields.get("throttleRate").map(str::parse::<f64>) {
        None => Ok(None),
        Some(Ok(rate)) if rate.is_finite() => Ok(Some(rate)),
        Some(_) => Err(Error::invalid("throttleRate", "is not a number: write it as 10 or 0.5")),
    }
}

/// With nothing typed, it is a filter that all messages match.
pub(crate) fn filter(fields: &Fields) -> Result<Filter, Error> {
    fields.get("filter").unwrap_or("{}").parse().map_err(|error: FilterError| {
        Error::invalid("filter", error.to_string().trim_start_matches("filter "))
    })
}

/// The event types, patterns and channels that the form has, whether or not they are stored.
pub(crate) fn subscription(fields: &Fields) -> Subscription<'_> {
    Subscription {
        event_types: fields.every("eventTypes").collect(),
        event_patterns: Vec::from_iter(ListEdit::of_lines(fields, "eventPatterns").typed),
        channels: Vec::from_iter(ListEdit::of_lines(fields, "channels").typed),
    }
}

/// The headers to set, and with no value those to remove.
fn header_changes(fields: &Fields) -> Result<BTreeMap<String, Option<String>>, Error> {
    let mut changes: BTreeMap<_, _> =
        fields.every("removeHeaders").map(|name| (name.to_owned(), None)).collect();
    for line in fields.lines("headers") {
        let Some((name, value)) = line.split_once(':') else {
            return Err(Error::invalid(
                "headers",
                "has a line with no colon: write each as Name: value",
            ));
        };
        changes.insert(trimmed(name).into(), Some(trimmed(value).into()));
    }
    Ok(changes)
}
