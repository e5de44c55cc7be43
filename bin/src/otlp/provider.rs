//! The provider collects the metrics and exports them. It does so on a thread of its own, so a
//! collector that is down slows nothing.

use std::collections::HashMap;
use std::time::Duration;

use opentelemetry_otlp::{MetricExporter, Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};

use super::client::Client;
use super::resource::resource;
use super::variables::{self, exporter_names, exporter_setting, parsed};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Starts the provider if the variables ask for one. No mistake in them stops the engine.
pub(crate) fn provider() -> Option<SdkMeterProvider> {
    if !is_wanted() {
        return None;
    }
    let timeout = timeout();
    let exporter = MetricExporter::builder()
        .with_http()
        .with_protocol(protocol()?)
        .with_timeout(timeout)
        .with_headers(headers())
        .with_http_client(Client::new(timeout));
    // The library's error would repeat the endpoint, password and all.
    let Ok(exporter) = exporter.build() else {
        tracing::error!("not pushing metrics: OTEL_EXPORTER_OTLP_ENDPOINT must be a URL");
        return None;
    };
    let reader = PeriodicReader::builder(exporter).with_interval(interval()).build();
    Some(SdkMeterProvider::builder().with_reader(reader).with_resource(resource()).build())
}

fn is_wanted() -> bool {
    if exporter_setting("ENDPOINT").is_none() {
        return false;
    }
    let is_disabled = parsed("OTEL_SDK_DISABLED", "true or false", |text| text.parse().ok());
    let is_chosen = parsed("OTEL_METRICS_EXPORTER", "otlp, prometheus or none", lists_otlp);
    is_disabled != Some(true) && is_chosen != Some(false)
}

/// Whether a list of exporters has ours. It gives no answer for a list with no known exporter.
fn lists_otlp(list: &str) -> Option<bool> {
    let has = |wanted| list.split(',').any(|name| name.trim() == wanted);
    if has("otlp") {
        Some(true)
    } else if ["none", "prometheus", "console", "logging"].into_iter().any(has) {
        Some(false)
    } else {
        None
    }
}

/// Gives the protocol, or nothing for gRPC, whose port would not understand HTTP.
fn protocol() -> Option<Protocol> {
    let known =
        |text: &str| ["http/protobuf", "http/json", "grpc"].into_iter().find(|p| *p == text);
    let names = exporter_names("PROTOCOL");
    match names.iter().find_map(|name| parsed(name, "http/protobuf or http/json", known)) {
        Some("http/json") => Some(Protocol::HttpJson),
        Some("grpc") => {
            tracing::error!(
                "not pushing metrics: the protocol grpc is not supported, so use http/protobuf and the collector's HTTP port"
            );
            None
        }
        _ => Some(Protocol::HttpBinary),
    }
}

/// The library reads the headers too, but there an empty variable for metrics hides the general one.
fn headers() -> HashMap<String, String> {
    let list = exporter_setting("HEADERS").unwrap_or_default();
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.trim().into(), value.trim().into())).collect()
}

/// The specification has one timeout for the exporter and one for its caller, so the shorter counts.
fn timeout() -> Duration {
    let own = exporter_names("TIMEOUT").iter().find_map(|name| variables::timeout(name));
    let callers = variables::timeout("OTEL_METRIC_EXPORT_TIMEOUT");
    own.unwrap_or(DEFAULT_TIMEOUT).min(callers.unwrap_or(Duration::MAX))
}

/// The library would take 0 at its word, and export without a pause.
fn interval() -> Duration {
    let positive = |text: &str| text.parse().ok().filter(|milliseconds| *milliseconds > 0);
    parsed("OTEL_METRIC_EXPORT_INTERVAL", "a number of milliseconds above 0", positive)
        .map_or(DEFAULT_INTERVAL, Duration::from_millis)
}
