//! What was delivered is deleted before its history.

use crate::support::*;

const AGE: &str = "UPDATE ge.event SET settled_at = settled_at - interval '2 hours'; UPDATE ge.message SET created_at = created_at - interval '2 hours'";

/// The receiver repeats each body, and fails at the path `/failing` and for one new row.
fn world(triggers: &str) -> World {
    let world = World::with(Receiver::new(|request| {
        let fails = request.path == "/failing"
            || request.body().contains(r#""new":{"id":2,"v":"row-fails"#);
        Reply::with(if fails { 500 } else { 200 }, "", &request.bytes)
    }));
    world.configure(&format!(
        "triggers: {{ {triggers} }}, schedules: {{ s: {{ TO }} }}, delivery: {{ payload_retention: 1h }},
        webhooks: {{ allow_networks: [127.0.0.0/8], listen: '127.0.0.1:0', retry: {{ max_attempts: 1 }} }}"
    ));
    world.once();
    world
}

/// Those of the words that are anywhere in the outbox.
fn stored<'a>(world: &World, words: &[&'a str]) -> Vec<&'a str> {
    let dump = world.dump(&["--data-only", "--schema", "graphpg_events"]);
    words.iter().copied().filter(|word| dump.contains(word)).collect()
}

#[test]
fn a_delivered_row_goes_with_its_replies_and_its_history_stays() {
    let world = world("t: { table: t, TO, ordered_by: [id], retry: { max_attempts: 1 } }");
    world.sql("INSERT INTO t (v) VALUES ('row-delivered'), ('row-fails'); SELECT ge.schedule('s', now(), '\"row-scheduled\"')");
    world.once().sql("UPDATE t SET v = 'row-mended' WHERE id = 2; SELECT ge.schedule('s', now() + '1 day', '\"row-pending\"')");
    let words = ["row-delivered", "row-mended", "row-scheduled", "row-fails", "row-pending"];
    assert_eq!(stored(world.once(), &words), words);
    world.sql(AGE);
    assert_eq!(stored(world.once(), &words), ["row-fails", "row-pending"]);

    assert_eq!(world.sql("SELECT count(*) FROM ge.attempt"), "4");
    let id = world.sql("SELECT id FROM ge.event WHERE trigger_name = 't' ORDER BY id LIMIT 1");
    assert_eq!(world.sql(&format!("SELECT op, new FROM ge.change WHERE id = '{id}'")), "insert|");
    assert_has(&world.run(&format!("show {id}")).ok(), &["payload_retention", "delivered"]);
    assert_eq!(world.json("list --key id=1"), json!([]));
    world.receiver.take();
    assert_has(&world.run(&format!("replay {id}")).stderr, &["content was deleted"]);
    assert_has(&world.run("replay --status dead").stderr, &["superseded"]);
    world.sql("UPDATE ge.event SET status = 'pending' WHERE status = 'delivered'");
    assert_eq!(world.once().receiver.count(), 0);
}

#[test]
fn a_message_goes_once_all_its_events_were_delivered_long_enough_ago() {
    let world = world("");
    for tenant in ["done", "partly", "missed", "late"] {
        world.endpoint(tenant, "/");
    }
    world.endpoint("partly", "/failing");
    let [missing, late] = ["missed", "late"].map(|tenant| world.endpoint(tenant, "/"));
    world.sql(&format!(
        r#"SELECT ge.pause('{late}'), ge.update_endpoint('missed', '{missing}', '{{"enabled": false}}');
        SELECT ge.send(tenant, 'e', to_jsonb('to-' || tenant), 'key') FROM unnest('{{done,partly,missed,late,nobody}}'::text[]) tenant"#
    ));
    let words = ["to-done", "to-nobody", "to-partly", "to-missed", "to-late"];
    world.once().sql(AGE);
    assert_eq!(stored(world.once(), &words), words[2..]);
    assert_eq!(world.sql("SELECT deduplicated FROM ge.send('done', 'e', '1', 'key')"), "t");
    assert_has(
        &world.refusal(
            "SELECT ge.resend('done', endpoint_id, message_id) FROM ge.event ORDER BY id LIMIT 1",
        ),
        &["content was deleted"],
    );

    world.sql(&format!(
        r#"DELETE FROM ge.event WHERE status = 'dead'; SELECT ge.resume('{late}'), ge.update_endpoint('missed', '{missing}', '{{"enabled": true}}');
        SELECT ge.recover_endpoint('missed', '{missing}', '-infinity')"#
    ));
    world.receiver.take();
    assert_eq!(stored(world.once(), &words), words[3..]);
    assert!(world.receiver.take().iter().all(|request| request.body().contains("to-")));
    world.sql(AGE);
    assert_eq!(stored(world.once(), &words), [""; 0]);
    assert_eq!(world.sql("SELECT count(*) FROM ge.message"), "5");

    world.sql(&AGE.replace("2 hours", "8 days"));
    assert_eq!(world.once().sql("SELECT count(*) FROM ge.message"), "0");
}

