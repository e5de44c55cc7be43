//! A POST that is repeated with its idempotency key takes effect once.

use crate::support::*;

#[test]
fn concurrent_repeats_on_two_instances_get_one_answer() {
    let world = World::new();
    let (_first, here) = world.start_api("");
    let (_second, there) = world.start_with_api_token();
    world.endpoint("acme", "/");
    for (status, route, body, table) in [
        (201, "POST /app", json!({"name": "New"}), "tenant"),
        (
            202,
            "POST /app/acme/msg",
            json!({"eventType": "e", "eventId": "one", "payload": {"n": 1}}),
            "message",
        ),
        (
            201,
            "POST /app/acme/endpoint",
            json!({"url": world.receiver.url, "uid": "main"}),
            "endpoint_options WHERE uid = 'main'",
        ),
        (200, "POST /auth/app-portal-access/acme", json!({}), "portal_access"),
    ] {
        let answers = std::thread::scope(|scope| {
            let threads = [&here, &there, &here, &there]
                .map(|api| scope.spawn(|| api.with_key("k").expect(status, route, &body)));
            threads.map(|thread| thread.join().unwrap())
        });
        assert!(answers.iter().all(|answer| *answer == answers[0]), "{answers:?}");
        assert_eq!(world.sql(&format!("SELECT count(*) FROM ge.{table}")), "1");
    }
}

#[test]
fn only_a_success_is_kept_and_only_for_its_token_for_twelve_hours() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let route = format!("POST /app/acme/endpoint/{}/secret/rotate", world.endpoint("acme", "/"));
    let api = api.with_key("k");
    api.expect(422, &route, json!({"key": "short"}));
    let first = api.expect(200, &route, "");
    assert_eq!(api.expect(200, &route, ""), first);
    let secret = first["key"].as_str().unwrap();
    assert_eq!(
        world.sql(&format!(
            "SELECT count(*), max(position('{secret}' IN sealed)) FROM ge.api_reply"
        )),
        "1|0"
    );

    assert_ne!(
        api.with_token(&world.sql("SELECT ge.portal_token('acme')")).expect(200, &route, ""),
        first
    );
    world.sql("UPDATE ge.api_reply SET created_at = now() - interval '12 hours 1 second'");
    assert_ne!(api.expect(200, &route, ""), first);
    world.sql("SELECT ge.sweep_api(100)");
    assert_eq!(world.sql("SELECT count(*) FROM ge.api_reply"), "1");
}
