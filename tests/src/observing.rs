//! Metrics and logs, read by the real tools.

use std::process::Command;

use graphpg_events_pg::throwaway::free_port;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use prost::Message;

use crate::support::*;

const METRICS: [&str; 11] = [
    "deliveries_total",
    "backlog",
    "oldest_due_seconds",
    "requests_in_flight",
    "triggers_missing",
    "swept_total",
    "database_errors_total",
    "request_duration_seconds_bucket",
    "delivery_lag_seconds_bucket",
    "claim_duration_seconds_bucket",
    "claim_size_bucket",
];

#[test]
fn prometheus_scrapes_every_metric_and_answers_every_dashboard_query() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.json()["new"]["id"] == 1 { 500 } else { 200 })
    }));
    let engine = world.configure("triggers: { t: { table: t, TO, retry: { backoff: 1h } } }, webhooks: { allow_networks: [127.0.0.1] }").start();
    let endpoint = world.endpoint("acme", "/");
    world.sql("SELECT ge.send('acme', 'e', '1')");
    world.insert(5);
    eventually("the backlog", || {
        engine.metric("deliveries_total", "") == 6.0 && engine.metric("backlog", "") == 1.0
    });

    let scrape = engine.get("/metrics").1;
    METRICS.iter().for_each(|name| assert_has(&scrape, &[&format!("\ngraphpg_event_{name}")]));
    assert!(!scrape.contains("acme") && !scrape.contains(&endpoint));
    world.write("scrape", scrape);
    let scrape = std::fs::File::open(world.directory.path().join("scrape")).unwrap();
    Finished::run(Command::new(tool("promtool")).args(["check", "metrics"]).stdin(scrape)).ok();

    let (address, target) =
        (format!("127.0.0.1:{}", free_port().unwrap()), &engine.url["http://".len()..]);
    world.write("prometheus.yml", format!("scrape_configs: [{{ job_name: graphpg-events, scrape_interval: 1s, static_configs: [{{ targets: ['{target}'] }}] }}]"));
    let mut prometheus = Command::new(tool("prometheus"));
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address",
        &address,
    ]);
    let _prometheus = Daemon::spawn(prometheus.current_dir(&world.directory));
    let query = |expression: &str| {
        let url = reqwest::Url::parse_with_params(
            &format!("http://{address}/api/v1/query"),
            [("query", expression)],
        )
        .unwrap();
        found(expression, || {
            serde_json::from_str::<Value>(&get(url.as_str()).1)
                .ok()?
                .pointer("/data/result/0/value/1")
                .cloned()
        })
    };
    assert_eq!(
        query(
            r#"graphpg_event_deliveries_total{graphpg_event_trigger="t",graphpg_event_outcome="delivered"}"#
        ),
        "4"
    );

    let dashboard: Value =
        serde_json::from_slice(&std::fs::read(project_path("monitoring/dashboard.json")).unwrap())
            .unwrap();
    let targets: Vec<_> = dashboard["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .collect();
    assert!(targets.len() >= METRICS.len());
    for target in targets {
        query(&target["expr"].as_str().unwrap().replace("$__rate_interval", "1m"));
    }
}

#[test]
fn the_alert_rules_pass_their_tests() {
    Finished::run(
        Command::new(tool("promtool"))
            .args(["test", "rules"])
            .arg(project_path("monitoring/alerts.test.yml")),
    )
    .ok();
}

#[test]
fn the_same_metrics_go_out_over_otlp_and_a_silent_collector_stops_nothing() {
    let (world, gate) = (World::new(), Gate::default());
    let answers = gate.clone();
    let collector = Receiver::new(move |_| answers.pass(200));
    let mut command = world.trigger("", "").command("");
    let _engine = Engine::spawn(
        command
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
            .env("OTEL_METRIC_EXPORT_INTERVAL", "100"),
    )
    .ready();
    assert_eq!(collector.wait(1)[0].path, "/v1/metrics");
    world.insert(3);
    assert_eq!(world.bodies().len(), 3);
    gate.open();

    eventually("an export with the deliveries", || {
        let Some(request) = collector.take().pop() else { return false };
        let export = ExportMetricsServiceRequest::decode(&request.bytes[..]).unwrap();
        let mut all = export
            .resource_metrics
            .iter()
            .flat_map(|resource| &resource.scope_metrics)
            .flat_map(|scope| &scope.metrics);
        let Some(Some(metric::Data::Sum(sum))) =
            all.find(|one| one.name == "graphpg_event_deliveries_total").map(|one| &one.data)
        else {
            return false;
        };
        sum.data_points.iter().any(|point| point.value == Some(number_data_point::Value::AsInt(3)))
    });
}

#[test]
fn logs_can_be_json_and_options_go_on_either_side_of_the_command() {
    let world = World::new();
    world.trigger("", "");
    for arguments in ["--log-format json run", "run --log-format json"] {
        let log = Engine::spawn(&mut world.command(arguments)).ready().stop();
        assert!(
            log.lines()
                .map(|line| serde_json::from_str::<Value>(line).unwrap())
                .all(|line| line["level"] == "INFO" && line["message"].is_string())
        );
    }
}
