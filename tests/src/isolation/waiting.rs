//! Events that wait for a retry or for a resume cost the others nothing.

use super::DELIVERED;
use crate::support::*;

/// Returns how many index scans and fetched rows a survey and a claim cost `event` together.
fn cost_of_a_claim(world: &World, destination: &str, is_endpoint: bool) -> usize {
    let ask = json!([{ "destination": destination, "is_endpoint": is_endpoint, "events": 10, "bytes": 100_000 }]);
    let session = world.session();
    session.sql("BEGIN; SELECT ge.find_work(NULL, 1000, NULL, NULL)");
    let claim = format!(
        "SELECT count(id) FROM ge.claim_events(1, 60, '{ask}', 100000, '{{t}}', 100000, NULL)"
    );
    assert_eq!(session.sql(&claim), "1");
    let cost = "SELECT idx_scan + idx_tup_fetch + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'event'";
    let cost = session.sql(cost).parse().unwrap();
    session.sql("ROLLBACK");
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
    world.sql("INSERT INTO t (v) VALUES ('healthy')");
    let cost = cost_of_a_claim(&world, "t", false);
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
        world.until(
            "SELECT sum(attempts), count(*) FILTER (WHERE parked) > 50 FROM ge.event",
            "20|t",
        );
        gate.open();
        world.sql(ending);
        world.settle();
    }
}

fn with_a_send_trigger(receiver: Receiver) -> (World, String) {
    let world = World::with(receiver);
    world.configure(
        "triggers: { t: { table: t, include: [id], send: { tenant_column: v, event_type: changed } } },
         webhooks: { allow_networks: [127.0.0.1], concurrency: 1, timeout: 1h }",
    );
    let endpoint = world.once().endpoint("acme", "/");
    (world, endpoint)
}

#[test]
fn a_claim_does_not_walk_a_paused_triggers_messages() {
    let (world, endpoint) = with_a_send_trigger(Receiver::ok());
    world.run("pause t").ok();
    world.sql("INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 2000); SELECT ge.send('acme', 'e', '1')");
    let cost = cost_of_a_claim(&world, &endpoint, true);
    assert!(cost < 100, "{cost}");
    assert_eq!(world.once().sql(DELIVERED), "1");
    world.run("resume t").ok();
    assert_eq!(world.once().sql(DELIVERED), "2001");
}

#[test]
fn a_pause_takes_back_the_messages_that_were_claimed() {
    let gate = Gate::default();
    let held = gate.clone();
    let (world, _) = with_a_send_trigger(Receiver::new(move |_| held.pass(200)));
    world.sql("INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 20)");
    let _engine = world.start();
    world.receiver.wait(1);
    assert_eq!(world.sql("SELECT count(lease_token) FROM ge.event"), "2");
    world.run("pause t").ok();
    world.until("SELECT count(lease_token) FROM ge.event", "1");
    gate.open();
    world.sql("SELECT ge.send('acme', 'e', '1')");
    world.until(DELIVERED, "2");
    assert_eq!(world.receiver.count(), 2);
}

#[test]
fn a_survey_of_recent_events_and_one_of_older_events_together_find_all() {
    let world = World::new();
    world.configure("schedules: { old: { TO }, new: { TO } }").once();
    world.sql("SELECT ge.schedule(name, now(), '1') FROM unnest('{old,new}'::text[]) name");
    let found = |ages: &str| {
        world.sql(&format!(
            "UPDATE ge.event SET deliver_at = now() - CASE trigger_name WHEN 'old' THEN interval '1 h' ELSE '0' END;
             UPDATE ge.event SET id = ge.new_id(deliver_at);
             SELECT destinations FROM ge.find_work(NULL, 10, {ages})"
        ))
    };
    assert_eq!(
        ["NULL, 2", "1, NULL", "NULL, NULL"].map(found),
        ["{new}", "{new,old}", "{new,old}"]
    );

    world.once().sql("SELECT ge.replay(ARRAY(SELECT id FROM ge.event WHERE trigger_name = 'old'))");
    assert_eq!(world.sql("SELECT destinations FROM ge.find_work(NULL, 10, 600, NULL)"), "{old}");
}

