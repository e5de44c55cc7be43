//! This reads the form of an endpoint's settings, and stores it. Its fields have the API's names, so that
//! an error finds its field.

use std::collections::BTreeMap;

use graphpg_events_admin::{Admin, EndpointSummary, Tenant};
use graphpg_events_client::{EndpointPatch, NewEndpoint};
use graphpg_events_outbox::EndpointId;

use crate::fields::Fields;
use crate::public::{Error, changed_url, check_destination};

/// What the form holds before anything is typed.
pub(crate) fn fields_of(endpoint: &EndpointSummary) -> Fields {
    let mut fields = Fields::default();
    fields.push("url", &endpoint.url);
    fields.push("description", endpoint.description.as_deref().unwrap_or_default());
    for name in endpoint.event_types.iter().flatten() {
        fields.push("eventTypes", name);
    }
    fields.push("eventPatterns", endpoint.event_patterns.as_deref().unwrap_or_default().join("\n"));
    fields.push("channels", endpoint.channels.as_deref().unwrap_or_default().join("\n"));
    if let Some(rate) = endpoint.rate_limit {
        fields.push("throttleRate", rate);
    }
    fields
}

/// Adds an endpoint, within the limit on those that a tenant makes by itself.
pub(crate) async fn create(admin: &Admin<Tenant>, fields: &Fields) -> Result<EndpointId, Error> {
    let (url, patch, headers) = (url(fields)?, patch(fields)?, header_changes(fields)?);
    check_destination(admin.config(), url).await?;
    let store = async |admin: &Admin<Tenant>| {
        admin.check_room_for_endpoint().await?;
        let id = admin.create_endpoint(&NewEndpoint::new(url)).await?.id.as_str().into();
        admin.update_endpoint(&id, &patch).await?;
        admin.change_headers(&id, headers).await?;
        Ok(id)
    };
    admin.in_transaction(store).await
}

pub(crate) async fn update(
    admin: &Admin<Tenant>,
    endpoint: &EndpointSummary,
    fields: &Fields,
) -> Result<(), Error> {
    let (mut patch, headers) = (patch(fields)?, header_changes(fields)?);
    if let Some(url) = changed_url(endpoint, url(fields)?)? {
        check_destination(admin.config(), url).await?;
        patch = patch.url(url);
    }
    let store = async |admin: &Admin<Tenant>| {
        admin.update_endpoint(&endpoint.id, &patch).await?;
        Ok(admin.change_headers(&endpoint.id, headers).await?)
    };
    admin.in_transaction(store).await
}

fn url(fields: &Fields) -> Result<&str, Error> {
    fields.get("url").ok_or_else(|| Error::invalid("url", "is needed: say where to send messages"))
}

fn patch(fields: &Fields) -> Result<EndpointPatch, Error> {
    let unless_empty = |list: Vec<String>| (!list.is_empty()).then_some(list);
    let rate = match fields.get("throttleRate").map(str::parse::<f64>) {
        None => None,
        Some(Ok(rate)) if rate.is_finite() => Some(rate),
        Some(_) => {
            return Err(Error::invalid("throttleRate", "is not a number: write it as 10 or 0.5"));
        }
    };
    Ok(EndpointPatch::default()
        .description(fields.get("description"))
        .event_types(unless_empty(fields.every("eventTypes").map(String::from).collect()))
        .event_patterns(unless_empty(fields.lines("eventPatterns")))
        .channels(unless_empty(fields.lines("channels")))
        .rate_limit(rate))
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
        changes.insert(name.trim().into(), Some(value.trim().into()));
    }
    Ok(changes)
}
