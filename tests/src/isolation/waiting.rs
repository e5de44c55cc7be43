//! Events that wait for a retry or for a resume cost the others nothing.

use super::DELIVERED;
use crate::support::*;

/// Returns what it costs `event` to look for the one event that is new since a snapshot, and to claim it.
fn cost_of_a_claim(world: &World, seen: &str) -> usize {
    let rooms = json!({ "_all": 10, "t": 10, "/": 10, "t/": 10 });
    let claim = format!(
        "SELECT count(id) FROM ge.claim(1, 60, '[]', '{seen}', '{rooms}', 100000, NULL, NULL, NULL, NULL, NULL)"
    );
    let (claimed, cost) = world.cost_of(|session| session.sql(&claim));
    assert_eq!(claimed, "1");
    cost
}

/// A world with a trigger ordered by `v`, whose receiver refuses a key that starts with `stuck`
/// until the gate opens.
fn with_stuck_keys(gate: &Gate) -> World {
    let gate = gate.clone();
    let world = World::with(Receiver::new(move |request| {
        Reply::Status(if request.body().contains("stuck") && !gate.is_open() { 500 } else { 200 })
    }));
    world.trigger("ordered_by: [v], retry: { backoff: 1h }", "batch: 500, poll: 100ms").once();
    world
}

#[test]
fn a_claim_does_not_walk_the_keys_in_retry_and_they_go_on_in_order() {
    let gate = Gate::default();
    let world = with_stuck_keys(&gate);
    world.sql("INSERT INTO t (v) SELECT 'stuck ' || g % 1000 FROM generate_series(1, 3000) g");
    assert_eq!(world.once().receiver.take().len(), 1000);
    let seen = world.sql("SELECT pg_current_snapshot()");
    world.sql("INSERT INTO t (v) VALUES ('healthy')");
    let cost = cost_of_a_claim(&world, &seen);
    assert!(cost < 100, "{cost}");

    gate.open();
    world.sql("UPDATE ge.event SET deliver_at = now() WHERE attempts = 1");
    let requests = world.once().receiver.take();
    assert_eq!(requests.len(), 3001);
    let mut latest = std::collections::HashMap::new();
    for row in requests.iter().map(|request| request.json()["new"].take()) {
        assert!(
            latest.insert(row["v"].to_string(), row["id"].as_i64()).flatten() < row["id"].as_i64()
        );
    }
}

#[test]
fn another_key_is_found_behind_many_followers_whenever_those_fell_due() {
    for time in ["-infinity", "epoch", "0001-01-01 00:00Z"] {
        let world = with_stuck_keys(&Gate::default());
        world.sql("INSERT INTO t (v) SELECT 'stuck' FROM generate_series(1, 2500)");
        world.sql(&format!(
            "UPDATE ge.event SET deliver_at = '{time}'; INSERT INTO t (v) VALUES ('healthy')"
        ));
        let _engine = world.start();
        world.until(DELIVERED, "1");
    }
}

#[test]
fn a_key_goes_on_however_an_operator_ends_its_failing_head() {
    for ending in [
        "DELETE FROM ge.event WHERE attempts = 1",
        "UPDATE ge.event SET status = 'dead' WHERE attempts = 1",
        "SELECT ge.replay(ARRAY(SELECT id FROM ge.event WHERE attempts = 1))",
    ] {
        let gate = Gate::default();
        let world = with_stuck_keys(&gate);
        let _engine = world.start();
        world.sql("INSERT INTO t (v) SELECT 'stuck ' || g % 20 FROM generate_series(1, 100) g");
        world.until(&format!("SELECT sum(attempts), ({LEASED}) FROM ge.event"), "20|0");
        gate.open();
        world.sql(ending);
        world.settle();
    }
}

fn with_a_send_trigger(receiver: Receiver) -> World {
    let world = World::with(receiver);
    world.configure(
        "triggers: { t: { table: t, include: [id], send: { tenant_column: v, event_type: changed } } },
         webhooks: { allow_networks: [127.0.0.1], concurrency: 1, timeout: 1h }",
    );
    world.once().endpoint("acme", "/");
    world
}

