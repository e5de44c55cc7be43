//! What receivers and collectors get of a trace.

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

use super::{PARENT, TRACE, traced};
use crate::support::*;

#[test]
fn the_files_destinations_get_the_trace_and_tenants_do_not() {
    let world = World::new();
    world.configure(
        "webhooks: { allow_networks: [127.0.0.0/8], format: cloudevents },
        triggers: { hasura: { table: t, TO, format: hasura }, cloud: { table: t, TO, format: cloudevents } }",
    );
    world.once().endpoint("acme", "/tenant");
    world.sql(&traced(PARENT, "INSERT INTO t DEFAULT VALUES; SELECT ge.send('acme', 'e', '1')"));
    let requests = world.once().receiver.take();
    let with = |field: &str| {
        requests.iter().find(|it| it.path == "/" && it.json().get(field).is_some()).unwrap()
    };
    let (hasura, cloud) = (with("event"), with("specversion"));
    assert_eq!([hasura.header("traceparent"), cloud.header("traceparent")], [PARENT; 2]);
    assert_eq!(
        hasura.json()["event"]["trace_context"],
        json!({ "trace_id": TRACE, "span_id": "00f067aa0ba902b7", "sampling_state": "1" })
    );
    assert_eq!(cloud.json()["traceparent"], PARENT);
    world.assert_fits_openapi("hasura", hasura);
    world.assert_fits_openapi("cloud", cloud);
    let of_tenant = requests.iter().find(|request| request.path == "/tenant").unwrap();
    assert!(!format!("{:?} {}", of_tenant.headers, of_tenant.body()).contains(TRACE));
}

fn spans(collector: &Receiver) -> Vec<Span> {
    let exports = collector.take().into_iter().filter(|request| request.path == "/v1/traces");
    let resources = exports
        .flat_map(|it| ExportTraceServiceRequest::decode(&it.bytes[..]).unwrap().resource_spans);
    resources.flat_map(|it| it.scope_spans).flat_map(|it| it.spans).collect()
}

#[test]
fn each_attempt_at_a_sampled_trace_is_a_span_from_which_the_receivers_hang() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.number == 0 { 503 } else { 200 })
    }));
    let collector = Receiver::ok();
    let export = |variables: &[(&str, &str)]| {
        let mut command = world.command("run --once");
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).envs(variables.iter().copied());
        Finished::run(&mut command).ok();
        spans(&collector)
    };
    world
        .trigger("retry: { backoff: 1h }", "")
        .once()
        .sql(&traced(PARENT, "INSERT INTO t DEFAULT VALUES"));
    let mut attempts = export(&[]);
    world.sql("UPDATE ge.event SET deliver_at = now()");
    attempts.extend(export(&[]));

    let requests = world.receiver.take();
    assert_eq!((attempts.len(), requests.len()), (2, 2));
    for (span, request) in attempts.iter().zip(&requests) {
        assert_eq!(
            [&span.name, &hex::encode(&span.parent_span_id)],
            ["deliver t", "00f067aa0ba902b7"]
        );
        assert_eq!(
            request.header("traceparent"),
            format!("00-{TRACE}-{}-01", hex::encode(&span.span_id))
        );
        assert_has(&format!("{:?}", span.attributes), &[request.id(), "http.response.status_code"]);
    }
    let errors =
        Vec::from_iter(attempts.iter().map(|span| span.status.clone().unwrap_or_default().message));
    assert_eq!(errors, ["the receiver answered HTTP 503", ""]);

    let unsampled = format!("{}00", &PARENT[..53]);
    world.sql(&format!(
        "{}; INSERT INTO t DEFAULT VALUES",
        traced(&unsampled, "INSERT INTO t DEFAULT VALUES")
    ));
    assert_eq!(export(&[]).len(), 0);
    let mut sent =
        Vec::from_iter(world.receiver.take().iter().map(|it| it.header("traceparent").to_owned()));
    sent.sort();
    assert!(sent[0].is_empty() && sent[1].contains(TRACE) && sent[1].ends_with("-00"), "{sent:?}");

    for off in [("OTEL_TRACES_EXPORTER", "none"), ("OTEL_TRACES_SAMPLER", "always_off")] {
        world.sql(&traced(PARENT, "INSERT INTO t DEFAULT VALUES"));
        assert_eq!(export(&[off]).len(), 0);
        assert_has(world.receiver.take()[0].header("traceparent"), &[TRACE]);
    }
}
