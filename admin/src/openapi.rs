//! This writes the OpenAPI document of the requests that the engine sends. It describes every
//! trigger and schedule, so it is for the operator.

use graphpg_events_capture::{Problem, Trigger, describe};
use graphpg_events_config::Config;
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_outbox::schema::RELEASE;
use graphpg_events_shape::schema;
use serde_json::{Map, Value, json};

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Operator;

/// One kind of request.
struct Webhook<'a> {
    name: &'a str,
    summary: String,
    body_schema: Value,
}

impl Admin<Operator> {
    pub async fn openapi(&self) -> Result<Value, Error> {
        let mut triggers = Vec::new();
        for trigger in &self.config.capture.triggers {
            triggers.push(Webhook {
                name: &trigger.name,
                summary: format!("A row of {} changed", trigger.table),
                body_schema: self.body_schema(trigger).await?,
            });
        }
        Ok(document(&self.config, triggers))
    }

    /// The document for an operator who has no database, which only the triggers' part needs.
    pub fn openapi_without_triggers(config: &Config) -> Value {
        document(config, Vec::new())
    }

    async fn body_schema(&self, trigger: &Trigger) -> Result<Value, Error> {
        let rules = &self.config.capture.rules;
        let Some(table) = describe(&self.database, rules, trigger, None).await? else {
            let problem = Box::new(Problem::NoTable(trigger.table.clone()));
            return Err(Error::Misfit { trigger: trigger.name.clone(), problem });
        };
        let mut operations: Vec<_> =
            trigger.operations.keys().map(|operation| operation.as_str()).collect();
        operations.push("backfill");

        let Some(send) = &trigger.send else { return Ok(schema::change(&table, &operations)) };
        let mut types: Vec<_> =
            operations.iter().map(|operation| send.event_type.replace("{op}", operation)).collect();
        types.dedup();
        Ok(schema::message(&types, schema::data(&table, &operations)))
    }
}

/// The document of the given triggers, and of the file's schedules and tenants' messages.
fn document<'a>(config: &'a Config, triggers: Vec<Webhook<'a>>) -> Value {
    let mut webhooks = triggers;
    for name in config.payloads.keys() {
        webhooks.push(Webhook {
            name,
            summary: format!("The schedule {name} is due"),
            body_schema: schema::scheduled(name),
        });
    }
    if config.claimer.webhooks.is_some() {
        webhooks.push(Webhook {
            name: WEBHOOKS,
            summary: "A message to a tenant's endpoint".into(),
            body_schema: schema::message(&[], json!({})),
        });
    }
    let by_name: Map<_, _> =
        webhooks.iter().map(|webhook| (webhook.name.into(), operation(config, webhook))).collect();
    json!({
        "openapi": "3.1.0",
        "info": { "title": "graphpg-events", "version": RELEASE },
        "paths": {},
        "webhooks": by_name,
    })
}

fn operation(config: &Config, webhook: &Webhook<'_>) -> Value {
    json!({ "post": {
        "operationId": webhook.name,
        "summary": webhook.summary,
        "parameters": headers(config, webhook.name),
        "requestBody": {
            "required": true,
            "content": { "application/json": { "schema": webhook.body_schema } },
        },
        "responses": {
            "2XX": { "description": "Acknowledged." },
            "default": { "description": "A failure, which is retried." },
        },
    } })
}

fn headers(config: &Config, name: &str) -> Vec<Value> {
    // Requests to tenants' endpoints have no route in the file, and are always signed.
    let route = config.dispatcher.destinations.get(name).map(|destination| &destination.route);
    let mut headers = vec![
        header("webhook-id", "The same on every attempt: deduplicate on it."),
        header("webhook-timestamp", "When this attempt was made, in seconds since the Unix epoch."),
    ];
    if route.is_none_or(|route| !route.secrets.is_empty()) {
        headers
            .push(header("webhook-signature", "Standard Webhooks signatures, joined by spaces."));
    }
    if let Some(route) = route {
        for name in &route.header_names {
            headers.push(header(name.as_str(), "Set in the configuration."));
        }
    }
    headers
}

fn header(name: &str, description: &str) -> Value {
    json!({
        "name": name,
        "in": "header",
        "required": true,
        "description": description,
        "schema": { "type": "string" },
    })
}
