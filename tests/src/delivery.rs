//! Retries, leases and shutdown.

use std::collections::HashSet;

use nix::sys::signal::Signal;

use crate::support::*;

const REPLAY: &str = "UPDATE ge.event SET status = 'pending', attempts = 0, deliver_at = now()";

/// Holds its first request until the gate opens, and then answers it with `status`. Accepts the rest.
fn holding_the_first(gate: &Gate, status: u16) -> Receiver {
    let gate = gate.clone();
    Receiver::new(
        move |request| if request.number == 0 { gate.pass(status) } else { Reply::Status(200) },
    )
}

#[test]
fn three_instances_deliver_each_copied_row_once() {
    let world = World::new();
    world.trigger("", "");
    let _engines = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| world.start())).map(|started| started.join().unwrap())
    });
    let rows: String = (0..3000).map(|id| format!("{id}\tv\n")).collect();
    world.psql(&world.url, &format!("COPY t FROM STDIN;\n{rows}\\.\n"));
    let ids: Vec<_> = world.bodies().iter().map(|body| body["new"]["id"].to_string()).collect();
    assert_eq!((ids.len(), ids.iter().collect::<HashSet<_>>().len()), (3000, 3000));
}

#[test]
fn a_failing_event_waits_dies_and_is_replayed_unchanged() {
    let gate = Gate::default();
    let is_mended = gate.clone();
    let world = World::with(Receiver::new(move |_| {
        if is_mended.is_open() { Reply::Status(204) } else { Reply::with(503, "", b"down") }
    }));
    let engine = world
        .trigger("retry: { max_attempts: 4, backoff: 200ms, max_backoff: 500ms }", "poll: 1s")
        .start();
    world.sql("CREATE TABLE waits AS SELECT 0 AS attempts, 0.0::float8 AS seconds LIMIT 0;
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO public.waits VALUES (new.attempts, date_part('epoch', new.deliver_at - new.attempted_at) - new.duration_ms / 1000.0); RETURN NULL; END $$;
        CREATE TRIGGER note AFTER UPDATE ON ge.event FOR EACH ROW WHEN (new.attempts > old.attempts AND new.status = 'pending') EXECUTE FUNCTION note()");
    world.insert(1);
    world.until(
        "SELECT status, attempts, last_error FROM ge.event",
        "dead|4|the receiver answered HTTP 503",
    );
    let waits: Vec<f64> = world
        .sql("SELECT seconds FROM waits ORDER BY attempts")
        .lines()
        .map(|wait| wait.parse().unwrap())
        .collect();
    let arrivals = world.receiver.requests();
    for (n, shortest) in [0.16, 0.32, 0.5].into_iter().enumerate() {
        assert!(waits[n] >= shortest - 0.002, "{waits:?}");
        assert!(
            arrivals[n + 1].at.duration_since(arrivals[n].at).unwrap().as_secs_f64() >= shortest
        );
    }

    gate.open();
    world.sql(REPLAY);
    world.until("SELECT status, attempts, last_error FROM ge.event", "delivered|1|");
    let requests = world.receiver.requests();
    assert_eq!(
        (requests.len(), requests[4].id(), requests[4].body()),
        (5, requests[0].id(), requests[0].body())
    );
    assert_eq!(
        world.sql(
            "SELECT status_code, response, error IS NULL FROM ge.attempt ORDER BY attempted_at"
        ),
        format!("{}204||t", "503|down|f\n".repeat(4))
    );
    eventually("the counters", || {
        ["retry", "dead", "delivered"].map(|outcome| engine.metric("deliveries_total", outcome))
            == [3.0, 1.0, 1.0]
    });
}

#[test]
fn a_hundred_attempts_are_exactly_a_hundred() {
    let world = World::with(Receiver::new(|_| Reply::Status(500)));
    let _engine = world
        .trigger("retry: { max_attempts: 100, backoff: 10ms, max_backoff: 10ms }", "poll: 1h")
        .start();
    world.insert(1);
    // On a busy machine all the attempts together take longer than one wait may last.
    for attempt in 1..=100 {
        world.receiver.wait(attempt);
    }
    assert_eq!(world.bodies().len(), 100);
    assert_eq!(
        world.sql("SELECT status, attempts, (SELECT count(*) FROM ge.attempt) FROM ge.event"),
        "dead|100|100"
    );
}

#[test]
fn waiting_for_a_slot_does_not_count_against_the_timeout() {
    // The last event's turn comes after twelve seconds.
    let world = World::with(Receiver::new(|_| Reply::after(200, 200)));
    let _engine = world.trigger("timeout: 10s", "concurrency: 4, batch: 5000").start();
    world.insert(240);
    assert_eq!(world.bodies().len(), 240);
    assert_eq!(world.sql("SELECT DISTINCT status, attempts FROM ge.event"), "delivered|1");
}

/// Holding so few that none is ever handed back, which would let later ones pass it.
#[test]
fn events_go_out_by_due_time() {
    for (batch, count) in [(1, 100), (50, 4)] {
        let world = World::new();
        world.trigger("", &format!("concurrency: 1, batch: {batch}")).once().insert(count);
        world.sql("UPDATE ge.event SET deliver_at = now() - (content::json #>> '{new,id}')::int * interval '1 s'");
        let requests = world.once().receiver.requests();
        let ids: Vec<_> =
            requests.iter().map(|request| request.json()["new"]["id"].clone()).collect();
        assert_eq!(ids, (1..=count).rev().collect::<Vec<_>>());
    }
}

#[test]
fn a_receiver_slower_than_the_lease_gets_no_duplicate() {
    let gate = Gate::default();
    let held = gate.clone();
    let world = World::with(Receiver::new(move |_| held.pass(200)));
    // A lease is renewed after a third of its time, so this one outlasts a stall of ten seconds.
    world.trigger("timeout: 1h", "lease: 15s, poll: 100ms, concurrency: 2");
    let _engines = [world.start(), world.start()];
    // An instance has a slot to spare, with which it would take an event whose lease had ended.
    world.insert(3);
    world.receiver.wait(2);
    let first_end = world.sql("SELECT max(until) + interval '1 s' FROM ge.lease");
    world.until(&format!("SELECT now() > '{first_end}', min(until) > now() FROM ge.lease"), "t|t");
    gate.open();
    assert_eq!(world.bodies().len(), 3);
}

#[test]
fn a_kill_during_the_only_attempt_does_not_kill_the_event() {
    let gate = Gate::default();
    let world = World::with(holding_the_first(&gate, 500));
    let doomed =
        world.trigger("retry: { max_attempts: 1 }, timeout: 1h", "lease: 1s, poll: 1h").start();
    world.insert(1);
    world.receiver.wait(1);
    drop(doomed);
    let _engine = world.start();
    world.until("SELECT status, attempts FROM ge.event", "delivered|1");
    gate.open();
}

#[test]
fn a_result_from_past_the_lease_only_joins_the_history() {
    let gate = Gate::default();
    let world = World::with(holding_the_first(&gate, 500));
    let frozen = world.trigger("retry: { max_attempts: 1 }, timeout: 1h", "lease: 1h").start();
    world.insert(1);
    world.receiver.wait(1);
    frozen.process.signal(Signal::SIGSTOP);
    world.sql("UPDATE ge.lease SET until = now()");
    let _engine = world.start();
    world.settle();
    gate.open();
    frozen.process.signal(Signal::SIGCONT);
    frozen.stop();
    assert_eq!(
        world.sql("SELECT status, attempts, (SELECT count(*) FROM ge.attempt) FROM ge.event"),
        "delivered|1|2"
    );
}

#[test]
fn a_replay_outranks_the_request_in_flight() {
    let gate = Gate::default();
    let world = World::with(holding_the_first(&gate, 500));
    let engine = world.trigger("retry: { max_attempts: 1 }, timeout: 1h", "poll: 100ms").start();
    world.insert(1);
    world.receiver.wait(1);
    world.sql(REPLAY);
    world.settle();
    gate.open();
    world.until("SELECT status_code FROM ge.attempt ORDER BY 1", "200\n500");
    assert_eq!(engine.metric("deliveries_total", "dead"), 0.0);
    engine.stop();
    assert_eq!(world.sql("SELECT status, attempts FROM ge.event"), "delivered|1");
}

#[test]
fn an_operators_open_transaction_holds_up_only_its_own_row() {
    let gate = Gate::default();
    let world = World::with(holding_the_first(&gate, 200));
    let _engine = world.trigger("timeout: 1h", "").start();
    world.insert(1);
    world.receiver.wait(1);
    let operator = world.session();
    operator.sql("BEGIN; SELECT FROM ge.event FOR UPDATE");
    gate.open();
    world.insert(50);
    world.until("SELECT count(*) FROM ge.event WHERE status = 'delivered'", "50");
    operator.sql("COMMIT");
    assert_eq!(world.bodies().len(), 51);
}

#[test]
fn shutdown_finishes_what_is_in_flight_and_hands_back_the_rest() {
    let gate = Gate::default();
    let world = World::with(holding_the_first(&gate, 200));
    let mut engine =
        world.trigger("timeout: 1h", "concurrency: 1, lease: 1h, shutdown_grace: 1h").start();
    world.insert(10);
    world.receiver.wait(1);
    engine.process.signal(Signal::SIGINT);
    world.until(LEASED, "1");
    gate.open();
    assert_eq!(engine.process.exit_code(), Some(0));
    assert_eq!(
        world.sql("SELECT status, count(*), sum(attempts) FROM ge.event GROUP BY 1 ORDER BY 1"),
        "delivered|1|1\npending|9|0"
    );
    assert_eq!(world.once().bodies().len(), 10);
}

#[test]
fn a_request_that_outlasts_the_grace_costs_no_attempt() {
    let world = World::with(Receiver::new(|_| Reply::Silence));
    let engine = world.trigger("timeout: 1h", "shutdown_grace: 100ms, lease: 1h").start();
    world.insert(1);
    world.receiver.wait(1);
    engine.stop();
    assert_eq!(
        world.sql(
            "SELECT status, attempts, (SELECT count(*) FROM ge.leased_event), (SELECT count(*) FROM ge.instance) FROM ge.event"
        ),
        "pending|0|0|0"
    );
}

#[test]
fn a_body_over_the_limit_is_dead_and_replayable() {
    let world = World::new();
    world.trigger("", "max_body: 1KiB").once().sql("INSERT INTO t (v) VALUES (repeat('x', 2000))");
    assert_has(
        &world.once().sql("SELECT status, attempts, last_error FROM ge.event"),
        &["dead|0|", "max_body is 1024"],
    );
    world.sql(REPLAY);
    assert_eq!(world.trigger("", "").once().bodies().len(), 1);
}

#[test]
fn large_rows_keep_memory_bounded_and_the_largest_die_with_the_reason() {
    let world = World::new();
    // Unsigned, as a debug build would take a minute to hash this much.
    let triggers =
        format!("triggers: {{ t: {{ table: t, url: '{}', timeout: 1h }} }}", world.receiver.url);
    world.configure(&triggers).once();
    world.sql("INSERT INTO t (v) SELECT repeat('x', CASE WHEN g <= 10 THEN 20000000 ELSE 5000000 END) FROM generate_series(1, 110) g");
    // The defaults, then slots that would fit every row.
    for (delivery, megabytes) in [("", 200), ("concurrency: 128, batch: 500", 400)] {
        world.configure(&format!("{triggers}, delivery: {{ {delivery} }}"));
        world.sql("UPDATE ge.event SET status = 'pending', attempts = 0, last_error = NULL");
        let engine = world.start_without_spare_memory();
        for left in (0..110).rev() {
            let is_done =
                format!("SELECT count(*) <= {left} FROM ge.event WHERE status = 'pending'");
            eventually("one more row", || {
                world.receiver.take();
                world.sql(&is_done) == "t"
            });
        }
        assert_eq!(world.sql("SELECT status, count(*), bool_and(last_error LIKE '%max_body%') FROM ge.event GROUP BY 1 ORDER BY 1"), "dead|10|t\ndelivered|100|");
        let peak = engine.process.megabytes("VmHWM");
        assert!(peak < megabytes, "{peak} MB for 700 MB of rows, with delivery {{ {delivery} }}");
    }
}

#[test]
fn each_listed_secret_signs_and_none_means_no_signature() {
    let (world, second) = (World::new(), "whsec_c2Vjb25kIHNlY3JldCBvZiAyNCBieXRlcw==");
    let url = &world.receiver.url;
    let _engine = world.configure(&format!("triggers: {{ a: {{ table: t, url: '{url}/a', secret: [{SECRET}, '{second}'] }}, b: {{ table: t, url: '{url}/b' }} }}")).start();
    world.insert(1);
    for request in world.receiver.wait(2) {
        let is_signed = request.path == "/a";
        assert_eq!(
            [
                request.verifies(SECRET),
                request.verifies(second),
                request.headers.contains_key("webhook-signature")
            ],
            [is_signed; 3]
        );
    }
}

#[test]
fn an_actors_panic_ends_the_process() {
    assert_eq!(Daemon::spawn(&mut built("examples/panicking_actor")).exit_code(), Some(1));
}

#[test]
fn a_single_pass_tries_each_event_once_and_fails_if_it_cannot() {
    let world = World::with(Receiver::new(|_| Reply::Status(500)));
    world.trigger("retry: { backoff: 0s }", "").once().insert(200);
    assert_eq!(world.once().sql("SELECT DISTINCT attempts FROM ge.event"), "1");
    world.sql("ALTER FUNCTION ge.claim RENAME TO gone");
    world.run("run --once").fails(1, &["cannot deliver"]);
}
