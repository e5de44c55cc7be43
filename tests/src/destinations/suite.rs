//! One suite of behaviour, which runs against every kind of destination.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use crate::support::*;

/// A running server of one kind.
pub(super) trait Server {
    /// Whether it drops a message whose id it has had.
    const DROPS_REPEATS: bool;
    /// Whether it is a queue, which has keys, and a limit below 2 MB on a message's size.
    const IS_QUEUE: bool = true;

    /// Makes a queue with this name, and returns the keys of a destination for it.
    fn create(&self, name: &str) -> String;

    /// What has arrived in the queue since the last call, in the order that it keeps.
    fn take(&self, name: &str) -> Vec<Arrival>;

    fn kill(&mut self);

    fn restart(&mut self);
}

pub(super) struct Arrival {
    pub message: Request,
    pub key: Option<String>,
}

impl Arrival {
    pub(super) fn new(headers: Vec<(String, String)>, body: &[u8], key: Option<String>) -> Self {
        let names = headers.iter().map(|(name, _)| name.clone()).collect();
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let (method, path, at) = (String::new(), String::new(), SystemTime::now());
        Self {
            message: Request { method, path, names, headers, bytes: body.into(), at, number: 0 },
            key,
        }
    }
}

pub(super) const QUICK_RETRIES: &str =
    "retry: { max_attempts: 100000, backoff: 100ms, max_backoff: 500ms }";
pub(super) const ONE_ATTEMPT: &str = "timeout: 2m, retry: { max_attempts: 1 }";

/// A world whose trigger `t` has these keys, and is installed.
pub(super) fn world_with(destination: &str, keys: &str) -> World {
    let world = World::new();
    world.write(".env", "AWS_ACCESS_KEY_ID=id\nAWS_SECRET_ACCESS_KEY=key");
    world
        .configure(&format!(
            "triggers: {{ t: {{ table: t, secret: {SECRET}, {destination}, {keys} }} }}"
        ))
        .once();
    world
}

/// Delivers one more row, and returns the error of its only attempt.
#[track_caller]
pub(super) fn error_of_next(world: &World) -> String {
    world.sql("DELETE FROM ge.event; INSERT INTO t DEFAULT VALUES");
    world.once().sql("SELECT concat(last_error) FROM ge.event")
}

/// Writes an authority, a certificate for 127.0.0.1 and one for a client.
pub(super) fn write_certificates(directory: &Path) {
    let authority = Authority::new();
    std::fs::write(directory.join("ca.pem"), authority.pem()).unwrap();
    for (file, name) in [("server", "127.0.0.1"), ("client", "shop")] {
        let (certificate, key) = authority.issue(name);
        std::fs::write(directory.join(format!("{file}.pem")), certificate).unwrap();
        std::fs::write(directory.join(format!("{file}.key")), key).unwrap();
    }
}

/// `destination` must have the password `PASSWORD`, at a server that wants TLS with those certificates.
pub(super) fn needs_trust_a_certificate_and_the_password(destination: &str, certificates: &Path) {
    let (world, at) =
        (world_with(&destination.replace("PASSWORD", "x"), ""), certificates.display());
    let trust = format!("ca_file: {at}/ca.pem");
    let identity =
        format!("client_cert: {{ cert_file: {at}/client.pem, key_file: {at}/client.key }}");
    let error_with = |password: &str, keys: &str, delivery: &str| {
        let destination = destination.replace("PASSWORD", password);
        world.configure(&format!(
            "triggers: {{ t: {{ table: t, {destination}, retry: {{ max_attempts: 1 }}, timeout: 1m, {keys} }} }}, delivery: {{ {delivery} }}"
        ));
        error_of_next(&world)
    };
    assert_eq!(error_with("hunter2", &identity, &trust), "");
    assert_has(&error_with("hunter2", "", &trust), &["cannot connect to"]);
    let refused = error_with("mistaken-password", &identity, &trust);
    assert!(
        refused.contains("cannot connect to") && !refused.contains("mistaken-password"),
        "{refused}"
    );
    world.write("other.pem", Authority::new().pem());
    let untrusted = error_with("hunter2", &identity, "ca_file: other.pem");
    assert_has(&untrusted, &["cannot connect to", "UnknownIssuer"]);
    assert_has(&error_with("hunter2", &identity, ""), &["cannot connect to"]);

    // The system's authorities count too, and a broken one among them does no harm.
    let broken = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let authority = std::fs::read_to_string(certificates.join("ca.pem")).unwrap();
    world.write("system.pem", format!("{broken}{authority}"));
    world.sql("SELECT ge.replay(ARRAY(SELECT id FROM ge.event))");
    Finished::run(world.command("run --once").env("SSL_CERT_FILE", "system.pem")).ok();
    assert_eq!(world.sql("SELECT status, last_error FROM ge.event"), "delivered|");
}

