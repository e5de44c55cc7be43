//! New events are found exactly, by comparing snapshots, and old ones are not read again.

use crate::support::*;

const SNAPSHOT: &str = "SELECT pg_current_snapshot()";

fn with_schedules() -> World {
    let world = World::new();
    world
        .configure("schedules: { a: { TO }, b: { TO }, c: { TO } }, delivery: { poll: 1h }")
        .once();
    world
}

fn raise(name: &str, count: usize) -> String {
    format!("SELECT count(ge.schedule('{name}', now())) FROM generate_series(1, {count})")
}

#[test]
fn a_look_finds_what_has_committed_since_the_last_however_early_it_began() {
    let world = with_schedules();
    let (early, open) = (world.session(), world.session());
    early.sql(&format!("BEGIN; SAVEPOINT inner_one; {}", raise("a", 1)));
    open.sql(&format!("BEGIN; {}", raise("c", 1)));
    world.sql(&raise("b", 1));
    let first = world.sql(SNAPSHOT);
    assert_eq!(world.look(&first), "|t");

    early.sql("COMMIT");
    assert_eq!(world.look(&first), "a|t");
    let second = world.sql(SNAPSHOT);
    open.sql("COMMIT");
    world.sql(&raise("b", 1));
    assert_eq!(world.look(&second), "b c|t");
}

#[test]
fn a_large_transaction_delays_finding_no_other() {
    let world = with_schedules();
    let (seen, flood) = (world.sql(SNAPSHOT), world.session());
    flood.sql(&format!("BEGIN; {}", raise("a", 6000)));
    world.sql(&raise("b", 1));
    let (found, cost) = world.cost_of(|session| session.look(&seen));
    assert!(found == "b|t" && cost < 50, "{found} for {cost}");

    flood.sql("COMMIT");
    let (found, cost) = world.cost_of(|session| session.look(&seen));
    assert!(found == "a b|f" && cost < 1100, "{found} for {cost}");
}

#[test]
fn the_end_of_a_large_transaction_is_found_too() {
    let world = with_schedules();
    world.run("pause a").ok();
    let _engine = world.start();
    world.sql(&format!("BEGIN; {}; {}; COMMIT", raise("a", 3000), raise("b", 1)));
    assert_eq!(world.receiver.wait(1)[0].json()["schedule"], "b");
}

#[test]
fn a_survey_steps_over_a_paused_backlog() {
    let world = with_schedules();
    world.run("pause a").ok();
    world.sql(&format!("{}; {}", raise("a", 5000), raise("b", 1)));
    let (found, cost) = world.cost_of(|session| {
        session.sql("SELECT string_agg(queue, ' ') FROM ge.survey_queues('', 10)")
    });
    assert!(found == "a b" && cost < 20, "{found} for {cost}");
    assert_eq!(world.once().receiver.count(), 1);
}

#[test]
fn events_from_another_servers_transactions_are_sent() {
    let world = with_schedules();
    world.sql(&format!("{}; {}", raise("a", 1), raise("b", 1)));
    world.sql("UPDATE ge.event SET txid = CASE trigger_name WHEN 'a' THEN '3' ELSE '4000000000000' END::xid8");
    let _engine = world.start();
    assert_eq!(world.bodies().len(), 2);
}

#[test]
fn an_update_a_resume_and_a_time_before_our_era_are_noticed_with_no_poll() {
    let world = with_schedules();
    let _engine = world.start();
    world.sql("SELECT ge.schedule('a', now() + '1 day') FROM generate_series(1, 100)");
    world.sql("UPDATE ge.event SET deliver_at = '-infinity'");
    assert_eq!(world.bodies().len(), 100);

    world.sql(&format!("SELECT ge.pause('b'); {}; {}", raise("b", 1), raise("c", 1)));
    world.receiver.wait(1);
    world.sql("SELECT ge.resume('b')");
    world.receiver.wait(2);
}

#[test]
fn cancel_never_claims_to_have_withdrawn_an_event_that_is_in_flight() {
    let world = with_schedules();
    let id = world.sql("SELECT ge.schedule('a', now())");
    let (cancel, application) = (format!("SELECT ge.cancel('{id}')"), world.session());
    application.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM ge.event");
    let claim = world.session();
    claim.sql(&format!("BEGIN; SELECT FROM {}", claim_call(json!({ "queue": "a" }))));
    std::thread::scope(|scope| {
        let session = world.session();
        let cancel = &cancel;
        let waiting = scope.spawn(move || session.sql(cancel));
        world.until_blocked(1);
        claim.sql("COMMIT");
        assert_eq!(waiting.join().unwrap(), "f");
    });
    assert_has(&application.refusal(&cancel), &["40001"]);
}
