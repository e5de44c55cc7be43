//! A replay or a recovery never puts an old state of a row over a newer one, unless it is told to.

use crate::support::*;

const DEAD: &str = "SELECT count(*) FROM ge.event WHERE status = 'dead'";

/// The value of the row in a request, to a URL or to a tenant.
fn value(request: &Request) -> String {
    let body = request.json();
    body.get("data").unwrap_or(&body)["new"]["v"].as_str().unwrap().into()
}

/// It refuses each row whose value starts with `bad`, until the gate opens. It does not search the
/// whole body, because an event's random id can have those letters too.
fn picky(gate: &Gate) -> Receiver {
    let is_mended = gate.clone();
    Receiver::new(move |request| {
        let is_refused = value(request).starts_with("bad") && !is_mended.is_open();
        Reply::Status(if is_refused { 500 } else { 200 })
    })
}

/// Two rows of one key have a dead change each, and only row 1 has had a later one delivered.
fn two_rows_of_one_key(trigger: &str) -> World {
    let gate = Gate::default();
    let world = World::with(picky(&gate));
    world.sql("ALTER TABLE t ADD org text DEFAULT 'acme'");
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, ordered_by: [org], operations: [insert, update], include: [id, v], {trigger} }} }},
        webhooks: {{ allow_networks: [127.0.0.1], retry: {{ max_attempts: 1 }} }}"
    ));
    world.once().endpoint("acme", "/");
    world.sql("INSERT INTO t VALUES (1, 'bad 1'), (2, 'bad 2'); DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 'refunded')");
    assert_eq!(world.once().sql(DEAD), "2");
    gate.open();
    world.receiver.take();
    world
}

const TO_URL: &str = "TO, retry: { max_attempts: 1 }";
const TO_TENANT: &str = "send: { tenant_column: org, event_type: row }";

/// The values that are sent now, in the order of their arrival.
fn sent(world: &World) -> Vec<String> {
    world.once().receiver.take().iter().map(value).collect()
}

#[test]
fn a_replay_by_filter_leaves_out_only_the_earlier_changes_of_the_same_row() {
    let world = two_rows_of_one_key(TO_URL);
    let replay = world.run("replay --status dead");
    assert_has(&replay.stderr, &["left out 1 event superseded"]);
    assert_eq!(replay.ok(), "Replayed 1 event.\n");
    assert_eq!(sent(&world), ["bad 2"]);

    let id = world.sql("SELECT id FROM ge.event WHERE status = 'dead'");
    assert_eq!(world.sql(&format!("SELECT ge.replay('{{{id}}}', skip_superseded => true)")), "0");
    for (arguments, events) in [
        ("--status dead --skip-superseded".to_owned(), 0),
        (format!("--skip-superseded {id}"), 0),
        ("--status dead --skip-superseded=false".to_owned(), 1),
        (id, 1),
    ] {
        assert_eq!(
            world.json(&format!("replay --dry-run {arguments}"))["events"],
            events,
            "{arguments}"
        );
    }
    world.run("replay --status dead --skip-superseded=false").ok();
    assert_eq!(sent(&world), ["bad 1"]);
}

#[test]
fn a_recovery_leaves_out_the_failed_and_the_missed_changes_that_are_superseded_there() {
    let world = two_rows_of_one_key(TO_TENANT);
    let id = world.sql("SELECT id FROM ge.endpoint");
    let enable = |enabled| {
        format!("SELECT ge.update_endpoint('acme', '{id}', '{{\"enabled\": {enabled}}}')")
    };
    // What another endpoint gets supersedes nothing here.
    let other = world.endpoint("acme", "/other");
    world.sql(&format!(
        "{}; INSERT INTO t VALUES (3, 'missed 3'), (4, 'missed 4'); UPDATE t SET v = 'paid 4' WHERE id = 4;
        {}; UPDATE t SET v = 'later 3' WHERE id = 3",
        enable(false),
        enable(true)
    ));
    sent(&world);
    world.sql(&format!("SELECT ge.delete_endpoint('acme', '{other}')"));

    assert_eq!(world.sql(&format!("SELECT ge.recover_endpoint('acme', '{id}', '-infinity')")), "3");
    assert_eq!(sent(&world), ["bad 2", "missed 4", "paid 4"]);
    assert_eq!(
        world.json(&format!("endpoint recover acme {id}")),
        json!({"queued": 0, "superseded": 2, "unsubscribed": 0})
    );
    world.run(&format!("endpoint recover acme {id} --skip-superseded=false")).ok();
    assert_eq!(sent(&world), ["bad 1", "missed 3"]);
}