pub(super) fn run<S: Server>(mut server: S) {
    a_message_has_its_id_signature_headers_and_trace(&server);
    a_transform_decides_the_body_the_headers_and_the_key(&server);
    a_batch_is_one_message(&server);
    a_retry_keeps_its_id_and_a_replay_gets_a_new_one(&server);
    if S::IS_QUEUE {
        a_message_over_the_limit_dies_and_takes_no_other_along(&server);
    }
    killed_under_load_it_loses_nothing_keeps_order_and_delays_no_other(&mut server);
}

fn a_message_has_its_id_signature_headers_and_trace<S: Server>(server: &S) {
    let trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
    let world = world_with(
        &server.create("plain"),
        "ordered_by: [v], headers: { X-Team: shop }, timeout: 2m",
    );
    world.sql(&format!(
        "BEGIN; SET LOCAL graphpg_events.traceparent = '{trace}'; INSERT INTO t (v) VALUES ('a<é>&😀'), ('seven'); COMMIT"
    ));
    let outcomes =
        "SELECT status, attempts, status_code, last_error FROM ge.event GROUP BY 1, 2, 3, 4";
    assert_eq!(
        world.once().sql(outcomes),
        if S::IS_QUEUE { "delivered|1||" } else { "delivered|1|200|" }
    );
    let mut arrivals = server.take("plain");
    arrivals.sort_by_key(|arrival| arrival.message.id().to_owned());
    assert_eq!(
        Vec::from_iter(arrivals.iter().map(|it| it.message.json()["new"]["v"].clone())),
        ["a<é>&😀", "seven"]
    );
    for Arrival { message, .. } in &arrivals {
        assert!(message.verifies(SECRET));
        assert_eq!(message.json()["id"], message.id());
        assert_eq!(
            ["content-type", "x-team", "traceparent"].map(|name| message.header(name)),
            ["application/json", "shop", trace]
        );
        assert!(message.names.contains(&"X-Team".into()), "{:?}", message.names);
    }
    assert_eq!(arrivals[1].key.as_deref(), S::IS_QUEUE.then_some("seven"));
}

