//! One claim takes a run of a key's events, and they go out in turn.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::support::*;

const ORDERED: &str = "ordered_by: [v], timeout: 1h, retry: { backoff: 10ms }";
const ONE_KEY: &str = "INSERT INTO t SELECT g, 'key' FROM generate_series(1, 300) g";

fn with_rows(rows: &str) -> World {
    let world = World::new();
    world.trigger(ORDERED, "").once().sql(rows);
    world
}

/// Claims as an instance would, and returns the ids of the rows that it got.
fn claim(world: &World, limits: Value) -> String {
    let mut request = json!({ "max_events": 100, "max_followers": 4 });
    request.as_object_mut().unwrap().extend(limits.as_object().unwrap().clone());
    world.sql(&format!(
        "SELECT coalesce(string_agg(id::text, ' ' ORDER BY id), 'nothing')
         FROM (SELECT (convert_from(content, 'UTF8')::json #>> '{{new,id}}')::int AS id FROM {}) claimed",
        claim_call(request)
    ))
}

/// SQL for the id of an event's row.
const ROW: &str = "(content::json #>> '{new,id}')::int";

fn id_of(request: &Request) -> i64 {
    request.json()["new"]["id"].as_i64().unwrap()
}

fn ids(requests: &[Request]) -> Vec<i64> {
    requests.iter().map(id_of).collect()
}

/// A world with a backlog of one key, whose receiver holds the request for row 200 at the gate.
fn held_at_200(gate: &Gate, delivery: &str) -> World {
    let gate = gate.clone();
    let world = World::with(Receiver::new(move |request| match id_of(request) {
        200 => gate.pass(200),
        _ => Reply::Status(200),
    }));
    world.trigger(ORDERED, delivery).once().sql(ONE_KEY);
    world
}

#[test]
fn runs_keep_to_their_limits_and_leave_room_for_every_head() {
    let two_keys = "INSERT INTO t SELECT g, g % 2 FROM generate_series(1, 20) g";
    for (limits, expected) in [
        (json!({}), "1 2 3 4 5 6"),
        (json!({ "max_followers": 2 }), "1 2 3 4"),
        (json!({ "max_events": 5 }), "1 2 3 4"),
        (json!({ "max_followers": 0 }), "1 2"),
        (json!({ "max_bytes": 100 }), "1 2"),
    ] {
        let world = with_rows(two_keys);
        assert_eq!(claim(&world, limits.clone()), expected, "{limits}");
        assert_eq!(claim(&world, json!({})), "nothing");
    }
}

#[test]
fn a_run_ends_before_an_event_that_cannot_go() {
    for change in ["attempts = 1", "deliver_at = now() + '1h'"] {
        let world = with_rows(ONE_KEY);
        world.sql(&format!("UPDATE ge.event SET {change} WHERE {ROW} = 3"));
        assert_eq!(claim(&world, json!({})), "1 2", "{change}");
    }
    for (locked, expected) in [(3, "1 2"), (1, "nothing")] {
        let world = with_rows(ONE_KEY);
        let operator = world.session();
        operator.sql(&format!("BEGIN; SELECT FROM ge.event WHERE {ROW} = {locked} FOR UPDATE"));
        assert_eq!(claim(&world, json!({})), expected);
    }
}

#[test]
fn a_key_that_is_asked_for_is_found_wherever_the_queue_is_read() {
    let world = with_rows(ONE_KEY);
    let key: i64 = world.sql("SELECT min(order_key) FROM ge.event").parse().unwrap();
    let by_key = json!({ "from_time": null, "keys": [key] });
    assert_eq!(claim(&world, by_key.clone()), "1 2 3 4 5");
    assert_eq!(claim(&world, by_key), "nothing");
}

#[test]
fn a_late_commit_waits_for_the_whole_run_and_goes_before_what_follows_it() {
    let world = with_rows("SELECT");
    let slow_writer = world.session();
    slow_writer.sql("BEGIN; INSERT INTO t VALUES (1, 'key')");
    world.sql("INSERT INTO t VALUES (2, 'key'), (3, 'key'), (4, 'key')");
    assert_eq!(claim(&world, json!({})), "2 3 4");
    slow_writer.sql("COMMIT; INSERT INTO t VALUES (5, 'key')");

    let deliver = |places: &str| {
        world.sql(&format!("UPDATE ge.event SET status = 'delivered' WHERE {ROW} IN ({places})"))
    };
    deliver("2");
    assert_eq!(claim(&world, json!({})), "nothing");
    deliver("3, 4");
    world.sql("DELETE FROM ge.lease");
    assert_eq!(claim(&world, json!({})), "1 5");
}

#[test]
fn a_busy_key_goes_out_in_runs_and_its_followers_wait_for_a_failed_event() {
    let has_failed = AtomicBool::new(false);
    let world = World::with(Receiver::new(move |request| {
        let fails = id_of(request) == 200 && !has_failed.swap(true, SeqCst);
        Reply::Status(if fails { 500 } else { 200 })
    }));
    world.trigger(ORDERED, "").once().sql(ONE_KEY);
    let engine = world.start();
    world.settle();
    assert_eq!(ids(&world.receiver.requests()), Vec::from_iter((1..=200).chain(200..=300)));
    assert_eq!(world.receiver.peak(), 1);
    assert_eq!(world.sql("SELECT sum(attempts) FROM ge.event"), "301");
    let records: usize =
        world.sql("SELECT count(DISTINCT settled_at) FROM ge.event").parse().unwrap();
    assert!(records < 300, "each event was recorded alone");
    engine.stop();
}

#[test]
fn after_a_crash_a_run_goes_on_in_order_from_its_first_unrecorded_event() {
    let gate = Gate::default();
    let _opener = gate.open_on_drop();
    let world = held_at_200(&gate, "lease: 1h");
    let engine = world.start();
    world.receiver.wait(200);
    drop(engine);
    assert_eq!(ids(&world.receiver.take()), Vec::from_iter(1..=200));
    // The leases end, once the server has finished the last statements of the instance.
    world.until("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'", "1");
    world.sql("UPDATE ge.lease SET until = now()");
    gate.open();

    let _engine = world.start();
    world.settle();
    let after = ids(&world.receiver.take());
    assert!(after[0] <= 200);
    assert_eq!(after, Vec::from_iter(after[0]..=300));
}

#[test]
fn a_short_run_that_stalls_holds_up_no_other_key_either() {
    let gate = Gate::default();
    let _opener = gate.open_on_drop();
    let world = held_at_200(&gate, "concurrency: 2");
    world.sql(&format!("DELETE FROM ge.event WHERE {ROW} > 202"));
    let _engine = world.start();
    world.receiver.wait(200);
    world.until(&format!("SELECT ({LEASED}) <= 3"), "t");
    world.sql("INSERT INTO t VALUES (1000, 'other')");
    assert_eq!(id_of(&world.receiver.wait(201)[200]), 1000);
    gate.open();
    world.settle();
    assert_eq!(ids(&world.receiver.requests()[201..]), [201, 202]);
}

#[test]
fn a_run_that_stalls_gives_up_its_followers_and_holds_up_no_other_key() {
    let gate = Gate::default();
    let _opener = gate.open_on_drop();
    let world = held_at_200(&gate, "concurrency: 2");
    let _engine = world.start();
    world.receiver.wait(200);
    world.sql("INSERT INTO t VALUES (1000, 'other')");
    assert_eq!(id_of(&world.receiver.wait(201)[200]), 1000);
    world.until(&format!("SELECT ({LEASED}) <= 8"), "t");
    gate.open();
    world.settle();
    assert_eq!(ids(&world.receiver.requests()[201..]), Vec::from_iter(201..=300));
}