#[test]
fn a_change_stays_superseded_after_retention_has_deleted_the_later_one_and_its_key_is_renamed() {
    for trigger in [TO_URL, TO_TENANT] {
        let world = two_rows_of_one_key(trigger);
        world.sql("UPDATE ge.event SET settled_at = now() - interval '8 days'; ALTER TABLE t RENAME id TO number");
        let engine = world.start();
        world.until("SELECT count(*) FROM ge.event", "2");
        world.until("SELECT columns::text LIKE '%\"number\", \"id\"%' FROM ge.layout", "t");
        engine.stop();
        assert_eq!(world.json("replay --status dead --skip-superseded")["replayed"], 1);
        assert_eq!(sent(&world), ["bad 2"]);

        let age = "UPDATE ge.swept_change SET checked_at = now() - interval '2 days'; SELECT ge.forget_changes(10);
            SELECT count(*) FROM ge.swept_change";
        assert_eq!(world.sql(age), "1");
        assert_eq!(world.sql(&format!("DELETE FROM ge.event; {age}")), "0");
    }
}

#[test]
fn a_replayed_change_goes_before_a_later_one_that_waits_for_a_retry() {
    let gate = Gate::default();
    let world = World::with(picky(&gate));
    world.trigger("ordered_by: [id], retry: { max_attempts: 1 }", "").once();
    world.sql("INSERT INTO t VALUES (1, 'bad paid')");
    world.once().trigger("ordered_by: [id], retry: { backoff: 1h }", "");
    world.sql("UPDATE t SET v = 'bad refunded'");
    assert_eq!(world.once().receiver.take().len(), 2);
    gate.open();
    assert_eq!(world.json("replay --trigger t")["replayed"], 2);
    assert_eq!(sent(&world), ["bad paid", "bad refunded"]);
}

#[test]
fn a_change_is_superseded_by_a_later_one_that_is_in_flight() {
    let gate = Gate::default();
    let (may_answer, _opener) = (gate.clone(), gate.open_on_drop());
    let world = World::with(Receiver::new(move |request| {
        if request.json()["op"] == "insert" { Reply::Status(500) } else { may_answer.pass(200) }
    }));
    let _engine =
        world.trigger("ordered_by: [id], timeout: 1h, retry: { max_attempts: 1 }", "").start();
    world.sql("INSERT INTO t VALUES (1, 'paid'); UPDATE t SET v = 'refunded'");
    world.receiver.wait(2);
    world.until(DEAD, "1");
    assert_eq!(world.json("replay --status dead --skip-superseded")["replayed"], 0);
}

#[test]
fn a_row_that_could_not_be_judged_is_superseded_too() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD org text DEFAULT 'acme'");
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, ordered_by: [org], operations: [insert, update], include: [id, v], when: 'new.v::int > 0', {TO_TENANT} }} }},
        webhooks: {{ allow_networks: [127.0.0.1] }}"
    ));
    world.once().endpoint("acme", "/");
    world.sql("INSERT INTO t VALUES (1, 'one'), (2, 'two'); UPDATE t SET v = '5' WHERE id = 1");
    assert_eq!(sent(&world), ["5"]);
    world.run("replay --unchecked").ok();
    assert_eq!(sent(&world), ["two"]);
}

#[test]
fn the_home_tells_apart_the_rows_of_a_table_that_only_a_shard_has() {
    let gate = Gate::default();
    let (home, shard) = (World::with(picky(&gate)), World::new());
    home.sql("DROP TABLE t");
    shard.sql("ALTER TABLE t ADD org text DEFAULT 'acme'");
    home.configure(&format!(
        "shards: {{ eu: '{}' }}, triggers: {{ t: {{ table: t, ordered_by: [org], operations: [insert], include: [id, v], {TO_TENANT} }} }},
        webhooks: {{ allow_networks: [127.0.0.1], retry: {{ max_attempts: 1 }} }}",
        shard.url
    ));
    home.once().endpoint("acme", "/");
    shard.sql("INSERT INTO t VALUES (1, 'bad 1'), (2, 'bad 2'); DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 'refunded')");
    let engine = home.start();
    home.until(
        "SELECT string_agg(status, ',' ORDER BY order_seq) FROM ge.event",
        "dead,dead,delivered",
    );
    engine.stop();
    gate.open();
    home.receiver.take();
    home.run("replay --status dead").ok();
    assert_eq!(sent(&home), ["bad 2"]);
}