#[test]
fn a_replay_that_is_under_way_keeps_its_payload() {
    let world = world("");
    world.endpoint("acme", "/");
    world.endpoint("acme", "/");
    world.sql("SELECT ge.send('acme', 'e', '\"the-payload\"')");
    world.once().sql(AGE);
    let replaying = world.session();
    replaying.sql("BEGIN; SELECT ge.replay(ARRAY(SELECT id FROM ge.event LIMIT 1))");
    world.once().receiver.take();
    replaying.sql("COMMIT");
    assert_has(world.once().receiver.take()[0].body(), &["the-payload"]);
    world.sql(AGE);
    assert_eq!(stored(world.once(), &["the-payload"]), [""; 0]);
}

#[test]
fn a_change_that_a_transform_hides_stays_hidden_once_its_row_is_gone() {
    let world = world(
        "sent: { table: t, include: [id], send: { tenant_column: v, event_type: e }, transform: 'SELECT event WHERE false' }",
    );
    world.sql("INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 2500)");
    world.sql(AGE);
    assert_eq!(world.once().sql("SELECT count(content) FROM ge.message"), "0");
    let (_engine, api) = world.start_with_api_token();
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    assert_eq!(tenant.all("/app/acme/msg?limit=250", "id"), Vec::<Value>::new());
}

#[test]
fn only_a_file_that_has_the_setting_pays_for_its_indexes() {
    let world = World::new();
    let indexes = "SELECT count(*) FROM pg_indexes WHERE indexname LIKE '%_with_payload'";
    assert_eq!(world.trigger("", "").once().sql(indexes), "0");
    world.insert(1);
    assert_eq!(world.trigger("", "payload_retention: 0s").once().sql(indexes), "2");
    assert_eq!(world.sql("SELECT new FROM ge.change"), "");
    assert_has(
        &world.trigger("", "payload_retention: 8d").run("check").stderr,
        &["longer than `retention`"],
    );
}

#[test]
fn a_change_whose_row_is_gone_still_supersedes_one_that_was_missed() {
    let world = world(
        "sent: { table: t, include: [id], ordered_by: [id], send: { tenant_column: v, event_type: e } }",
    );
    let id = world.endpoint("acme", "/");
    let enable = |is_on: bool| {
        format!(r#"SELECT ge.update_endpoint('acme', '{id}', '{{"enabled": {is_on}}}')"#)
    };
    world.sql(&format!(
        "{}; INSERT INTO t (v) VALUES ('acme'); {}; DELETE FROM t",
        enable(false),
        enable(true)
    ));
    world.once().sql(AGE);
    assert_eq!(world.once().sql("SELECT count(content) FROM ge.message"), "1");
    assert_eq!(world.sql(&format!("SELECT ge.recover_endpoint('acme', '{id}', '-infinity')")), "0");

    world.sql(&format!("SELECT ge.delete_endpoint('acme', '{id}')"));
    assert_eq!(world.once().sql("SELECT count(content) FROM ge.message"), "0");
}

#[test]
fn a_batch_is_small_however_many_endpoints_a_message_has() {
    let world = world("");
    world.sql(
        "SELECT ge.create_endpoint('acme', 'https://example.com/') FROM generate_series(1, 40);
        SELECT ge.send('acme', 'e', '1') FROM generate_series(1, 60); UPDATE ge.event SET status = 'delivered', settled_at = now()",
    );
    world.sql(&format!("{AGE}; SELECT ge.sweep_payloads(3600, 100)"));
    let emptied = "SELECT count(*) FROM ge.event WHERE NOT keeps_payload";
    assert_eq!(world.sql(emptied), "120");
    assert_eq!(world.once().sql(emptied), "2400");
}
