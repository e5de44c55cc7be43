//! These are the commands under `endpoint`. Each that names a tenant works in that tenant's scope.

use std::collections::BTreeMap;

use graphpg_events_admin::text::{count, shortened};
use graphpg_events_admin::{
    self as admin, Admin, EndpointSearch, EndpointSummary, Operator, Recovery, Tenant,
};
use graphpg_events_client::{Endpoint, EndpointPatch, NewEndpoint};
use graphpg_events_outbox::EndpointId;
use serde_json::json;
use serde_json::value::RawValue;

use super::arguments::parse_json;
use crate::cli::{EndpointCommand, EndpointDetails, EndpointUpdate, Format};
use crate::error::Error;
use crate::output;

pub(super) async fn endpoint(
    admin: &Admin<Operator>,
    command: EndpointCommand,
    format: Format,
) -> Result<(), Error> {
    match command {
        EndpointCommand::Create { tenant, url, secret, details } => {
            let new = new_endpoint(url, secret, details)?;
            print_secret(format, &admin.for_tenant(tenant).create_endpoint(&new).await?)
        }
        EndpointCommand::List { tenant } => {
            let all = EndpointSearch::default();
            let endpoints = match tenant {
                Some(typed) => match admin.find_tenant(typed.as_str()).await {
                    Ok(tenant) => admin.for_tenant(tenant).endpoints(&all).await?,
                    Err(admin::Error::UnknownTenant(_)) => Vec::new(),
                    Err(error) => return Err(error.into()),
                },
                None => admin.endpoints(&all).await?,
            };
            print_endpoints(format, &endpoints)
        }
        EndpointCommand::Update(update) => {
            let patch = patch(&update)?;
            let tenant = admin.for_tenant(update.tenant);
            tenant.update_endpoint(&update.id, &patch).await?;
            let updated = EndpointSearch { id: Some(update.id), ..Default::default() };
            print_endpoints(format, &tenant.endpoints(&updated).await?)
        }
        EndpointCommand::Rotate { tenant, id, grace, secret } => {
            let tenant = admin.for_tenant(tenant);
            let rotated = tenant.rotate_endpoint_secret(&id, *grace, secret.as_deref()).await?;
            print_secret(format, &rotated)
        }
        EndpointCommand::Recover { tenant, id, since, skip_superseded } => {
            let recovery =
                Recovery { since, until: None, with_superseded: skip_superseded == Some(false) };
            recover(&admin.for_tenant(tenant), &id, recovery, format).await
        }
        EndpointCommand::Test { tenant, id, event_type, payload } => {
            let payload = payload.map(|text| parse_json("the payload", &text)).transpose()?;
            let message =
                admin.for_tenant(tenant).send_test(&id, &event_type, payload.as_ref()).await?;
            Ok(output::result(
                format,
                &json!({ "message_id": message }),
                &format!("Queued {message} for {id}."),
            )?)
        }
        EndpointCommand::Resend { tenant, id, message } => {
            let is_queued = admin.for_tenant(tenant).resend(&id, &message).await?;
            let words = if is_queued {
                format!("Queued {message} for {id}.")
            } else {
                format!("{message} is on its way there already.")
            };
            Ok(output::result(format, &json!({ "queued": u8::from(is_queued) }), &words)?)
        }
        EndpointCommand::Delete { tenant, id } => {
            admin.for_tenant(tenant).delete_endpoint(&id).await?;
            Ok(output::result(format, &json!({ "deleted": id }), &format!("Deleted {id}."))?)
        }
    }
}

async fn recover(
    tenant: &Admin<Tenant>,
    id: &EndpointId,
    recovery: Recovery,
    format: Format,
) -> Result<(), Error> {
    let done = tenant.in_transaction(async |tenant| tenant.recover(id, recovery).await).await?;
    output::result(format, &json!(done), &format!("Queued {}.", count(done.queued, "event")))?;
    for messages in done.left_out.describe() {
        tracing::warn!("left out {messages}");
    }
    if let Some(note) = tenant.beyond_retention(recovery.since) {
        tracing::warn!("{note}");
    }
    Ok(())
}

