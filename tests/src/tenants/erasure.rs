//! Erasing a tenant leaves nothing of it, and takes nothing of another.

use crate::support::*;

/// The audit trail keeps the ids, and says who has erased them.
const WITHOUT_TRAIL: [&str; 2] =
    ["--schema=graphpg_events", "--exclude-table-data=graphpg_events.audit"];

#[test]
fn a_dump_holds_nothing_of_an_erased_tenant_even_with_requests_in_flight() {
    for by_command in [false, true] {
        let gate = Gate::default();
        let held = gate.clone();
        let world = World::with(Receiver::new(move |request| match request.path.as_str() {
            "/doomed-gone" => Reply::with(410, "", b"doomed"),
            "/doomed-held" => held.pass(410),
            _ => Reply::Status(200),
        }));
        let _opened = gate.open_on_drop();
        world.configure(
            "webhooks: { listen: '127.0.0.1:0', allow_networks: [127.0.0.0/8], timeout: 1h }, notices: { TO },
            triggers: { t: { table: t, include: [id, v], send: { tenant_column: v, event_type: row } } }",
        );
        let (engine, api) = world.start_with_api_token();
        api.with_key("k").expect(201, "POST /app", json!({"name": "doomed", "uid": "doomed"}));
        api.with_key("k").expect(200, "POST /auth/app-portal-access/doomed", "");
        let own = api.with_token(&world.sql("SELECT ge.portal_token('doomed')")).with_key("k");
        let unprefixed =
            json!({"url": world.receiver.url, "secret": "A".repeat(32), "eventTypes": ["none"]});
        let own = own.expect(201, "POST /app/doomed/endpoint", unprefixed);
        let gone = world.endpoint("doomed", "/doomed-gone");
        world.endpoint("kept", "/");
        world.sql("SELECT ge.send('doomed', 'e', '\"doomed\"'), ge.send('kept', 'e', '{}')");
        world.until(
            "SELECT count(*) FROM ge.event WHERE content LIKE '%doomed%' AND status = 'delivered'",
            "1",
        );
        let held = world.endpoint("doomed", "/doomed-held");
        world.sql("INSERT INTO t (v) VALUES ('doomed')");
        eventually("a request in flight", || {
            world.receiver.requests().iter().any(|request| request.path == "/doomed-held")
        });

        if by_command {
            assert_has(&world.run("tenant erase doomed").ok(), &["2 messages"]);
        } else {
            assert_eq!(world.sql("SELECT ge.erase_tenant('doomed')"), "2");
        }
        gate.open();
        engine.stop();
        let dump = world.dump(&WITHOUT_TRAIL);
        for trace in ["doomed", &gone, &held, own["id"].as_str().unwrap()] {
            assert_eq!(dump.lines().find(|line| line.contains(trace)), None);
        }
        assert_eq!(
            world.sql("SELECT ge.erase_tenant('doomed'), (SELECT count(*) FROM ge.message)"),
            "0|1"
        );
    }
}

#[test]
fn a_request_that_was_admitted_before_the_erasure_does_not_bring_the_tenant_back() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    world.endpoint("acme", "/");
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    let eraser = world.session();
    eraser.sql("BEGIN; SELECT ge.erase_tenant('acme')");
    let new = json!({"url": world.receiver.url});
    std::thread::scope(|scope| {
        scope.spawn(|| tenant.with_key("k").expect(401, "POST /app/acme/endpoint", &new));
        scope.spawn(|| api.with_key("k").expect(404, "POST /app/acme/endpoint", &new));
        world.until_blocked(2);
        eraser.sql("COMMIT");
    });
    assert!(!world.dump(&WITHOUT_TRAIL).contains("acme"));
}

#[test]
fn a_message_whose_content_was_deleted_is_not_sent_after_an_update_either() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD org text DEFAULT 'acme'");
    let trigger = "t: { table: t, include: [id], ordered_by: [id], send: { tenant_column: org, event_type: row } }";
    world
        .configure(&format!(
            "webhooks: {{ allow_networks: [127.0.0.1] }}, triggers: {{ {trigger} }}"
        ))
        .once();
    world.endpoint("acme", "/");
    world.sql(
        "INSERT INTO t DEFAULT VALUES; SELECT ge.send('acme', 'e', '1'); SELECT ge.expunge_message(id) FROM ge.message;
        DELETE FROM t; UPDATE ge.event SET status = 'pending', attempts = 0, deliver_at = now() WHERE status = 'dead'",
    );
    let _engine = world.start();
    assert_eq!(world.changes(), ["delete {id:1} null"]);
    let dead =
        "SELECT count(*), sum(attempts) FROM ge.event WHERE last_error = 'its content was deleted'";
    assert_eq!(world.sql(dead), "2|0");
}
