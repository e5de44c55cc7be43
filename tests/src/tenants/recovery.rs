//! What a recovery sends.

use crate::support::*;

#[test]
fn a_recovery_sends_and_counts_what_waits_for_a_retry() {
    let gate = Gate::default();
    let is_mended = gate.clone();
    let world = World::with(Receiver::new(move |_| {
        Reply::Status(if is_mended.is_open() { 200 } else { 500 })
    }));
    let (_engine, api) = world.start_api("retry: { backoff: 1h }");
    let ids = ["/sql", "/command", "/api"].map(|path| world.endpoint("acme", path));
    world.sql("SELECT ge.send('acme', 'e', '1'), ge.send('acme', 'e', '2')");
    world.until("SELECT count(*) FROM ge.event WHERE attempts = 1", "6");
    world.receiver.take();
    gate.open();

    assert_eq!(
        world.sql(&format!("SELECT ge.recover_endpoint('acme', '{}', '-infinity')", ids[0])),
        "2"
    );
    assert_eq!(world.json(&format!("endpoint recover acme {}", ids[1]))["queued"], 2);
    let route = format!("POST /app/acme/endpoint/{}/recover", ids[2]);
    assert_eq!(api.expect(202, &route, json!({"since": "2020-01-01T00:00:00Z"}))["queued"], 2);
    assert_eq!(world.bodies().len(), 6);
}

#[test]
fn a_recovery_keeps_to_the_present_subscriptions_and_says_what_is_gone() {
    let world = World::new();
    let id = world.webhooks("").once().endpoint("acme", "/");
    let update =
        |patch: &str| world.sql(&format!("SELECT ge.update_endpoint('acme', '{id}', '{patch}')"));
    let send = "SELECT ge.send('acme', type, to_jsonb(type), channels => ARRAY[channel])
        FROM (VALUES ('a.kept', 'eu'), ('a.elsewhere', 'us'), ('dropped', 'eu')) sent (type, channel)";
    world.sql(send);
    update(r#"{"enabled": false}"#);
    world.sql(send);
    update(r#"{"enabled": true, "event_patterns": ["a.*"], "channels": ["eu"]}"#);

    let recovery = world.run(&format!("endpoint recover acme {id} --since 10d"));
    assert_eq!(recovery.stdout, "Queued 2 events.\n");
    assert_has(
        &recovery.stderr,
        &["left out 4 messages that the endpoint does not subscribe to", "kept for 7 days"],
    );
    assert!(world.once().bodies().iter().all(|body| body["data"] == "a.kept"));

    update(r#"{"event_patterns": null, "channels": null}"#);
    let recovery = world.run(&format!("endpoint recover acme {id} --since 1d"));
    assert_eq!((&*recovery.stdout, &*recovery.stderr), ("Queued 4 events.\n", ""));
}