fn new_endpoint(
    url: String,
    secret: Option<String>,
    details: EndpointDetails,
) -> Result<NewEndpoint, Error> {
    let mut new = NewEndpoint::new(url);
    if let Some(secret) = secret {
        new = new.secret(secret);
    }
    if let Some(text) = &details.metadata {
        new = new.metadata(parse_json("--metadata", text)?);
    }
    for (name, value) in parse_headers(&details.header)? {
        new = new.header(name, value);
    }
    if let Some(description) = details.description {
        new = new.description(description);
    }
    if !details.event_type.is_empty() {
        new = new.event_types(details.event_type);
    }
    if !details.event_pattern.is_empty() {
        new = new.event_patterns(details.event_pattern);
    }
    if !details.channel.is_empty() {
        new = new.channels(details.channel);
    }
    if let Some(text) = &details.filter {
        new = new.filter(filter_json(text)?);
    }
    if let Some(version) = details.payload_version {
        new = new.version(version);
    }
    if let Some(scheme) = details.signature {
        new = new.signature(scheme);
    }
    Ok(new)
}

fn patch(update: &EndpointUpdate) -> Result<EndpointPatch, Error> {
    let details = &update.details;
    let mut patch = EndpointPatch::default();
    if let Some(text) = &details.metadata {
        patch = patch.metadata(parse_json("--metadata", text)?);
    }
    if let Some(description) = &details.description {
        patch = patch.description(Some(description));
    }
    if !details.header.is_empty() {
        patch = patch.headers(parse_headers(&details.header)?);
    }
    if update.all_event_types {
        patch = patch.event_types(None).event_patterns(None);
    }
    if !details.event_type.is_empty() {
        patch = patch.event_types(Some(details.event_type.clone()));
    }
    if !details.event_pattern.is_empty() {
        patch = patch.event_patterns(Some(details.event_pattern.clone()));
    }
    if update.all_channels || !details.channel.is_empty() {
        patch = patch.channels(Some(details.channel.clone()));
    }
    if update.no_filter || details.filter.is_some() {
        patch = patch.filter(details.filter.as_deref().map(filter_json).transpose()?);
    }
    if update.no_payload_version || details.payload_version.is_some() {
        patch = patch.version(details.payload_version.as_deref());
    }
    if update.no_signature || details.signature.is_some() {
        patch = patch.signature(details.signature.as_deref());
    }
    if let Some(url) = &update.url {
        patch = patch.url(url);
    }
    if let Some(enabled) = update.enabled {
        patch = patch.enabled(enabled);
    }
    if let Some(text) = &update.rate_limit {
        patch = patch.rate_limit(parse_rate_limit(text)?);
    }
    Ok(patch)
}

/// A filter stays text, so that its numbers stay exact.
fn filter_json(text: &str) -> Result<&str, Error> {
    parse_json("--filter", text).map(RawValue::get)
}

fn parse_rate_limit(text: &str) -> Result<Option<f64>, Error> {
    if text == "none" {
        return Ok(None);
    }
    match text.parse::<f64>() {
        Ok(rate) if rate.is_finite() => Ok(Some(rate)),
        _ => Err(Error::WrongCall("--rate-limit takes a number, or `none`".into())),
    }
}

fn parse_headers(lines: &[String]) -> Result<BTreeMap<String, String>, Error> {
    let mut headers = BTreeMap::new();
    for line in lines {
        let Some((name, value)) = line.split_once(':') else {
            return Err(Error::WrongCall("write each --header as 'Name: value'".into()));
        };
        headers.insert(name.trim().into(), value.trim().into());
    }
    Ok(headers)
}

fn print_secret(format: Format, Endpoint { id, secret, .. }: &Endpoint) -> Result<(), Error> {
    let words = format!("id      {id}\nsecret  {secret}");
    Ok(output::result(format, &json!({ "id": id, "secret": secret }), &words)?)
}

fn print_endpoints(format: Format, endpoints: &[EndpointSummary]) -> Result<(), Error> {
    if format.json {
        return Ok(output::json(&endpoints)?);
    }
    let rows = endpoints.iter().map(|endpoint| {
        let types = endpoint.subscriptions().join(", ");
        [
            endpoint.id.to_string(),
            endpoint.tenant_id.to_string(),
            endpoint.url.clone(),
            if types.is_empty() { "all".into() } else { shortened(&types, 60) },
            endpoint.filter.as_ref().map_or("-".into(), |filter| shortened(filter.get(), 40)),
            endpoint.version.clone().unwrap_or("-".into()),
            endpoint.signature.clone().unwrap_or("-".into()),
            endpoint.state().to_string(),
        ]
    });
    Ok(output::table(
        ["ID", "TENANT", "URL", "TYPES", "FILTER", "VERSION", "SIGNATURE", "STATE"],
        rows,
    )?)
}
