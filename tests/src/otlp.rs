//! Metrics are pushed as the `OTEL_*` variables of the OpenTelemetry specification say.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value;
use opentelemetry_proto::tonic::metrics::v1::{AggregationTemporality, metric, number_data_point};
use prost::Message;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;

use crate::support::*;

/// Runs the engine once, which exports once as it ends, and returns the log. The variables are
/// named without their `OTEL_`.
fn export_once(world: &World, endpoint: &str, variables: &[(&str, &str)]) -> String {
    let mut command = world.trigger("", "").command("run --once");
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
    command.envs(variables.iter().map(|(name, value)| (format!("OTEL_{name}"), value)));
    Finished::run(&mut command).fails(0, &[])
}

/// The request of one export, and the log.
#[track_caller]
fn exported(world: &World, variables: &[(&str, &str)]) -> (Request, String) {
    let collector = Receiver::ok();
    let log = export_once(world, &collector.url, variables);
    (collector.take().pop().unwrap_or_else(|| panic!("no export with {variables:?}: {log}")), log)
}

fn decode(bytes: &[u8]) -> ExportMetricsServiceRequest {
    ExportMetricsServiceRequest::decode(bytes).unwrap()
}

fn resource(request: &Request) -> HashMap<String, String> {
    let resource = decode(&request.bytes).resource_metrics.remove(0).resource.unwrap();
    let mut attributes = HashMap::new();
    for attribute in resource.attributes {
        if let Some(any_value::Value::StringValue(text)) = attribute.value.unwrap().value {
            attributes.insert(attribute.key, text);
        }
    }
    attributes
}

#[test]
fn compression_is_gzip_or_none_and_anything_else_only_warns() {
    let world = World::new();
    let (request, _) = exported(&world, &[("EXPORTER_OTLP_COMPRESSION", "GZIP")]);
    assert_eq!(request.header("content-encoding"), "gzip");
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(&request.bytes[..]).read_to_end(&mut bytes).unwrap();
    assert_eq!(decode(&bytes).resource_metrics.len(), 1);

    for (value, warns) in [("none", false), ("", false), ("brotli", true)] {
        let (request, log) = exported(&world, &[("EXPORTER_OTLP_COMPRESSION", value)]);
        assert_eq!(request.header("content-encoding"), "");
        assert_eq!(log.contains("OTEL_EXPORTER_OTLP_COMPRESSION"), warns, "{log}");
    }
}

#[test]
fn an_empty_variable_is_unset_and_a_wrong_one_only_warns() {
    let world = World::new();
    let (request, _) = exported(
        &world,
        &[
            ("EXPORTER_OTLP_METRICS_HEADERS", ""),
            ("EXPORTER_OTLP_HEADERS", "x-key=a%20b=, x-team=c"),
            ("EXPORTER_OTLP_PROTOCOL", "HTTP/JSON"),
            ("METRICS_EXPORTER", "console, otlp"),
        ],
    );
    let headers = ["x-key", "x-team", "content-type"].map(|name| request.header(name));
    assert_eq!(headers, ["a b=", "c", "application/json"]);

    for (name, value) in [
        ("EXPORTER_OTLP_PROTOCOL", "pigeon"),
        ("EXPORTER_OTLP_TIMEOUT", "10s"),
        ("METRIC_EXPORT_INTERVAL", "0"),
        ("METRICS_EXPORTER", "pigeon"),
        ("RESOURCE_ATTRIBUTES", "team"),
        ("SDK_DISABLED", "1"),
    ] {
        assert_has(&exported(&world, &[(name, value)]).1, &[name]);
    }
    exported(&world, &[("EXPORTER_OTLP_TIMEOUT", "0")]);

    let collector = Receiver::ok();
    for off in [("METRICS_EXPORTER", "prometheus"), ("SDK_DISABLED", "TRUE")] {
        export_once(&world, &collector.url, &[off]);
    }
    assert_eq!(collector.count(), 0);
}

#[test]
fn each_instance_has_series_of_its_own() {
    let world = World::new();
    let [first, second] = [(); 2].map(|()| resource(&exported(&world, &[]).0));
    assert_eq!(first["service.name"], "graphpg-events");
    assert_ne!(first.get("service.instance.id"), second.get("service.instance.id"));

    let attributes = "service.name=loses,service.instance.id=pod-1,team=a%2Cb";
    let variables = [("SERVICE_NAME", "wins"), ("RESOURCE_ATTRIBUTES", attributes)];
    let named = resource(&exported(&world, &variables).0);
    let values = ["service.name", "service.instance.id", "team"].map(|key| &named[key]);
    assert_eq!(values, ["wins", "pod-1", "a,b"]);
}