fn a_transform_decides_the_body_the_headers_and_the_key<S: Server>(server: &S) {
    let key = if S::IS_QUEUE { ", 'k' || 7 AS key" } else { "" };
    let transform = format!(
        r#"transform: "SELECT 'row, ' || (event #>> '{{new,v}}') AS body, 'text/csv' AS content_type,
            jsonb_build_object('x-row', event #> '{{new,id}}') AS headers {key}", ordered_by: [id], timeout: 2m"#
    );
    let world = world_with(&server.create("transformed"), &transform);
    world.sql("INSERT INTO t (v) VALUES ('a'), (NULL)");
    assert_eq!(
        world.once().sql("SELECT status, skip_reason FROM ge.event ORDER BY id"),
        "delivered|\ndelivered|transform"
    );
    let [Arrival { message, key }] = &server.take("transformed")[..] else {
        panic!("not one message")
    };
    assert_eq!(
        [message.body(), message.header("content-type"), message.header("x-row")],
        ["row, a", "text/csv", "1"]
    );
    assert!(message.verifies(SECRET));
    assert_eq!(key.as_deref(), S::IS_QUEUE.then_some("k7"));
}

fn a_batch_is_one_message<S: Server>(server: &S) {
    let world = world_with(
        &server.create("batched"),
        "batch_size: 3, batch_wait: 10m, ordered_by: [id], timeout: 2m",
    );
    world.insert(3);
    world.once();
    let [Arrival { message, key }] = &server.take("batched")[..] else { panic!("not one message") };
    assert_eq!(message.json().as_array().unwrap().len(), 3);
    assert_eq!(key.as_deref(), S::IS_QUEUE.then_some("t"));
}

fn a_retry_keeps_its_id_and_a_replay_gets_a_new_one<S: Server>(server: &S) {
    let world = world_with(&server.create("repeated"), "timeout: 2m");
    let arrivals_after = |sql: &str| {
        world.sql(sql);
        assert_eq!(world.once().sql("SELECT status FROM ge.event"), "delivered");
        Vec::from_iter(server.take("repeated").iter().map(|it| it.message.id().to_owned()))
    };
    // With our triggers off, the event is as if the reply to its attempt had been lost.
    let lose_reply = "BEGIN; SET LOCAL session_replication_role = replica; UPDATE ge.event SET status = 'pending'; COMMIT";
    let id = arrivals_after("INSERT INTO t DEFAULT VALUES");
    let repeat = if S::DROPS_REPEATS { &[][..] } else { &id };
    assert_eq!(id.len(), 1);
    assert_eq!(arrivals_after(lose_reply), repeat);
    assert_eq!(arrivals_after("SELECT ge.replay(ARRAY(SELECT id FROM ge.event))"), id);
    assert_eq!(arrivals_after(lose_reply), repeat);
    assert_eq!(arrivals_after("UPDATE ge.event SET status = 'pending'"), id);
}

fn a_message_over_the_limit_dies_and_takes_no_other_along<S: Server>(server: &S) {
    let world = world_with(&server.create("limited"), "timeout: 2m");
    world.sql("INSERT INTO t (v) SELECT repeat('x', CASE g WHEN 3 THEN 2000000 ELSE 1 END) FROM generate_series(1, 5) g");
    let outcomes = world.once().sql("SELECT status, attempts, count(*), left(last_error, 43) FROM ge.event GROUP BY 1, 2, 4 ORDER BY 1");
    assert_eq!(outcomes, "dead|0|1|the message is over the broker's size limit\ndelivered|1|4|");
    assert_eq!(server.take("limited").len(), 4);
}

fn killed_under_load_it_loses_nothing_keeps_order_and_delays_no_other<S: Server>(server: &mut S) {
    let destination = server.create("loaded");
    let world = world_with(&destination, "");
    world.sql("CREATE TABLE other (id integer)");
    let busy = format!("table: t, {destination}, ordered_by: [v], timeout: 5s, {QUICK_RETRIES}");
    let _engine = world
        .configure(&format!("triggers: {{ t: {{ {busy} }}, other: {{ table: other, TO }} }}"))
        .start();
    let write = |rows: usize| {
        world.sql(&format!(
            "INSERT INTO t (v) SELECT 'key' || g % 12 FROM generate_series(1, {rows}) g"
        ))
    };

    write(12);
    world.settle();
    write(240);
    eventually("the backlog to be claimed", || {
        world.sql("SELECT EXISTS (TABLE ge.leased_event) OR NOT EXISTS (TABLE ge.pending_event)")
            == "t"
    });
    server.kill();
    write(48);
    world.until("SELECT count(*) > 0 FROM ge.event WHERE last_error IS NOT NULL", "t");
    world.sql("INSERT INTO other SELECT generate_series(1, 20)");
    world.receiver.wait(20);
    server.restart();
    write(48);
    world.settle();

    assert_eq!(world.sql("SELECT DISTINCT status FROM ge.event"), "delivered");
    let mut by_key: BTreeMap<String, Vec<i64>> = BTreeMap::new();
    for Arrival { message, .. } in server.take("loaded") {
        let row = &message.json()["new"];
        by_key.entry(row["v"].to_string()).or_default().push(row["id"].as_i64().unwrap());
    }
    assert_eq!(
        BTreeSet::from_iter(by_key.values().flatten().copied()),
        BTreeSet::from_iter(1..=348)
    );
    for (key, ids) in by_key {
        // A broker may store a message just as it dies, and get it again.
        assert!(ids.is_sorted(), "{key}: {ids:?}");
    }
}
