//! This writes the OpenAPI document of the requests that the engine sends. The operator's describes
//! every trigger and schedule. The one for tenants describes only the catalogue.

use graphpg_events_capture::{Problem, Trigger, describe};
use graphpg_events_config::Config;
use graphpg_events_outbox::schema::RELEASE;
use graphpg_events_outbox::{NOTICES, WEBHOOKS};
use graphpg_events_shape::{BodySettings, schema};
use serde_json::{Map, Value, json};

use crate::catalogue::EventType;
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

    /// The document that tenants may see. It has one request for each type of the catalogue.
    pub async fn openapi_for_tenants(&self) -> Result<Value, Error> {
        let mut types = self.catalogue().await?;
        self.add_schemas_of_triggers(&mut types).await?;
        let format = settings(&self.config, WEBHOOKS).format;
        let mut by_name = Map::new();
        for EventType { name, description, schema, example, deprecated, .. } in types {
            let mut data = schema.filter(Value::is_object).unwrap_or_else(|| json!({}));
            if let Some(example) = example {
                data["examples"] = json!([example]);
            }
            // With an id of its own, a schema's references to its parts still lead there.
            if data.to_string().contains("\"$ref\"") && data.get("$id").is_none() {
                data["$id"] = json!(format!("urn:event-type:{}", by_name.len()));
            }
            let body_schema = schema::message(format, std::slice::from_ref(&name), data);
            let mut described = operation(
                &self.config,
                &Webhook { name: WEBHOOKS, summary: description, body_schema },
            );
            described["post"]["operationId"] = json!(name);
            described["post"]["deprecated"] = json!(deprecated);
            by_name.insert(name, described);
        }
        Ok(
            json!({ "openapi": "3.1.0", "info": { "title": "Webhooks", "version": "1" }, "paths": {}, "webhooks": by_name }),
        )
    }

    async fn body_schema(&self, trigger: &Trigger) -> Result<Value, Error> {
        let rules = &self.config.capture.rules;
        let describe =
            async |outbox: &Self| Ok(describe(&outbox.database, rules, trigger, None).await?);
        let Some(table) = self.on_each(describe).await?.into_iter().flatten().next() else {
            let problem = Box::new(Problem::NoTable(trigger.table.clone()));
            return Err(Error::Mismatch { trigger: trigger.name.clone(), problem });
        };
        let mut operations: Vec<_> =
            trigger.operations.keys().map(|operation| operation.as_str()).collect();
        operations.push("backfill");

        let Some(send) = &trigger.send else {
            let name = settings(&self.config, &trigger.name).name_in_body(&trigger.name);
            let schema = schema::change(trigger.format, name, &table, &operations);
            return Ok(unless_transformed(&self.config, &trigger.name, schema));
        };
        let mut types: Vec<_> =
            operations.iter().map(|operation| send.event_type.replace("{op}", operation)).collect();
        types.dedup();
        let data =
            unless_transformed(&self.config, &trigger.name, schema::data(&table, &operations));
        Ok(schema::message(settings(&self.config, &trigger.name).format, &types, data))
    }
}

/// A trigger with `send` has the settings of all tenants' messages.
fn settings<'a>(config: &'a Config, name: &str) -> &'a BodySettings {
    config.bodies.get(name).unwrap_or_else(|| &config.bodies[WEBHOOKS])
}

fn unless_transformed(config: &Config, name: &str, schema: Value) -> Value {
    if config.transforms.contains_key(name) {
        return json!({ "description": "A transform decides this." });
    }
    schema
}

/// The document of the given triggers, and of the file's schedules and tenants' messages.
fn document<'a>(config: &'a Config, triggers: Vec<Webhook<'a>>) -> Value {
    let mut webhooks = triggers;
    for (name, settings) in config.bodies.iter().filter(|(_, settings)| settings.payload.is_some())
    {
        webhooks.push(Webhook {
            name,
            summary: format!("The schedule {name} is due"),
            body_schema: unless_transformed(
                config,
                name,
                schema::scheduled(settings.format, settings.name_in_body(name)),
            ),
        });
    }
    if let Some(settings) = config.bodies.get(NOTICES) {
        webhooks.push(Webhook {
            name: NOTICES,
            summary: "The engine has something to report".into(),
            body_schema: unless_transformed(config, NOTICES, schema::notice(settings.format)),
        });
    }
    if let Some(settings) = config.bodies.get(WEBHOOKS) {
        webhooks.push(Webhook {
            name: WEBHOOKS,
            summary: "A message to a tenant's endpoint".into(),
            body_schema: schema::message(settings.format, &[], json!({})),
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
    let BodySettings { format, is_batched, .. } = *settings(config, webhook.name);
    let mut schema = webhook.body_schema.clone();
    if is_batched {
        schema = json!({ "type": "array", "minItems": 1, "items": schema });
    }
    json!({ "post": {
        "operationId": webhook.name,
        "summary": webhook.summary,
        "parameters": headers(config, webhook.name),
        "requestBody": {
            "required": true,
            "content": { format.content_type(is_batched): { "schema": schema } },
        },
        "responses": {
            "2XX": { "description": "Acknowledged." },
            "default": { "description": "A failure, which is retried." },
        },
    } })
}

fn headers(config: &Config, name: &str) -> Vec<Value> {
    // Requests to tenants' endpoints have no route in the file, and are always signed.
    let destination = config.dispatcher.destinations.get(name);
    let route = destination.map(|destination| &destination.route);
    let about_id = if settings(config, name).is_batched {
        "Made from the ids of all members, which can be regrouped: deduplicate on each member's id."
    } else {
        "The same on every attempt: deduplicate on it."
    };
    let mut headers = vec![
        header("webhook-id", about_id),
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
    } else if config.dispatcher.webhooks.as_ref().is_some_and(|all| all.route_options.svix_headers)
    {
        for part in ["id", "timestamp", "signature"] {
            headers.push(header(&format!("svix-{part}"), &format!("The same as webhook-{part}.")));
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