#[test]
fn a_claim_does_not_walk_a_paused_triggers_messages() {
    let world = with_a_send_trigger(Receiver::ok());
    world.run("pause t").ok();
    world.sql("INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 2000)");
    let seen = world.sql("SELECT pg_current_snapshot()");
    world.sql("INSERT INTO t (v) VALUES ('acme'); SELECT ge.send('acme', 'e', '1')");
    let cost = cost_of_a_claim(&world, &seen);
    assert!(cost < 100, "{cost}");
    assert_eq!(world.once().sql(DELIVERED), "1");
    world.run("resume t").ok();
    assert_eq!(world.once().sql(DELIVERED), "2002");
}

#[test]
fn a_pause_takes_back_the_messages_that_were_claimed() {
    let gate = Gate::default();
    let held = gate.clone();
    let world = with_a_send_trigger(Receiver::new(move |_| held.pass(200)));
    world.sql("INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 20)");
    let _engine = world.start();
    world.receiver.wait(1);
    assert_eq!(world.sql(LEASED), "2");
    world.run("pause t").ok();
    world.until(LEASED, "1");
    gate.open();
    world.sql("SELECT ge.send('acme', 'e', '1')");
    world.until(DELIVERED, "2");
    assert_eq!(world.receiver.count(), 2);
}

#[test]
fn no_statement_grows_with_the_backlog_of_an_endpoint_that_is_gone() {
    let world = World::with(Receiver::new(|_| Reply::Status(410)));
    let endpoint = world.webhooks("").once().endpoint("acme", "/");
    world.sql("SELECT count(ge.send('acme', 'e', '1')) FROM generate_series(1, 5000)");
    world.sql("UPDATE ge.event SET deliver_at = now() + '1 day' WHERE id IN (SELECT id FROM ge.event LIMIT 1000)");
    let (disabled, cost) = world.cost_of(|session| {
        let note = format!("SELECT jsonb_array_length(disabled) FROM ge.note_health('{{}}', '{{{endpoint}}}', '{{-1}}', '{{gone}}', NULL)");
        let claim = claim_call(json!({ "queue": endpoint, "is_endpoint": true }));
        session.sql(&note) + " " + &session.sql(&format!("SELECT max(progress ->> 'abandoned') FROM {claim}"))
    });
    assert!(disabled == "1 200" && cost < 1500, "{disabled} for {cost}");

    let _engine = world.start();
    world.until("SELECT status, count(*) FROM ge.event GROUP BY 1", "dead|5000");
}

#[test]
fn statements_that_were_planned_for_an_empty_outbox_read_only_their_own_events() {
    for keys in ["", "ordered_by: [id]"] {
        let world = World::new();
        world.trigger(keys, "").once();
        world.sql("ALTER TABLE ge.event SET (autovacuum_enabled = off); ANALYZE ge.event");
        let deliver = format!(
            "WITH claimed AS MATERIALIZED (SELECT * FROM {}), lease AS (SELECT max((progress -> 'token')::bigint) AS token FROM claimed)
             SELECT ge.record_outcomes('{{t}}', ARRAY[token], array_agg(id), array_agg(token), array_agg(version),
                 array_agg('delivered'::text), '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', true, false)
             FROM claimed, lease WHERE id IS NOT NULL GROUP BY token",
            claim_call(json!({ "max_events": 30, "max_followers": 20 }))
        );
        let session = world.session();
        let mut rows_read = 0;
        for rows in ["1, 1", "2, 3000"] {
            world.sql(&format!("INSERT INTO t (id) SELECT generate_series({rows})"));
            session.sql(&format!("BEGIN; {deliver}"));
            let read = "SELECT idx_tup_fetch + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'event'";
            rows_read = session.sql(read).parse().unwrap();
            session.sql("COMMIT");
        }
        assert_eq!(world.sql(DELIVERED), "11");
        assert!(rows_read < 200, "{rows_read} rows were read with `{keys}`");
    }
}
