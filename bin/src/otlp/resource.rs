//! The resource is the set of attributes that tell a collector whose metrics and spans these are.
//!
//! The library's own reading of the variables is not used. It does not percent-decode, and it lets
//! `OTEL_RESOURCE_ATTRIBUTES` win over `OTEL_SERVICE_NAME`.

use std::sync::LazyLock;

use graphpg_events_config::variable;
use graphpg_events_outbox::schema::RELEASE;
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use percent_encoding::percent_decode_str;

pub(super) static RESOURCE: LazyLock<Resource> = LazyLock::new(resource);

/// Describes this instance. Of two attributes with the same key, the later wins.
fn resource() -> Resource {
    // Without an id, a collector would take the counters of all instances for one series.
    let id = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    let mut resource = Resource::builder_empty()
        .with_detector(Box::new(TelemetryResourceDetector))
        .with_service_name("graphpg-events")
        .with_attribute(KeyValue::new("service.version", RELEASE))
        .with_attribute(KeyValue::new("service.instance.id", id.to_string()));
    match attributes(&variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default()) {
        Some(attributes) => resource = resource.with_attributes(attributes),
        None => {
            tracing::warn!("ignoring OTEL_RESOURCE_ATTRIBUTES, which must be key=value,key=value")
        }
    }
    if let Some(name) = variable("OTEL_SERVICE_NAME") {
        resource = resource.with_service_name(name);
    }
    resource.build()
}

/// Reads `key=value,key=value`. The specification has one mistake void the whole list.
fn attributes(list: &str) -> Option<Vec<KeyValue>> {
    let decode =
        |text: &str| Some(percent_decode_str(text.trim()).decode_utf8().ok()?.into_owned());
    let mut attributes = Vec::new();
    for pair in list.split(',').filter(|pair| !pair.trim().is_empty()) {
        let (key, value) = pair.split_once('=')?;
        attributes.push(KeyValue::new(decode(key)?, decode(value)?));
    }
    Some(attributes)
}
