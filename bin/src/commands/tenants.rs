//! The commands about tenants: `send` and `endpoint`.

use std::collections::BTreeMap;

use chrono::DateTime;
use graphpg_events_client::{self as client, EndpointPatch, NewEndpoint};
use serde_json::json;
use serde_json::value::RawValue;
use tokio_postgres::Client;

use super::Outbox;
use crate::cli::{EndpointCommand, EndpointDetails, Format};
use crate::error::Error;
use crate::inspect::{self, EndpointSearch};
use crate::output::{self, count, say};

impl Outbox {
    async fn call<T>(
        &self,
        call: impl AsyncFnOnce(client::Outbox, &Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Error> {
        let api = client::Outbox::in_schema(&self.config.schema);
        Ok(self
            .database
            .session()
            .await?
            .call(async |connection| call(api, connection).await)
            .await?)
    }
}

fn not_json(what: &'static str) -> impl Fn(serde_json::Error) -> Error {
    move |error| Error::WrongCall(format!("{what} is not JSON: {error}"))
}

pub(super) async fn send(
    outbox: &Outbox,
    [tenant, event_type]: [&str; 2],
    payload: &str,
    key: Option<&str>,
    format: Format,
) -> Result<(), Error> {
    let text = match payload {
        "-" => std::io::read_to_string(std::io::Read::take(std::io::stdin(), 64 << 20))
            .map_err(Error::system("read the payload"))?,
        _ => payload.into(),
    };
    let payload: &RawValue = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(not_json("the payload"))?;
    let sent = outbox
        .call(async |api, client| api.send(client, tenant, event_type, payload, key).await)
        .await?;
    let (id, endpoints) = (&sent.message_id, count(sent.delivery_count.into(), "endpoint"));
    Ok(match (format.json, sent.deduplicated) {
        (true, _) => output::json(
            &json!({ "message_id": id, "delivery_count": sent.delivery_count, "deduplicated": sent.deduplicated }),
        ),
        (_, true) => say!("That key was used for {id}, so nothing was sent."),
        (_, false) => say!("Queued {id} for {endpoints}."),
    }?)
}

pub(super) async fn endpoint(
    outbox: &Outbox,
    command: EndpointCommand,
    format: Format,
) -> Result<(), Error> {
    let list = async |search| {
        let endpoints = inspect::endpoints(&outbox.database, search).await?;
        let rows = endpoints.iter().map(|endpoint| {
            let types =
                endpoint.event_types.as_ref().map_or("all".into(), |types| types.join(", "));
            [
                endpoint.id.clone(),
                endpoint.tenant_id.clone(),
                endpoint.url.clone(),
                output::shortened(&types, 60),
                endpoint.state(),
            ]
        });
        Ok(if format.json {
            output::json(&endpoints)
        } else {
            output::table(["ID", "TENANT", "URL", "TYPES", "STATE"], rows)
        }?)
    };
    let report = |value: serde_json::Value, words: String| {
        Ok(if format.json { output::json(&value) } else { say!("{words}") }?)
    };
    let reveal = |client::Endpoint { id, secret, .. }| {
        report(json!({ "id": id, "secret": secret }), format!("id      {id}\nsecret  {secret}"))
    };

    match command {
        EndpointCommand::Create { tenant, url, secret, details } => {
            let new = new_endpoint(url, secret, details)?;
            reveal(
                outbox
                    .call(async |api, client| api.create_endpoint(client, &tenant, &new).await)
                    .await?,
            )
        }
        EndpointCommand::List { tenant } => {
            list(EndpointSearch { tenant: tenant.as_deref(), ..Default::default() }).await
        }
        EndpointCommand::Update {
            tenant,
            id,
            url,
            details,
            all_event_types,
            enabled,
            rate_limit,
        } => {
            let mut patch = details_patch(details)?;
            patch = url.iter().fold(patch, |patch, url| patch.url(url));
            patch = enabled.into_iter().fold(patch, EndpointPatch::enabled);
            patch = rate_limit
                .as_deref()
                .map(rate)
                .transpose()?
                .into_iter()
                .fold(patch, EndpointPatch::rate_limit);
            patch = if all_event_types { patch.event_types(None) } else { patch };
            outbox
                .call(async |api, client| api.update_endpoint(client, &tenant, &id, &patch).await)
                .await?;
            list(EndpointSearch { id: Some(&id), ..Default::default() }).await
        }
        EndpointCommand::Rotate { tenant, id, grace, secret } => reveal(
            outbox
                .call(async |api, client| {
                    api.rotate_endpoint_secret(client, &tenant, &id, *grace, secret.as_deref())
                        .await
                })
                .await?,
        ),
        EndpointCommand::Recover { tenant, id, since } => {
            let since = since.unwrap_or(DateTime::UNIX_EPOCH);
            let queued = outbox
                .call(async |api, client| api.recover_endpoint(client, &tenant, &id, since).await)
                .await?;
            report(
                json!({ "queued": queued }),
                format!("Queued {}.", count(queued.into(), "event")),
            )
        }
        EndpointCommand::Delete { tenant, id } => match outbox
            .call(async |api, client| api.delete_endpoint(client, &tenant, &id).await)
            .await?
        {
            true => report(json!({ "deleted": id }), format!("Deleted {id}.")),
            false => Err(Error::Refused(format!(
                "{id} is not an endpoint of tenant {tenant}: `graphpg-events endpoint list` shows them"
            ))),
        },
    }
}

fn rate(text: &str) -> Result<Option<f64>, Error> {
    let rate = || text.parse().ok().filter(|rate: &f64| rate.is_finite());
    (text != "none")
        .then(|| {
            rate().ok_or_else(|| Error::WrongCall("--rate-limit takes a number, or `none`".into()))
        })
        .transpose()
}

fn headers(lines: &[String]) -> Result<BTreeMap<String, String>, Error> {
    let header = |line: &String| {
        line.split_once(':').map(|(name, value)| (name.trim().into(), value.trim().into()))
    };
    lines
        .iter()
        .map(header)
        .collect::<Option<_>>()
        .ok_or_else(|| Error::WrongCall("write each --header as 'Name: value'".into()))
}

fn metadata(details: &EndpointDetails) -> Result<Option<serde_json::Value>, Error> {
    details
        .metadata
        .as_deref()
        .map(serde_json::from_str)
        .transpose()
        .map_err(not_json("--metadata"))
}

fn new_endpoint(
    url: String,
    secret: Option<String>,
    details: EndpointDetails,
) -> Result<NewEndpoint, Error> {
    let mut new = secret.into_iter().fold(NewEndpoint::new(url), NewEndpoint::secret);
    new = metadata(&details)?.into_iter().fold(new, NewEndpoint::metadata);
    new = headers(&details.header)?
        .into_iter()
        .fold(new, |new, (name, value)| new.header(name, value));
    new = details.description.into_iter().fold(new, NewEndpoint::description);
    Ok(if details.event_type.is_empty() { new } else { new.event_types(details.event_type) })
}

fn details_patch(details: EndpointDetails) -> Result<EndpointPatch, Error> {
    let mut patch =
        metadata(&details)?.into_iter().fold(EndpointPatch::default(), EndpointPatch::metadata);
    patch = details
        .description
        .iter()
        .fold(patch, |patch, description| patch.description(Some(description)));
    patch =
        if details.header.is_empty() { patch } else { patch.headers(headers(&details.header)?) };
    Ok(if details.event_type.is_empty() {
        patch
    } else {
        patch.event_types(Some(details.event_type))
    })
}
