//! The OpenAPI document of the requests that we send.

use graphpg_events_capture::{Problem, Trigger, describe};
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_outbox::migrations::RELEASE;
use graphpg_events_pg::Database;
use graphpg_events_shape::schema;
use serde_json::{Map, Value, json};

use crate::error::Error;
use graphpg_events_config::Config;

/// Without a database, triggers are left out.
pub(crate) async fn document(config: &Config, database: Option<&Database>) -> Result<Value, Error> {
    let mut webhooks = Map::new();
    let mut add = |name: &str, summary: String, body: Value| {
        webhooks.insert(name.into(), operation(config, name, summary, body))
    };
    for (trigger, database) in config.capture.triggers.iter().zip(database.into_iter().cycle()) {
        let summary = format!("A row of {} changed", trigger.table);
        add(&trigger.name, summary, change_schema(config, database, trigger).await?);
    }
    for name in config.payloads.keys() {
        add(name, format!("The schedule {name} is due"), schema::scheduled(name));
    }
    if config.claimer.webhooks.is_some() {
        add(WEBHOOKS, "A message to a tenant's endpoint".into(), schema::message(&[], json!({})));
    }
    Ok(
        json!({ "openapi": "3.1.0", "info": { "title": "graphpg-events", "version": RELEASE }, "paths": {}, "webhooks": webhooks }),
    )
}

async fn change_schema(
    config: &Config,
    database: &Database,
    trigger: &Trigger,
) -> Result<Value, Error> {
    let missing =
        || Error::Misfit(vec![(trigger.name.clone(), Problem::NoTable(trigger.table.clone()))]);
    let table =
        describe(database, &config.capture.rules, trigger, None).await?.ok_or_else(missing)?;
    let operations: Vec<_> =
        trigger.operations.keys().map(|operation| operation.as_str()).chain(["backfill"]).collect();
    Ok(match &trigger.send {
        None => schema::change(&table, &operations),
        Some(send) => {
            let mut types: Vec<_> = operations
                .iter()
                .map(|operation| send.event_type.replace("{op}", operation))
                .collect();
            types.dedup();
            schema::message(&types, schema::data(&table, &operations))
        }
    })
}

fn operation(config: &Config, name: &str, summary: String, body: Value) -> Value {
    let route = config.dispatcher.destinations.get(name).map(|destination| &destination.route);
    let mut headers = vec![
        ("webhook-id", "The same on every attempt: deduplicate on it."),
        ("webhook-timestamp", "When this attempt was made, in seconds since the Unix epoch."),
    ];
    if route.is_none_or(|route| !route.secrets.is_empty()) {
        headers.push(("webhook-signature", "Standard Webhooks signatures, joined by spaces."));
    }
    headers.extend(
        route
            .into_iter()
            .flat_map(|route| &route.header_names)
            .map(|name| (name.as_str(), "Set in the configuration.")),
    );
    let parameters = headers.into_iter().map(|(name, description)| {
        json!({ "name": name, "in": "header", "required": true, "description": description, "schema": { "type": "string" } })
    });
    json!({ "post": {
        "operationId": name,
        "summary": summary,
        "parameters": parameters.collect::<Vec<_>>(),
        "requestBody": { "required": true, "content": { "application/json": { "schema": body } } },
        "responses": { "2XX": { "description": "Acknowledged." }, "default": { "description": "A failure, which is retried." } },
    } })
}
