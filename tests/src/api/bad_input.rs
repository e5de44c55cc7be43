//! A request that cannot be served gets a JSON error that names the field, and stores nothing.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::*;

#[test]
fn a_wrong_field_is_named_and_nothing_is_stored() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = format!("/app/acme/endpoint/{}", world.endpoint("acme", "/"));
    let (long, deep) = ("x".repeat(2000), "[".repeat(100_000) + &"]".repeat(100_000));
    let cases = format!(
        r#"POST /app | [] | body
        POST /app | {{"name": "a"}} x | body
        POST /app | {{}} | body name
        POST /app | {{"name": "a", "uid": "{long}"}} | body uid
        POST /app | {{"name": "a", "metadata": {{"n": 1}}}} | body metadata n
        POST /app | {{"name": "a", "rateLimit": 5}} | body throttleRate
        PATCH /app/acme | {{"uid": "other"}} | body uid
        POST /app/acme/endpoint | {{"url": "ftp://a"}} | body url
        POST /app/acme/endpoint | {{"url": "http://a", "secret": "short"}} | body secret
        POST /app/acme/endpoint | {{"url": "http://a", "eventTypes": [""]}} | body eventTypes
        POST /app/acme/endpoint | {{"url": "http://a", "eventTypes": ["a"], "filterTypes": ["b"]}} | body eventTypes
        POST /app/acme/endpoint | {{"url": "http://a", "eventPatterns": ["{long}"]}} | body eventPatterns
        POST /app/acme/endpoint | {{"url": "http://a", "rateLimit": -1}} | body throttleRate
        POST /app/acme/endpoint | {{"url": "http://a", "description": "\u0000"}} | body description
        PATCH {endpoint} | {{"url": "http://***@a"}} | body url
        PUT {endpoint}/headers | {{"headers": {{"host": "a"}}}} | body headers
        POST {endpoint}/secret/rotate | {{"key": "whsec_!"}} | body key
        POST {endpoint}/recover | {{"since": "soon"}} | body since
        POST /app/acme/msg | {{"payload": {{}}}} | body eventType
        POST /app/acme/msg | {{"eventType": "e", "payload": 1}} | body payload
        POST /app/acme/msg | {{"eventType": "e", "payload": {{"a": "\ud800"}}}} | body payload
        POST /app/acme/msg | {{"eventType": "e", "payload": {{"a": 1e999999}}}} | body payload
        POST /app/acme/msg | {{"eventType": "e", "payload": {{"a": {deep}}}}} | body payload
        POST /app/acme/msg | {{"eventType": "e", "payload": {{}}, "eventId": "{long}"}} | body eventId
        POST /app/acme/msg | {{"eventType": "e", "payload": {{}}, "transformationsParams": {{"a": 1}}}} | body transformationsParams a
        POST /app/acme/msg | {{"eventType": "e", "payload": {{}}, "transformationsParams": {{"rawPayload": "", "headers": {{"x-a": "1"}}}}}} | body transformationsParams headers x-a
        POST /app/acme/msg | {{"eventType": "e", "payload": {{}}, "transformationsParams": {{"rawPayload": "", "headers": {{"content-type": "a\r\nb: c"}}}}}} | body transformationsParams headers content-type
        POST /auth/app/acme/expire-all | {{"sessionIds": ["one"]}} | body sessionIds
        POST /app/new/msg | {{"eventType": "", "payload": {{}}, "application": {{"name": "New"}}}} | body eventType
        POST /app/new/msg | {{"eventType": "e", "payload": {{}}, "application": {{}}}} | body application name
        POST /event-type | {{"name": "e", "description": "", "schemas": {{"2": {{}}}}}} | body schemas
        POST /auth/app-portal-access/acme | {{"expiry": 2592001}} | body expiry
        GET /app/acme/msg?limit=251 |  | query limit
        GET /app/acme/msg?iterator=x |  | query iterator
        GET /app/acme/msg?before=x |  | query before
        GET /app/acme/msg?channel=%00 |  | query channel
        GET {endpoint}/msg?status=4 |  | query status"#
    );
    for case in cases.lines() {
        let [route, body, place] = Vec::from_iter(case.trim().split(" | "))[..] else {
            panic!("{case}")
        };
        let answer = api.with_key("k").expect(422, route, body);
        assert_eq!(
            answer["detail"][0]["loc"],
            json!(Vec::from_iter(place.split(' '))),
            "{route}: {answer}"
        );
    }
    let counts = ["tenant", "endpoint", "message", "event_type", "portal_access", "api_reply"]
        .map(|table| world.sql(&format!("SELECT count(*) FROM ge.{table}")));
    assert_eq!(counts, ["0", "1", "0", "0", "0", "0"]);

    assert_eq!(api.expect(404, "GET /stream", "")["code"], "not_found");
    assert_eq!(api.expect(405, "DELETE /app", "")["detail"], "this path takes only GET, POST");
    api.expect(404, "POST /app/nobody/msg", json!({"eventType": "e", "payload": {}}));
}

#[test]
fn a_body_past_its_limit_is_refused_before_it_has_arrived() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let status = |path: &str, token: &str, rest: &str| {
        let mut socket = TcpStream::connect(&api.url["http://".len()..]).unwrap();
        write!(
            socket,
            "POST /api/v1{path} HTTP/1.1\r\nhost: a\r\nauthorization: Bearer {token}\r\n{rest}"
        )
        .unwrap();
        BufReader::new(socket).lines().next().unwrap().unwrap()[9..12].to_owned()
    };
    assert_eq!(status("/app", API_TOKEN, "content-length: 262145\r\n\r\n"), "413");
    assert_eq!(
        status(
            "/app",
            API_TOKEN,
            &format!("transfer-encoding: chunked\r\n\r\n50000\r\n{}", " ".repeat(262_145))
        ),
        "413"
    );
    assert_eq!(status("/app/acme/msg", API_TOKEN, "content-length: 9000000\r\n\r\n"), "413");
    assert_eq!(status("/app/acme/msg", "wrong", "content-length: 8000000\r\n\r\n"), "401");
    let large = json!({"eventType": "e", "payload": {"text": "x".repeat(8_000_000)}, "application": {"name": "Acme"}});
    api.expect(202, "POST /app/acme/msg?with_content=false", large);
}

#[test]
fn a_database_that_is_away_is_a_503_that_tells_nothing() {
    let server = own_server("");
    let world = World::on(&server, "", Receiver::ok());
    let (_engine, api) = world.start_api("");
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    server.control(&["stop", "-m", "immediate"]).unwrap();
    let message = json!({"eventType": "e", "payload": {}, "application": {"name": "Acme"}});
    for answer in [
        api.expect(503, "POST /app/acme/msg", &message),
        api.expect(503, "GET /health", ""),
        tenant.expect(503, "GET /app/acme", ""),
    ] {
        assert_eq!(
            answer["detail"],
            "the service is unavailable for the moment: try again shortly"
        );
    }
    server.control(&["start"]).unwrap();
    eventually("the database to be back", || api.call("POST /app/acme/msg", &message).0 == 202);
}
