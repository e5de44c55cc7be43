//! An operator's open transaction, or replay, touches only its own events.

use super::DELIVERED;
use crate::support::*;

/// A world whose receiver keeps each request until the gate opens, and then accepts it.
fn holding(gate: &Gate) -> World {
    let gate = gate.clone();
    World::with(Receiver::new(move |_| gate.pass(200)))
}

#[test]
fn a_locked_event_holds_up_no_other_and_goes_out_when_the_lock_ends() {
    let world = World::new();
    world.trigger("", "poll: 1h").once().insert(20);
    let operator = world.session();
    operator.sql(
        "BEGIN; DELETE FROM ge.event WHERE id IN (SELECT id FROM ge.event ORDER BY id LIMIT 15)",
    );
    let _engine = world.start();
    world.until(DELIVERED, "5");
    operator.sql("ROLLBACK");
    assert_eq!(world.bodies().len(), 20);
}

#[test]
fn a_hand_back_that_meets_a_lock_is_not_lost() {
    let gate = Gate::default();
    let world = holding(&gate);
    world.trigger("concurrency: 1, timeout: 1h", "lease: 1h").once().insert(2);
    let _engine = world.start();
    world.receiver.wait(1);
    let operator = world.session();
    operator.sql("BEGIN; SELECT FROM ge.event ORDER BY id DESC LIMIT 1 FOR UPDATE");
    world.run("pause t").ok();
    world.until(LEASED, "1");
    gate.open();
    world.until(DELIVERED, "1");
    operator.sql("COMMIT");
    world.run("resume t").ok();
    assert_eq!(world.bodies().len(), 2);
}

#[test]
fn an_event_whose_row_is_locked_for_longer_than_its_lease_is_sent_once() {
    let gate = Gate::default();
    let world = holding(&gate);
    // A lease is renewed after a third of its time, so this one outlasts a stall of ten seconds.
    let _engine = world.trigger("timeout: 1h", "lease: 15s, poll: 100ms").start();
    world.insert(1);
    world.receiver.wait(1);
    let operator = world.session();
    operator.sql("BEGIN; SELECT FROM ge.event FOR UPDATE");
    let first_end = world.sql("SELECT until + interval '1 s' FROM ge.lease");
    world.until(&format!("SELECT now() > '{first_end}', min(until) > now() FROM ge.lease"), "t|t");
    operator.sql("COMMIT");
    gate.open();
    assert_eq!(world.bodies().len(), 1);
}

#[test]
fn a_success_counts_although_the_endpoints_row_is_locked() {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let id = world.endpoint("acme", "/");
    world.sql("UPDATE ge.endpoint SET failing_since = now() - interval '4 days'");
    let operator = world.session();
    operator.sql(&format!(
        "BEGIN; SELECT ge.update_endpoint('acme', '{id}', '{{\"description\": \"new\"}}')"
    ));
    world.sql("SELECT ge.send('acme', 'e', '1') FROM generate_series(1, 20)");
    world.until(DELIVERED, "20");
    // Once a later outcome is recorded, the engine has tried to note those successes.
    world.endpoint("other", "/");
    world.sql("SELECT ge.send('other', 'e', '1')");
    world.until(DELIVERED, "21");
    operator.sql("COMMIT");
    world.until("SELECT failing_since IS NULL FROM ge.endpoint WHERE tenant_id = 'acme'", "t");
}

#[test]
fn replay_leaves_an_event_in_flight_alone_and_says_so() {
    let gate = Gate::default();
    let world = holding(&gate);
    let _engine = world.trigger("ordered_by: [v], timeout: 1h", "").start();
    world.insert(1);
    world.receiver.wait(1);
    let replay = world.run("replay --status pending");
    assert_has(&replay.stderr, &["left out 1 event that an instance is sending now"]);
    assert_has(&replay.ok(), &["Replayed 0 events"]);
    gate.open();
    assert_eq!(world.bodies().len(), 1);
}
