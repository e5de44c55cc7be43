//! Too much of one kind of request costs only its sender, and a stop cuts none off.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use nix::sys::signal::Signal;

use crate::support::*;

/// Opens a connection, and sends the head of a request with the start of its body.
fn begin(api: &Api, token: &str, route: &str, length: usize, body: &str) -> TcpStream {
    let route = route.replace(' ', " /api/v1");
    let request = format!(
        "{route} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n{body}"
    );
    let mut socket = TcpStream::connect(&api.url["http://".len()..]).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(request.as_bytes()).unwrap();
    socket
}

/// The answer's status, or nothing if the connection has been closed.
fn status(socket: &TcpStream) -> String {
    let line = BufReader::new(socket).lines().next().and_then(Result::ok).unwrap_or_default();
    line.split(' ').nth(1).unwrap_or_default().into()
}

#[test]
fn one_tokens_connections_crowd_out_nobody_else() {
    let world = World::new();
    world.webhooks("listen: '127.0.0.1:0'");
    // With this few descriptors, the address keeps 128 connections.
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "ulimit -n 1024; exec \"$0\""]).arg(built("graphpg-events").get_program());
    let engine =
        Engine::spawn(world.command_of(limited, "").env("GRAPHPG_API_TOKEN", API_TOKEN)).ready();
    let api = Api::of(&engine);
    let route = format!("PATCH /app/acme/endpoint/{}", world.endpoint("acme", "/"));
    let token = world.sql("SELECT ge.portal_token('acme')");
    let holder = world.session();
    holder.sql("BEGIN; SELECT FROM ge.endpoint FOR UPDATE");
    let (start, end) = (r#"{"eventType": "e","#, r#""payload": {}}"#);
    let mut sending = begin(&api, API_TOKEN, "POST /app/acme/msg", start.len() + end.len(), start);
    // Connections are taken in order, so the one before has been admitted once this is answered.
    api.without_token().expect(204, "GET /health", "");

    let _flood = Vec::from_iter((0..300).map(|_| begin(&api, &token, &route, 0, "")));
    api.without_token().expect(204, "GET /health", "");
    sending.write_all(end.as_bytes()).unwrap();
    assert_eq!(status(&sending), "202");
}

#[test]
fn large_messages_wait_for_room_and_small_ones_do_not() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    api.expect(201, "PUT /app/acme", json!({"name": "Acme"}));
    let start = r#"{"eventType": "e", "payload": {}"#;
    let small = format!("{start}}}");
    let unfinished = [(); 4].map(|()| begin(&api, API_TOKEN, "POST /app/acme/msg", 8 << 20, start));
    // Connections are taken in order, so these four have the whole budget once a later request is answered.
    api.expect(202, "POST /app/acme/msg", &small);
    let large =
        format!(r#"{{"eventType": "large", "payload": {{"a": "{}"}}}}"#, "x".repeat(40_000));
    let waiting = begin(&api, API_TOKEN, "POST /app/acme/msg", large.len(), &large);
    for _ in 0..10 {
        api.expect(202, "POST /app/acme/msg", &small);
    }
    assert_eq!(world.sql("SELECT count(*) FROM ge.message WHERE event_type = 'large'"), "0");
    drop(unfinished);
    assert_eq!(status(&waiting), "202");
}