#[test]
fn gauges_and_histograms_have_the_values_that_prometheus_gets() {
    let (world, collector) = (World::with(Receiver::new(|_| Reply::Status(500))), Receiver::ok());
    let mut command = world.trigger("retry: { backoff: 1h }", "").command("");
    let engine = Engine::spawn(command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)).ready();
    world.insert(3);
    eventually("the backlog", || {
        engine.metric("backlog", "") == 3.0 && engine.metric("deliveries_total", "") == 3.0
    });
    engine.stop();

    let mut export = decode(&collector.take().pop().unwrap().bytes);
    let metrics = export.resource_metrics.remove(0).scope_metrics.remove(0).metrics;
    assert!(metrics.iter().all(|metric| !metric.description.is_empty()));
    let data = |name| metrics.iter().find(|metric| metric.name == name)?.data.clone();
    let Some(metric::Data::Gauge(backlog)) = data("graphpg_event_backlog") else { panic!() };
    let three = Some(number_data_point::Value::AsDouble(3.0));
    assert_eq!(backlog.data_points.iter().filter(|point| point.value == three).count(), 1);
    let Some(metric::Data::Histogram(durations)) = data("graphpg_event_request_duration_seconds")
    else {
        panic!()
    };
    let point = &durations.data_points[0];
    assert_eq!((point.count, point.explicit_bounds[0]), (3, 0.001));
    assert_eq!(point.attributes[0].key, "graphpg_event_trigger");
}

#[test]
fn counters_can_be_deltas() {
    let variables = [("EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "Delta")];
    let mut export = decode(&exported(&World::new(), &variables).0.bytes);
    let mut temporalities = Vec::new();
    for metric in export.resource_metrics.remove(0).scope_metrics.remove(0).metrics {
        if let Some(metric::Data::Sum(sum)) = metric.data {
            temporalities.push(sum.aggregation_temporality());
        }
    }
    temporalities.dedup();
    assert_eq!(temporalities, [AggregationTemporality::Delta]);
}

#[test]
fn a_collectors_refusal_is_logged_once_and_so_is_its_end() {
    let (world, gate) = (World::new(), Gate::default());
    let accepts = gate.clone();
    let collector =
        Receiver::new(move |_| Reply::Status(if accepts.is_open() { 200 } else { 401 }));
    let mut command = world.trigger("", "").command("");
    command
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.replace("//", "//user:hunter2@"))
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=hunter2")
        .env("OTEL_METRIC_EXPORT_INTERVAL", "100");
    let engine = Engine::spawn(&mut command).ready();
    collector.wait(4);
    let log = engine.process.log();
    let complaints: Vec<_> = log.lines().filter(|line| !line.contains("INFO")).collect();
    assert_eq!(complaints.len(), 1, "{log}");
    assert_has(complaints[0], &["401", "OTEL_EXPORTER_OTLP_HEADERS"]);
    gate.open();
    engine.process.says("can push metrics again");
    assert!(!engine.stop().contains("hunter2"));
}

#[test]
fn a_busy_collector_gets_the_same_export_again() {
    let world = World::new();
    let collector =
        Receiver::new(|request| Reply::Status(if request.number == 0 { 503 } else { 200 }));
    let mut command = world.trigger("", "").command("");
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    let _engine = Engine::spawn(command.env("OTEL_METRIC_EXPORT_INTERVAL", "100"));
    let requests = collector.wait(2);
    assert!(requests[0].bytes == requests[1].bytes);
}

#[test]
fn a_collector_can_have_a_private_authority_and_ask_for_a_certificate() {
    let (world, authority) = (World::new(), Authority::new());
    let provider = graphpg_events_pg::connect::crypto_provider();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.pem().as_bytes()).unwrap()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let (certificate, key) = authority.issue("localhost");
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()],
            PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap(),
        );
    let collector = Receiver::start(Some(Arc::new(tls.unwrap())), |_| Reply::Status(200));
    let (certificate, key) = authority.issue("engine");
    world.write("ca.pem", authority.pem());
    world.write("client.pem", certificate);
    world.write("client.key", key);

    let variables = [
        ("EXPORTER_OTLP_CERTIFICATE", "ca.pem"),
        ("EXPORTER_OTLP_CLIENT_CERTIFICATE", "client.pem"),
        ("EXPORTER_OTLP_METRICS_CLIENT_KEY", "client.key"),
    ];
    export_once(&world, &collector.url, &variables);
    assert_eq!(collector.take().len(), 1);

    assert_has(&export_once(&world, &collector.url, &variables[1..]), &["UnknownIssuer"]);
    assert_has(&export_once(&world, &collector.url, &variables[..2]), &["CLIENT_KEY"]);
    let missing = [("EXPORTER_OTLP_CERTIFICATE", "missing.pem")];
    assert_has(&export_once(&world, &collector.url, &missing), &["missing.pem"]);
    assert_eq!(collector.count(), 0);
}
