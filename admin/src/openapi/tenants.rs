//! The document that tenants may see describes only the catalogue, with one request for each type.

use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_shape::schema;
use graphpg_events_signer::Scheme;
use serde_json::{Map, Value, json};

use super::operation::{Webhook, operation, settings};
use crate::catalogue::EventType;
use crate::error::Error;
use crate::handle::Admin;
use crate::input::BadInput;
use crate::scope::Operator;

/// The endpoints that a document is for: those with this version and this signature scheme.
#[derive(Debug, Clone, Copy)]
pub struct Audience<'a> {
    pub version: Option<&'a str>,
    pub signature: Option<&'a str>,
}

impl Admin<Operator> {
    pub async fn openapi_for_tenants(&self, audience: Audience<'_>) -> Result<Value, Error> {
        let scheme = audience.signature.map(|name| self.scheme(name)).transpose()?;
        let mut types = self.catalogue().await?;
        let schemas = match audience.version {
            Some(version) if self.version_has_transform(version)? => {
                self.transformed_schemas(&types, version).await?
            }
            _ => {
                self.add_schemas_of_triggers(&mut types).await?;
                Vec::from_iter(
                    types.iter().enumerate().map(|(index, one)| self.own_schema(one, index)),
                )
            }
        };
        let mut by_name = Map::new();
        for (one, body_schema) in types.into_iter().zip(schemas) {
            let webhook = Webhook { name: WEBHOOKS, summary: one.description, body_schema };
            let mut described = operation(&self.config, &webhook, scheme);
            described["post"]["operationId"] = json!(one.name);
            described["post"]["deprecated"] = json!(one.deprecated);
            by_name.insert(one.name, described);
        }
        let info = json!({ "title": "Webhooks", "version": audience.version.unwrap_or("1") });
        Ok(json!({ "openapi": "3.1.0", "info": info, "paths": {}, "webhooks": by_name }))
    }

    /// The schema of a type's bodies as they are. `index` tells it from the others in the document.
    fn own_schema(&self, one: &EventType, index: usize) -> Value {
        let mut data = one.schema.clone().filter(Value::is_object).unwrap_or_else(|| json!({}));
        if let Some(example) = &one.example {
            data["examples"] = json!([example]);
        }
        // With an id of its own, a schema's references to its parts still lead there.
        if data.to_string().contains("\"$ref\"") && data.get("$id").is_none() {
            data["$id"] = json!(format!("urn:event-type:{index}"));
        }
        let format = settings(&self.config, WEBHOOKS).format;
        schema::message(format, std::slice::from_ref(&one.name), data)
    }

    /// A transform can return anything, so all that can be told of its bodies is what it makes of an example.
    async fn transformed_schemas(
        &self,
        types: &[EventType],
        version: &str,
    ) -> Result<Vec<Value>, Error> {
        let mut schemas = Vec::new();
        for example in self.example_bodies(types, version).await? {
            let mut schema = json!({ "description": format!("The body in version {version}.") });
            if let Some(body) = example.and_then(|json| serde_json::from_str::<Value>(&json).ok()) {
                schema["examples"] = json!([body]);
            }
            schemas.push(schema);
        }
        Ok(schemas)
    }

    fn version_has_transform(&self, version: &str) -> Result<bool, BadInput> {
        let known = Vec::from_iter(
            self.config.capture.webhooks.iter().flat_map(|file| file.versions.clone()),
        );
        if !known.iter().any(|name| name == version) {
            return Err(BadInput::NotInFile { kind: "version", name: version.into(), known });
        }
        Ok(self.config.version_transform(version).is_some())
    }

    fn scheme(&self, name: &str) -> Result<&Scheme, BadInput> {
        let schemes = self.config.dispatcher.webhooks.iter().flat_map(|file| &file.schemes);
        match schemes.clone().find(|(known, _)| *known == name) {
            Some((_, scheme)) => Ok(scheme),
            None => Err(BadInput::NotInFile {
                kind: "signature scheme",
                name: name.into(),
                known: schemes.map(|(known, _)| known.clone()).collect(),
            }),
        }
    }
}