#[test]
fn numbers_that_grow_huge_are_refused_before_the_database_sees_them() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let test = format!("POST /app/acme/endpoint/{}/send-example", world.endpoint("acme", "/"));
    let huge = format!(r#"{{"a": [{}]}}"#, ["1e131071"; 100].join(","));
    let raw = json!({ "rawPayload": huge });
    for (route, fields) in [
        ("POST /app/acme/msg", format!(r#""payload": {huge}"#)),
        ("POST /app/acme/msg", format!(r#""payload": {{}}, "transformationsParams": {raw}"#)),
        (&test, format!(r#""payload": {huge}"#)),
        ("PUT /event-type/e", format!(r#""description": "", "schemas": {{"1": {huge}}}"#)),
    ] {
        let refusal = api.expect(422, route, format!(r#"{{"eventType": "e", {fields}}}"#));
        assert_has(&refusal.to_string(), &["when they are written out"]);
    }
    api.expect(202, "POST /app/acme/msg", r#"{"eventType": "e", "payload": {"a": 1e400}}"#);
}

#[test]
fn json_that_is_hidden_in_a_string_is_never_unpacked() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let test = format!("POST /app/acme/endpoint/{}/send-example", world.endpoint("acme", "/"));
    for hidden in [
        r#"{"a": {"$serde_json::private::Number": "1e131071"}}"#,
        r#"{"a": {"\u0024serde_json::private::Number": "1e131071"}}"#,
        r#"{"a": {"$serde_json::private::RawValue": "[\"\\u0000\"]"}}"#,
    ] {
        let body = format!(
            r#"{{"eventType": "e", "payload": {hidden}, "description": "", "schemas": {{"1": {hidden}}}}}"#
        );
        for route in [&test, "PUT /event-type/e"] {
            assert_has(&api.expect(422, route, &body).to_string(), &["$serde_json::private::"]);
        }
    }

    // A message's payload stays text, and so it is stored as it was given.
    let payload = r#"{"$serde_json::private::Number": "1"}"#;
    api.expect(202, "POST /app/acme/msg", format!(r#"{{"eventType": "e", "payload": {payload}}}"#));
    assert_eq!(world.sql("SELECT payload FROM ge.message"), payload);
}

#[test]
fn the_answers_that_are_kept_for_a_tenant_have_a_limit() {
    let world = World::new();
    let (_engine, api) = world.start_api("max_endpoints: 100");
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    let large = json!({"url": world.receiver.url, "metadata": {"a": "\"".repeat(32_000)}});
    let route = "POST /app/acme/endpoint";
    let create = |client: &Api, key: usize| client.with_key(&key.to_string()).call(route, &large).0;
    let refused = (0..40).find(|key| create(&tenant, *key) == 429).expect("no request was refused");
    let kept = "SELECT sum(octet_length(sealed)) BETWEEN 3 << 20 AND 4 << 20, count(*), (SELECT count(*) FROM ge.endpoint) FROM ge.api_reply";
    assert_eq!(world.sql(kept), format!("t|{refused}|{refused}"));

    assert_eq!([create(&tenant, 0), create(&api, refused), tenant.call(route, &large).0], [201; 3]);
    world.sql("UPDATE ge.tenant_replies SET since = now() - interval '12 hours'");
    assert_eq!(create(&tenant, refused), 201);
}

#[test]
fn a_stop_lets_the_requests_in_progress_finish() {
    let world = World::new();
    let (mut engine, api) = world
        .configure("webhooks: { listen: '127.0.0.1:0' }, delivery: { shutdown_grace: 1h }")
        .start_with_api_token();
    api.expect(201, "PUT /app/acme", json!({"name": "Acme"}));
    let (start, end) = (r#"{"eventType": "e","#, r#""payload": {}}"#);
    let mut sending = begin(&api, API_TOKEN, "POST /app/acme/msg", start.len() + end.len(), start);
    // A connection that is merely open must not hold up the stop.
    let idle = begin(&api, API_TOKEN, "GET /health", 0, "");
    assert_eq!(status(&idle), "204");

    engine.process.signal(Signal::SIGTERM);
    eventually("the address to close", || TcpStream::connect(&api.url["http://".len()..]).is_err());
    sending.write_all(end.as_bytes()).unwrap();
    assert_eq!(status(&sending), "202");
    assert_eq!(engine.process.exit_code(), Some(0));
    assert_eq!(world.sql("SELECT count(*) FROM ge.message"), "1");
}
