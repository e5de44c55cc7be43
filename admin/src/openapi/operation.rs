//! This describes one kind of request: its headers, its body and its replies.

use std::collections::HashSet;

use graphpg_events_config::Config;
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_shape::BodySettings;
use graphpg_events_signer::Scheme;
use serde_json::{Value, json};

/// One kind of request.
pub(super) struct Webhook<'a> {
    pub name: &'a str,
    pub summary: String,
    pub body_schema: Value,
}

/// A trigger with `send` has the settings of all tenants' messages.
pub(super) fn settings<'a>(config: &'a Config, name: &str) -> &'a BodySettings {
    config.bodies.get(name).unwrap_or_else(|| &config.bodies[WEBHOOKS])
}

/// `scheme` is the `signature` of the endpoint, if the request goes to one.
pub(super) fn operation(config: &Config, webhook: &Webhook<'_>, scheme: Option<&Scheme>) -> Value {
    let BodySettings { format, is_batched, .. } = *settings(config, webhook.name);
    let mut schema = webhook.body_schema.clone();
    if is_batched {
        schema = json!({ "type": "array", "minItems": 1, "items": schema });
    }
    let destination = config.dispatcher.destinations.get(webhook.name);
    let method = destination.map_or("post".into(), |it| it.route.method.as_str().to_lowercase());
    // A transform may give a GET a body, and may leave that of a DELETE out.
    let is_optional =
        config.transforms.contains_key(webhook.name) && (method == "get" || method == "delete");
    let mut described = json!({
        "operationId": webhook.name,
        "summary": webhook.summary,
        "parameters": headers(config, webhook.name, scheme),
        "requestBody": {
            "required": !is_optional,
            "content": { format.content_type(is_batched): { "schema": schema } },
        },
        "responses": {
            "2XX": { "description": "Acknowledged." },
            "default": { "description": "A failure, which is retried." },
        },
    });
    if method == "get"
        && !is_optional
        && let Some(fields) = described.as_object_mut()
    {
        fields.remove("requestBody");
    }
    json!({ method: described })
}

fn headers(config: &Config, name: &str, scheme: Option<&Scheme>) -> Vec<Value> {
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
    if let Some(scheme) = route.map_or(scheme, |route| route.scheme()) {
        headers.push(header(scheme.header(), "A second signature, made with the same secret."));
        let about_time = "The same as webhook-timestamp.";
        headers.extend(scheme.timestamp_header().map(|name| header(name, about_time)));
    }
    if let Some(route) = route {
        for name in &route.header_names {
            headers.push(header(name.as_str(), "Set in the configuration."));
        }
    } else if let Some(webhooks) = &config.dispatcher.webhooks {
        if webhooks.route_options.svix_headers {
            for part in ["id", "timestamp", "signature"] {
                headers
                    .push(header(&format!("svix-{part}"), &format!("The same as webhook-{part}.")));
            }
        }
        // Their values are left out, since one may be a credential.
        for shared in &webhooks.headers {
            headers.push(header(shared.name(), "Sent with every request."));
        }
    }
    // A signature takes the place of any other header of its name.
    let mut names = HashSet::new();
    headers.retain(|header| names.insert(header["name"].to_string().to_lowercase()));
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
