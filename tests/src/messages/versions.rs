//! Payload versions.

use super::*;

const VERSIONS: &str = "versions: { '2027-01': {}, '1.0': {
    transform: \"SELECT jsonb_build_object('event', event -> 'type', 'object', event -> 'data') WHERE event ->> 'type' <> 'new'\" } }";

#[test]
fn an_endpoint_keeps_the_version_that_was_the_default_when_it_was_made() {
    let (world, _) = with_endpoint(Receiver::ok(), "");
    world.webhooks(&format!("{VERSIONS}, default_version: '1.0'")).once().endpoint("acme", "/old");
    // The printed DDL says what the default is too.
    world.psql(
        &world.url,
        &world.webhooks(&format!("{VERSIONS}, default_version: '2027-01'")).run("sql").ok(),
    );
    world.endpoint("acme", "/new");
    assert_eq!(world.sql("SELECT version FROM ge.endpoint ORDER BY id"), "\n1.0\n2027-01");

    world.sql("SELECT ge.send('acme', 'e', '{\"n\": 1}'), ge.send('acme', 'new', '2')");
    let (old, others): (Vec<_>, Vec<_>) =
        world.once().receiver.take().into_iter().partition(|request| request.path == "/old");
    assert_eq!(
        Vec::from_iter(old.iter().map(Request::body)),
        [r#"{"event":"e","object":{"n":1}}"#]
    );
    assert!(old[0].verifies(SECRET));
    assert_eq!(others.iter().filter(|request| request.json().get("data").is_some()).count(), 4);
    assert_eq!(world.sql("SELECT skip_reason FROM ge.event WHERE attempts = 0"), "version");
}

#[test]
fn a_version_gets_the_whole_body_after_the_triggers_transform_and_the_filter() {
    let world = World::new();
    world.configure(
        "webhooks: { allow_networks: [127.0.0.1], format: bare, default_version: v, versions: { v: { transform: 'SELECT jsonb_build_array(event)' } } },
        triggers: { t: { table: t, include: [id], send: { tenant_column: v, event_type: e }, transform: \"SELECT event #> '{new,id}'\" } }",
    );
    patch(&world, &world.once().endpoint("acme", "/"), r#"{"filter": {"$neq": 1}}"#);
    world.sql(
        "INSERT INTO t (v) VALUES ('acme'), ('acme');
        SELECT ge.create_message('acme', NULL, NULL, 'e', NULL, NULL, NULL, 'a,b', 'text/csv')",
    );
    let mut got = Vec::from_iter(
        world
            .once()
            .receiver
            .take()
            .iter()
            .map(|request| format!("{} {}", request.header("content-type"), request.body())),
    );
    got.sort();
    assert_eq!(got, [r#"application/json ["a,b"]"#, "application/json [2]"]);
}

#[test]
fn the_events_of_a_version_that_the_file_lacks_wait_and_cost_no_attempt() {
    let (world, id) = with_endpoint(Receiver::ok(), &format!("{VERSIONS}, default_version: '1.0'"));
    let engine = world.webhooks("").start();
    world.endpoint("acme", "/other");
    world.sql("SELECT ge.send('acme', 'e', '1')");
    engine.process.says("events for endpoints with version 1.0 are due");
    world.until("SELECT status, attempts FROM ge.event ORDER BY 1", "delivered|1\npending|0");
    patch(&world, &id, r#"{"description": "It can still be edited."}"#);

    let _other = world.webhooks(VERSIONS).start();
    assert_eq!(world.receiver.wait(2)[1].json()["object"], 1);
}

#[test]
fn a_bad_version_is_refused_with_its_cause() {
    let (world, id) = with_endpoint(Receiver::ok(), VERSIONS);
    assert_has(
        &world.refusal("SELECT ge.create_endpoint('acme', 'http://a', version => '2')"),
        &["22023 version '2' is unknown: use one of 1.0, 2027-01"],
    );
    assert_has(
        &world.refusal(&format!(
            "SELECT ge.update_endpoint('acme', '{id}', '{{\"version\": \"\"}}')"
        )),
        &["is unknown"],
    );
    let check = |keys: &str| world.webhooks(keys).run("check");
    check("default_version: a").fails(2, &["default_version", "not among `versions`"]);
    check("versions: { 'a b': {} }").fails(2, &["a b", "rename it"]);
    check("versions: { '1.0': { transform: 'SELECT x' } }")
        .fails(1, &["versions.1.0.transform", "does not exist"]);
}