/// Without a time, the next claim would read every index entry that an old snapshot keeps.
#[test]
fn a_survey_says_where_to_look_for_an_event_that_was_raised_while_it_ran() {
    let world = World::new();
    world.trigger("", "").once();
    for ages in ["NULL, NULL", "1, NULL", "NULL, 600"] {
        let survey = world.session();
        survey.sql("BEGIN");
        world.sql("INSERT INTO t (v) VALUES ('a'), ('b')");
        world.sql("SELECT ge.find_work(NULL, 10, NULL, NULL)");
        let since = format!("SELECT due_since = ARRAY[now()] FROM ge.find_work(NULL, 10, {ages})");
        assert_eq!(survey.sql(&since), "t", "{ages}");
        survey.sql("ROLLBACK");
        assert_eq!(world.once().receiver.take().len(), 2);
    }
}

#[test]
fn a_survey_of_recent_events_finds_an_event_under_a_flood() {
    let world = World::new();
    world.configure("schedules: { quiet: { TO }, flood: { TO } }").once();
    let recent =
        "SELECT DISTINCT unnest(destinations) FROM ge.find_work(NULL, 10, NULL, 600) ORDER BY 1";
    world.sql("SELECT ge.schedule('quiet', now(), '1')");
    world.sql("SELECT count(ge.schedule('flood', now(), '1')) FROM generate_series(1, 6000)");
    assert_eq!(world.sql(recent), "flood\nquiet");
}

#[test]
fn a_survey_of_recent_events_names_the_keys_of_new_events_and_of_retries() {
    let world = with_stuck_keys(&Gate::default());
    world.sql("INSERT INTO t (v) VALUES ('stuck'), ('done')");
    world.once().sql("UPDATE ge.event SET id = ge.new_id(now() - interval '1 h'), deliver_at = now() WHERE status = 'pending'");
    world.sql("INSERT INTO t (v) VALUES ('new'), ('new')");
    assert_eq!(
        world.sql("SELECT unnest(order_keys) FROM ge.find_work(NULL, 10, NULL, 600) ORDER BY 1"),
        world.sql("SELECT DISTINCT order_key FROM ge.event WHERE status = 'pending' ORDER BY 1")
    );
}

#[test]
fn statements_that_were_planned_for_an_empty_outbox_read_only_their_own_events() {
    for keys in ["", "ordered_by: [id]"] {
        let world = World::new();
        world.trigger(keys, "").once();
        world.sql("ALTER TABLE ge.event SET (autovacuum_enabled = off); ANALYZE ge.event");
        let ask = json!([{ "destination": "t", "events": 10, "bytes": 100_000, "followers": 5, "longest_run": 5 }]);
        let deliver = format!(
            "SELECT ge.record_outcomes(array_agg(id), array_agg(1::bigint), array_agg(0), array_agg(false),
                 array_agg('delivered'::text), '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', '{{}}', false)
             FROM ge.claim_events(1, 60, '{ask}', 100000, '{{}}', 100000, NULL) WHERE id IS NOT NULL"
        );
        let session = world.session();
        let mut rows_read = 0;
        for rows in ["1, 1", "2, 3000"] {
            world.sql(&format!("INSERT INTO t (id) SELECT generate_series({rows})"));
            world.sql("SELECT ge.find_work(NULL, 10, NULL, NULL)");
            session.sql(&format!("BEGIN; {deliver}"));
            let read = "SELECT idx_tup_fetch + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'event'";
            rows_read = session.sql(read).parse().unwrap();
            session.sql("COMMIT");
        }
        assert_eq!(world.sql(DELIVERED), "11");
        assert!(rows_read < 200, "{rows_read} rows were read with `{keys}`");
    }
}
