//! One limit holds for all of an instance's connections, and delivery keeps its part of them.

use nix::sys::signal::Signal;

use crate::support::*;

const FEWER: &str = "the server allows fewer connections";
const CONNECTIONS: &str = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND usename LIKE 'engine%'";

/// The engine connects as a role to which the server allows this many connections.
fn world_that_allows(connections: i32) -> World {
    let mut world = World::new();
    let role = world.role("engine");
    world.sql(&format!(
        "ALTER ROLE {role} CONNECTION LIMIT {connections}; GRANT CREATE ON DATABASE {} TO {role};
        ALTER TABLE t OWNER TO {role}; CREATE TABLE locked (); GRANT SELECT ON locked TO {role}",
        world.name
    ));
    world.url = world.url_of(&role);
    world
}

/// Keeps a transform and many API requests waiting for a lock, and then checks delivery and the probes.
fn deliver_while_crowded(world: &World, keys: &str, while_crowded: impl Fn(&Engine)) -> String {
    let (engine, api) = world
        .configure(&format!(
            "{keys} webhooks: {{ listen: '127.0.0.1:0' }}, triggers: {{ t: {{ table: t, TO, operations: [insert] }},
                slow: {{ table: t, TO, operations: [delete], transform: 'SELECT to_jsonb(count(*)) FROM locked' }} }}"
        ))
        .start_with_api_token();
    world.insert(1);
    world.receiver.wait(1);
    let holder = world.session();
    holder.sql("BEGIN; LOCK locked, ge.event_type");
    std::thread::scope(|scope| {
        for _ in 0..20 {
            scope.spawn(|| api.call("GET /event-type", ""));
        }
        world.sql("DELETE FROM t");
        world.until("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted AND relation = 'graphpg_events.event_type'::regclass", "t");
        world.insert(200);
        world.receiver.wait(201);
        engine.assert_ready();
        while_crowded(&engine);
        holder.sql("COMMIT");
    });
    api.get("/event-type");
    engine.stop()
}

#[test]
fn a_role_that_may_have_three_connections_delivers_and_says_so_once() {
    let world = world_that_allows(3);
    let log = deliver_while_crowded(&world, "", |_| {});
    assert_eq!(log.matches(FEWER).count(), 1, "{log}");
    assert!(!log.contains("cannot claim"), "{log}");
}

#[test]
fn max_connections_holds_for_everything() {
    for limit in [3, 14] {
        let world = world_that_allows(-1);
        let keys = if limit == 14 { String::new() } else { format!("max_connections: {limit},") };
        let log = deliver_while_crowded(&world, &keys, |_| {
            // A backend outlives its connection for a moment.
            world.until(&format!("SELECT ({CONNECTIONS}) <= {limit}"), "t");
        });
        assert!(!log.contains(FEWER), "{log}");
    }
}

#[test]
fn a_reload_keeps_to_the_limit_and_can_lower_it() {
    let world = world_that_allows(-1);
    let file =
        |limit: usize| format!("max_connections: {limit}, triggers: {{ t: {{ table: t, TO }} }}");
    let engine = world.configure(&file(14)).start();
    world.insert(200);
    world.receiver.wait(200);
    world.configure(&file(3));
    engine.process.signal(Signal::SIGHUP);
    engine.process.says("reloaded");
    world.insert(200);
    world.receiver.wait(400);
    world.until(&format!("SELECT ({CONNECTIONS}) <= 3"), "t");
}

#[test]
fn an_index_is_built_on_three_connections() {
    let world = world_that_allows(3);
    world.configure("max_connections: 3, triggers: { t: { table: t, TO } }").once();
    let index = graphpg_events_outbox::schema::SCHEMA.indexes[0].name;
    world.sql(&format!("DROP INDEX ge.{index}"));
    let _engine = world.start();
    assert_eq!(
        world.sql(&format!("SELECT to_regclass('graphpg_events.{index}') IS NOT NULL")),
        "t"
    );
}

#[test]
fn a_shard_forwards_on_three_connections() {
    let (home, shard) = (World::new(), World::new());
    let engine = home
        .configure(&format!(
            "max_connections: 3, shards: {{ eu: '{}' }}, webhooks: {{ allow_networks: [127.0.0.1] }},
            triggers: {{ t: {{ table: t, include: [id], send: {{ tenant_column: v, event_type: e }},
                transform: \"SELECT event -> 'new' -> 'id'\" }} }}",
            shard.url
        ))
        .start();
    eventually("the shard to be up", || engine.metric("shard_up", "") == 1.0);
    home.endpoint("acme", "/");
    shard.sql("INSERT INTO t (v) SELECT 'acme' FROM generate_series(1, 50)");
    home.receiver.wait(50);
}

#[test]
fn fewer_than_three_connections_are_refused() {
    let world = World::new();
    world.configure("max_connections: 2").run("check").fails(2, &["max_connections", "from 3"]);
}
