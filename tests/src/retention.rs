//! What is deleted, when, and what goes with it.

use crate::support::*;

const COUNTS: &str = "SELECT (SELECT count(*) FROM ge.event), (SELECT count(*) FROM ge.attempt), (SELECT count(*) FROM ge.message)";

fn failing() -> World {
    let world = World::with(Receiver::new(|_| Reply::Status(500)));
    world.webhooks("retry: { max_attempts: 2, backoff: 0s }").once().endpoint("acme", "/");
    world
}

#[test]
fn ended_events_go_after_their_retention_and_pending_ones_never() {
    let world = World::new();
    world.trigger("", "retention: 1h, dead_retention: 1d").once().insert(5000);
    world.sql("SELECT ge.pause('t'); UPDATE ge.event SET created_at = '2020-01-01', (status, settled_at) = (
        SELECT (ARRAY['delivered', 'delivered', 'dead', 'dead', 'pending'])[n], now() - (ARRAY['50 min', '61 min', '23 h', '25 h', '9 years'])[n]::interval
        FROM (SELECT (content::json #>> '{new,id}')::int % 5 + 1) kind (n))");
    let engines = [world.start(), world.start()];
    world.until(
        "SELECT status, count(*) FROM ge.event GROUP BY 1 ORDER BY 1",
        "dead|1000\ndelivered|1000\npending|1000",
    );
    eventually("the counters", || {
        engines.iter().map(|engine| engine.metric("swept_total", "")).sum::<f64>() == 2000.0
    });
}

#[test]
fn a_delete_misses_no_event_while_an_engine_runs() {
    let world = World::new();
    world.trigger("", "").once().sql("SELECT ge.pause('t')");
    let _engine = world.start();
    for _ in 0..5 {
        world.sql(
            "DO $$ BEGIN FOR n IN 1..2000 LOOP INSERT INTO t DEFAULT VALUES; END LOOP; END $$",
        );
        // The DELETE takes its snapshot before the engine has heard of these events, and reads them afterwards.
        world.sql("DELETE FROM ge.event WHERE (SELECT pg_sleep(0.2)) IS NOT NULL");
        assert_eq!(world.sql("SELECT count(*) FROM ge.event"), "0");
    }
}

#[test]
fn a_message_stays_while_an_event_refers_to_it_and_then_frees_its_key() {
    let world = failing();
    let send = "SELECT deduplicated FROM ge.send('acme', 'e', '1', 'key')";
    world.sql(&format!("{send}; SELECT ge.send('nobody', 'e', '1')"));
    let _engine = world.start();
    world.settle();
    assert_eq!(
        world.configure("webhooks: {}, delivery: { retention: 0s }").once().sql(COUNTS),
        "1|2|1"
    );
    assert_eq!(world.sql(send), "t");
    assert_eq!(
        world
            .configure("webhooks: {}, delivery: { retention: 0s, dead_retention: 0s }")
            .once()
            .sql(COUNTS),
        "0|0|0"
    );
    assert_eq!(world.sql(send), "f");
}

#[test]
fn a_send_waits_out_the_deletion_of_its_key() {
    let world = failing();
    let send = "SELECT deduplicated FROM ge.send('nobody', 'e', '1', 'key')";
    let (sweeper, sender) = (world.session(), world.session());
    world.sql(send);
    sweeper.sql("BEGIN; SELECT ge.sweep_messages(-1, 10)");
    std::thread::scope(|scope| {
        let sending = scope.spawn(|| sender.sql(send));
        world.until_blocked(1);
        sweeper.sql("COMMIT");
        assert_eq!(sending.join().unwrap(), "f");
    });
}

#[test]
fn deleting_by_hand_takes_what_belongs_along_even_in_flight() {
    for (table, left) in [("message", "0|0|0"), ("event", "0|0|1")] {
        let gate = Gate::default();
        let third = gate.clone();
        let world = World::with(Receiver::new(move |request| {
            if request.number < 2 { Reply::Status(500) } else { third.pass(500) }
        }));
        let engine = world.webhooks("timeout: 1h, retry: { backoff: 1ms }").start();
        world.endpoint("acme", "/");
        world.sql("SELECT ge.send('acme', 'e', '1')");
        world.receiver.wait(3);
        world.sql(&format!("DELETE FROM ge.{table}"));
        gate.open();
        assert!(!engine.stop().contains("cannot"));
        assert_eq!(world.sql(COUNTS), left);
    }
}
