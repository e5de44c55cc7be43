//! A provider collects the metrics or the spans, and exports them. It does so on a thread of its own, so a
//! collector that is down slows nothing. No mistake in the variables stops the engine.

use std::collections::HashMap;
use std::time::Duration;

use opentelemetry_otlp::{
    MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
};
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};
use opentelemetry_sdk::trace::SdkTracerProvider;

use super::client::Client;
use super::resource::RESOURCE;
use super::variables::{self, Signal, parsed};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

/// Starts the provider of metrics if the variables ask for one.
pub(crate) fn meter_provider() -> Option<SdkMeterProvider> {
    let builder = MetricExporter::builder().with_http();
    let exporter =
        exporter(Signal::METRICS, builder, "OTEL_METRIC_EXPORT_TIMEOUT", |it| it.build().ok())?;
    let reader = PeriodicReader::builder(exporter).with_interval(interval()).build();
    Some(SdkMeterProvider::builder().with_reader(reader).with_resource(RESOURCE.clone()).build())
}

/// The same for traces. The library reads the variables of the sampler and of its batches.
pub(crate) fn tracer_provider() -> Option<SdkTracerProvider> {
    let builder = SpanExporter::builder().with_http();
    let exporter =
        exporter(Signal::TRACES, builder, "OTEL_BSP_EXPORT_TIMEOUT", |it| it.build().ok())?;
    Some(
        SdkTracerProvider::builder()
            .with_batch_exporter(exporter)
            .with_resource(RESOURCE.clone())
            .build(),
    )
}

fn exporter<B: WithExportConfig + WithHttpConfig, E>(
    signal: Signal,
    builder: B,
    callers_timeout: &str,
    build: fn(B) -> Option<E>,
) -> Option<E> {
    if !is_wanted(signal) {
        return None;
    }
    let timeout = timeout(signal, callers_timeout);
    let builder = builder
        .with_protocol(protocol(signal)?)
        .with_timeout(timeout)
        .with_headers(headers(signal))
        .with_http_client(Client::new(signal, timeout));
    let exporter = build(builder);
    if exporter.is_none() {
        // The library's error would repeat the endpoint, password and all.
        tracing::error!("not pushing {}: OTEL_EXPORTER_OTLP_ENDPOINT must be a URL", signal.0);
    }
    exporter
}

fn is_wanted(signal: Signal) -> bool {
    if signal.setting("ENDPOINT").is_none() {
        return false;
    }
    let is_disabled = parsed("OTEL_SDK_DISABLED", "true or false", |text| text.parse().ok());
    let name = format!("OTEL_{}_EXPORTER", signal.0.to_uppercase());
    is_disabled != Some(true)
        && parsed(&name, "otlp, prometheus or none", lists_otlp) != Some(false)
}

/// Whether a list of exporters has ours. It gives no answer for a list with no known exporter.
fn lists_otlp(list: &str) -> Option<bool> {
    let has = |wanted| list.split(',').any(|name| name.trim() == wanted);
    if has("otlp") {
        Some(true)
    } else if ["none", "prometheus", "zipkin", "console", "logging"].into_iter().any(has) {
        Some(false)
    } else {
        None
    }
}

/// Gives the protocol, or nothing for gRPC, whose port would not understand HTTP.
fn protocol(signal: Signal) -> Option<Protocol> {
    let known =
        |text: &str| ["http/protobuf", "http/json", "grpc"].into_iter().find(|p| *p == text);
    let names = signal.names("PROTOCOL");
    match names.iter().find_map(|name| parsed(name, "http/protobuf or http/json", known)) {
        Some("http/json") => Some(Protocol::HttpJson),
        Some("grpc") => {
            tracing::error!(
                "not pushing {}: the protocol grpc is not supported, so use http/protobuf and the collector's HTTP port",
                signal.0
            );
            None
        }
        _ => Some(Protocol::HttpBinary),
    }
}

/// The library reads the headers too, but there an empty variable for one signal hides the general one.
fn headers(signal: Signal) -> HashMap<String, String> {
    let list = signal.setting("HEADERS").unwrap_or_default();
    let pairs = list.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (name.trim().into(), value.trim().into())).collect()
}

/// The specification has one timeout for the exporter and one for its caller, so the shorter counts.
fn timeout(signal: Signal, of_caller: &str) -> Duration {
    let own = signal.names("TIMEOUT").iter().find_map(|name| variables::timeout(name));
    let callers = variables::timeout(of_caller);
    own.unwrap_or(DEFAULT_TIMEOUT).min(callers.unwrap_or(Duration::MAX))
}

/// The library would take 0 at its word, and export without a pause.
fn interval() -> Duration {
    let positive = |text: &str| text.parse().ok().filter(|milliseconds| *milliseconds > 0);
    parsed("OTEL_METRIC_EXPORT_INTERVAL", "a number of milliseconds above 0", positive)
        .map_or(DEFAULT_INTERVAL, Duration::from_millis)
}
