//! Transforms: what they send, what they skip, and whom their failures cost.

use crate::support::*;

/// A world whose trigger has this transform, in which `ID` is the row's id.
fn transformed(query: &str, keys: &str) -> World {
    let world = World::new();
    configure(&world, query, keys).once();
    world
}

fn configure<'a>(world: &'a World, query: &str, keys: &str) -> &'a World {
    let query = json!(query.replace("ID", "(event -> 'new' ->> 'id')::integer"));
    world.trigger(&format!("transform: {query}, {keys}"), "")
}

#[test]
fn the_result_is_sent_as_the_data_is_now_and_no_result_is_skipped() {
    let world = transformed(
        "SELECT CASE WHEN id <> 2 THEN jsonb_build_object('now', v, 'was', event #> '{new,v}') END FROM t WHERE id = ID;\n",
        "operations: insert",
    );
    world.sql(r"INSERT INTO t (v) VALUES ('''); DROP TABLE t; -- $1 \'), ('b'), ('c'); UPDATE t SET v = 'later'; DELETE FROM t WHERE id = 3");
    let engine = world.start();
    let body = json!({ "now": "later", "was": r"'); DROP TABLE t; -- $1 \" });
    assert_eq!(world.bodies(), std::slice::from_ref(&body));
    assert_eq!(
        world.sql("SELECT status, attempts FROM ge.event ORDER BY id"),
        "delivered|1\ndelivered|0\ndelivered|0"
    );
    eventually("the metric", || engine.metric("deliveries_total", "skipped") == 2.0);

    let ids = world.sql("SELECT id FROM ge.event ORDER BY id");
    let shown = Vec::from_iter(ids.lines().map(|id| world.json(&format!("show {id}"))));
    assert_eq!(shown[0]["body"], body);
    assert_has(&shown[1].to_string(), &["A transform decides", "it is skipped"]);
    assert_has(&world.run("openapi").ok(), &["A transform decides"]);
}

#[test]
fn an_error_a_second_row_a_write_or_a_timeout_costs_only_its_own_event() {
    let world = World::new();
    // The function ends its statement as a timeout does, so that no other event has a time to keep to.
    world.sql(
        "CREATE SEQUENCE counter; CREATE FUNCTION late() RETURNS integer LANGUAGE plpgsql
        AS $$ BEGIN RAISE query_canceled USING MESSAGE = 'statement timeout'; END $$",
    );
    let query = "SELECT to_jsonb(CASE ID WHEN 3 THEN 1 / (ID - 3) WHEN 5 THEN nextval('counter') WHEN 7 THEN late() ELSE ID END)
        FROM generate_series(1, CASE ID WHEN 9 THEN 2 ELSE 1 END)";
    configure(&world, query, "timeout: 1h, retry: { max_attempts: 1 }").once().insert(20);
    assert_eq!(world.once().receiver.count(), 16);
    assert_eq!(world.sql("SELECT DISTINCT attempts FROM ge.event"), "1");
    let errors = world.sql("SELECT last_error FROM ge.event WHERE status = 'dead' ORDER BY id");
    assert_has(
        &errors,
        &[
            "the transform failed: division by zero",
            "read-only transaction",
            "statement timeout",
            "more than one row",
        ],
    );
}

#[test]
fn a_query_is_ended_at_the_timeout() {
    let keys = "timeout: 200ms, retry: { max_attempts: 1 }";
    let world = transformed("SELECT event FROM pg_sleep(3600)", keys);
    world.insert(1);
    let _engine = world.start();
    world.settle();
    assert_has(
        &world.sql("SELECT status, last_error FROM ge.event"),
        &["dead|", "statement timeout"],
    );
}

#[test]
fn a_column_named_event_does_not_silently_stand_in_for_ours() {
    let world = World::new();
    world.sql("CREATE TABLE log (event jsonb); INSERT INTO log VALUES ('1')");
    configure(&world, "SELECT event FROM log", "").run("check").fails(1, &["write graphpg.event"]);
    let query = "SELECT jsonb_build_array(graphpg.event -> 'op', log.event) FROM log -- it's $$";
    configure(&world, query, "").once().insert(1);
    assert_eq!(world.once().bodies(), [json!(["insert", 1])]);
}

#[test]
fn a_query_that_cannot_run_stops_check_and_the_start_with_its_line() {
    let world = World::new();
    for (query, cause) in [
        ("SELECT to_jsonb(n) FROM nowhere", "\"nowhere\" does not exist"),
        ("SELECT event, event", "has the column `event`"),
        ("SELECT event ->> 'id'", "is of type text"),
        ("SELECT event FROM t FOR UPDATE", "read-only"),
        ("SELECT event; SELECT event", "syntax error"),
    ] {
        world.write(
            "graphpg.yaml",
            format!("events:\n  notices:\n    url: http://127.0.0.1:1\n    transform: {query}"),
        );
        for command in ["check", "run --once"] {
            world.run(command).fails(1, &["graphpg.yaml:4: events.notices.transform:", cause]);
        }
    }
}

#[test]
fn stuck_transforms_hold_no_slot_and_no_connection_that_another_destination_needs() {
    let world = World::new();
    let stuck = "TO, timeout: 10m, table: t, transform: 'SELECT event FROM pg_advisory_xact_lock_shared(1)'";
    world.configure(&format!(
        "triggers: {{ a: {{ {stuck} }}, b: {{ {stuck} }}, c: {{ {stuck} }}, plain: {{ table: t, TO }}, quick: {{ table: t, TO, transform: 'SELECT event' }} }},
        delivery: {{ concurrency: 1 }}"
    ));
    let engine = world.start();
    world.sql("SELECT pg_advisory_lock(1)");
    world.insert(100);
    world.until("SELECT trigger_name, count(*) FROM ge.event WHERE status = 'delivered' GROUP BY 1 ORDER BY 1", "plain|100\nquick|100");

    // A stop does not wait for them either.
    engine.stop();
    assert_eq!(world.sql("SELECT count(*), max(attempts), (SELECT count(*) FROM ge.leased_event) FROM ge.event WHERE status = 'pending'"), "300|0|0");
    world.sql("SELECT pg_advisory_unlock(1)");
    assert_eq!(world.once().receiver.count(), 500);
}

#[test]
fn a_transformed_event_gets_its_turn_beside_a_slow_backlog() {
    let world = World::with(Receiver::new(|_| Reply::after(600, 200)));
    world.configure("schedules: { slow: { TO }, shaped: { TO, transform: 'SELECT event' } }, delivery: { concurrency: 1 }").once();
    world.sql("SELECT ge.schedule('slow', now()) FROM generate_series(1, 1000)");
    let _engine = world.start();
    world.receiver.wait(2);
    world.sql("SELECT ge.schedule('shaped', now())");
    world.until("SELECT status FROM ge.event WHERE trigger_name = 'shaped'", "delivered");
}

#[test]
fn a_failed_or_skipped_event_keeps_the_order_of_its_key() {
    let world = World::new();
    world.sql("CREATE TABLE divisor AS SELECT 0 AS n");
    let query =
        "SELECT to_jsonb(ID / CASE ID WHEN 150 THEN n ELSE 1 END) FROM divisor WHERE ID % 7 > 0";
    configure(
        &world,
        query,
        "ordered_by: [v], retry: { backoff: 10ms, max_backoff: 10ms, max_attempts: 99999 }",
    )
    .once();
    world.sql("INSERT INTO t (v) SELECT 'key' FROM generate_series(1, 200)");
    let _engine = world.start();
    world.until("SELECT count(*) FILTER (WHERE status = 'delivered' AND attempts = 1), max(attempts) > 2 FROM ge.event", "128|t");
    world.sql("UPDATE divisor SET n = 1");
    world.settle();
    let sent = Vec::from_iter(
        world.receiver.requests().iter().map(|request| request.json().as_i64().unwrap()),
    );
    assert_eq!(sent, Vec::from_iter((1..=200).filter(|id| id % 7 > 0)));
}

#[test]
fn skipped_events_use_up_no_rate_limit() {
    let world = transformed("SELECT event WHERE ID >= 299", "rate_limit: 0.001");
    world.insert(300);
    let _engine = world.start();
    world.until(
        "SELECT status, attempts, count(*) FROM ge.event GROUP BY 1, 2 ORDER BY 1, 2",
        "delivered|0|298\ndelivered|1|1\npending|0|1",
    );
}

#[test]
fn large_results_all_arrive_and_one_past_the_limit_is_dead() {
    let world = transformed(
        "SELECT to_jsonb(repeat('x', CASE ID WHEN 2 THEN 30 ELSE 3 END << 20))",
        "timeout: 1h",
    );
    world.insert(9);
    assert_eq!(world.once().receiver.count(), 8);
    assert_has(
        &world.sql("SELECT last_error FROM ge.event WHERE status <> 'delivered'"),
        &["raise delivery.max_body"],
    );
}

#[test]
fn a_slow_transform_replaces_the_data_of_a_message_even_under_an_endpoints_rate_limit() {
    let world = World::new();
    world.configure(r#"webhooks: { allow_networks: [127.0.0.1] }, triggers: { t: { table: t, include: [id], send: { tenant_column: v, event_type: made },
        transform: "SELECT jsonb_build_object('row', event -> 'new') FROM pg_sleep(0.6)" } }"#).once();
    let endpoint = world.endpoint("acme", "/");
    world.sql(&format!(r#"SELECT ge.update_endpoint('acme', '{endpoint}', '{{"rate_limit": 50}}'); INSERT INTO t (v) VALUES ('acme'); SELECT ge.send('acme', 'plain', '1')"#));
    let _engine = world.start();
    let seen = Vec::from_iter(
        world.bodies().iter().map(|body| format!("{} {}", body["type"], body["data"])),
    );
    assert_eq!(seen, [r#""made" {"row":{"id":1}}"#, r#""plain" 1"#]);
}

#[test]
fn huge_results_of_small_events_stay_within_the_memory_budget() {
    let huge = "transform: \"SELECT to_jsonb(repeat('x', 4000000))\"";
    for keys in [
        "URL, batch_size: 1000, timeout: 1h",
        "include: [id], send: { tenant_column: v, event_type: e }",
    ] {
        let world = World::with(Receiver::new(|_| Reply::Silence));
        let keys = keys.replace("URL", &format!("url: '{}'", world.receiver.url));
        world.configure(&format!("triggers: {{ t: {{ table: t, {keys}, {huge} }} }}, webhooks: {{ allow_networks: [127.0.0.1], timeout: 1h }}")).once();
        world.sql(&format!(
            "SELECT ge.create_endpoint(g::text, '{}') FROM generate_series(0, 39) g",
            world.receiver.url
        ));
        world.sql("INSERT INTO t (v) SELECT g % 40 FROM generate_series(1, 400) g");
        let engine = world.start_without_spare_memory();
        // One queue may hold five such bodies, and two of them fill a batch.
        world.receiver.wait(3);
        // Each queue has had its results by the time that it has handed back those which found no room.
        world.until(&format!("SELECT ({LEASED}) < 40"), "t");
        let peak = engine.process.megabytes("VmHWM");
        assert!(peak < 250, "{peak} MB with {keys}");
    }
}
