//! The operator's document describes every trigger and schedule.

use graphpg_events_capture::{Problem, Trigger, describe};
use graphpg_events_config::Config;
use graphpg_events_outbox::schema::RELEASE;
use graphpg_events_outbox::{NOTICES, WEBHOOKS};
use graphpg_events_shape::schema;
use serde_json::{Map, Value, json};

use super::operation::{Webhook, operation, settings};
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Operator;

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
            summary: "A message to a tenant's endpoint that has no version".into(),
            body_schema: schema::message(settings.format, &[], json!({})),
        });
    }
    let by_name: Map<_, _> = webhooks
        .iter()
        .map(|webhook| (webhook.name.into(), operation(config, webhook, None)))
        .collect();
    json!({
        "openapi": "3.1.0",
        "info": { "title": "graphpg-events", "version": RELEASE },
        "paths": {},
        "webhooks": by_name,
    })
}
