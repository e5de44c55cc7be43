//! When we cannot make a body for a reason of our own, the event waits and keeps its attempts.

use crate::support::*;

const ONE_ATTEMPT: &str = "retry: { max_attempts: 1 }";

/// Waits until some event has this error, and checks that none has paid for it.
#[track_caller]
fn assert_waits_because(world: &World, cause: &str) {
    world.until(&format!("SELECT bool_or(last_error LIKE '%{cause}%') FROM ge.event"), "t");
    let paid = "SELECT count(*) FROM ge.event WHERE last_error IS NOT NULL AND (attempts > 0 OR status <> 'pending')";
    assert_eq!(world.sql(paid), "0");
}

#[test]
fn a_message_whose_shard_is_down_waits_in_order_and_holds_no_other_back() {
    let (home, shard) = (World::new(), World::new());
    let engine = home
        .configure(&format!(
            "shards: {{ eu: '{}' }}, webhooks: {{ allow_networks: [127.0.0.1], {ONE_ATTEMPT} }},
            triggers: {{ t: {{ table: t, include: [id], ordered_by: [v], send: {{ tenant_column: v, event_type: e }},
                transform: \"SELECT event -> 'new' -> 'id'\" }} }}",
            shard.url
        ))
        .start();
    eventually("the shard to be up", || engine.metric("shard_up", "") == 1.0);
    let endpoint = home.endpoint("acme", "/");
    home.run(&format!("pause {endpoint}")).ok();
    shard.sql("INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 3)");
    home.until("SELECT count(*) FROM ge.event", "3");

    let allow = |is_allowed: bool| {
        home.sql(&format!("ALTER DATABASE {} ALLOW_CONNECTIONS {is_allowed}", shard.name))
    };
    allow(false);
    let connections = format!("FROM pg_stat_activity WHERE datname = '{}'", shard.name);
    home.until(&format!("SELECT count(pg_terminate_backend(pid)) {connections}"), "0");
    home.run(&format!("resume {endpoint}"));
    assert_waits_because(&home, "shard eu");
    home.sql("SELECT ge.send('acme', 'e', '0')");
    home.receiver.wait(1);

    allow(true);
    home.settle();
    let requests = home.receiver.requests();
    assert_eq!(Vec::from_iter(requests.iter().map(|one| one.json()["data"].clone())), [0, 1, 2, 3]);
}

#[test]
fn a_transform_that_cannot_reach_another_server_costs_no_attempt() {
    let world = World::new();
    let function = |body: &str| {
        world.sql(&format!(
            "CREATE OR REPLACE FUNCTION remote() RETURNS jsonb LANGUAGE plpgsql AS $$ BEGIN {body}; END $$"
        ))
    };
    // Citus and postgres_fdw report a server that is down in this class.
    function("RAISE connection_failure USING MESSAGE = 'the worker is down'");
    let _engine = world.trigger(&format!("transform: SELECT remote(), {ONE_ATTEMPT}"), "").start();
    world.insert(1);
    assert_waits_because(&world, "the worker is down");
    function("RETURN '1'");
    assert_eq!(world.bodies(), [1]);
}

#[test]
fn columns_that_cannot_be_read_cost_no_attempt() {
    let world = World::new();
    let _engine = world.trigger(ONE_ATTEMPT, "").start();
    world.run("pause t").ok();
    world.insert(1);
    world.sql("ALTER TABLE ge.layout RENAME columns TO away");
    world.run("resume t").ok();
    assert_waits_because(&world, "does not exist");
    world.sql("ALTER TABLE ge.layout RENAME away TO columns");
    assert_eq!(world.bodies().len(), 1);
}
