//! No number is rounded.

use crate::support::*;

const DIGITS: &str = "0.1234567890123456789012345";

#[test]
fn every_digit_is_kept_on_every_route_and_by_every_command() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    let value = format!(r#"{{"n":{DIGITS}}}"#);
    let schemas = format!(r#""schemas": {{"1": {{"minimum": {DIGITS}, "examples": [{value}]}}}}"#);
    let test = format!("POST /app/acme/endpoint/{endpoint}/send-example");
    for (route, body, times) in [
        ("POST /event-type", format!(r#"{{"name": "e", "description": "", {schemas}}}"#), 2),
        ("PUT /event-type/e", format!(r#"{{"description": "", {schemas}}}"#), 2),
        ("PATCH /event-type/e", r#"{"description": "New"}"#.into(), 2),
        ("GET /event-type?with_content=true", String::new(), 2),
        (&test, r#"{"eventType": "e"}"#.into(), 1),
        (&test, format!(r#"{{"eventType": "other", "payload": {value}}}"#), 1),
        ("POST /app/acme/msg", format!(r#"{{"eventType": "e", "payload": {value}}}"#), 1),
        ("GET /app/acme/msg", String::new(), 3),
    ] {
        let answer = api.request(route).body(body).send().unwrap().text().unwrap();
        assert_eq!(answer.matches(DIGITS).count(), times, "{route}: {answer}");
    }
    world.run(&format!("endpoint test acme {endpoint} e {value}")).ok();
    assert!(world.receiver.wait(4).iter().all(|request| request.body().contains(DIGITS)));
    world.run(&format!("endpoint update acme {endpoint} --metadata {value}")).ok();
    assert_has(&world.sql("SELECT metadata FROM ge.endpoint"), &[DIGITS]);
    world.run(&format!("event-type define e Text --example {value}")).ok();
    for command in ["event-type list --json", "openapi --tenants"] {
        assert_has(&world.run(command).ok(), &[DIGITS]);
    }
}
