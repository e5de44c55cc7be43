//! Row-level security on the outbox, which security linters advise.

use crate::support::*;

const EXPLANATION: [&str; 3] = ["row-level security", "endpoint", "DISABLE ROW LEVEL SECURITY"];

fn switch_all(world: &World, action: &str) {
    world.sql(&format!(
        "DO $$ DECLARE name text; BEGIN FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'graphpg_events' LOOP
            EXECUTE format('ALTER TABLE graphpg_events.%I {action} ROW LEVEL SECURITY', name); END LOOP; END $$"
    ));
}

/// The engine has a role of its own, which does not own the outbox.
fn managed() -> World {
    let mut world = World::new();
    world.configure("install: manual, webhooks: { allow_networks: [127.0.0.1] }");
    world.psql(&world.url, &world.run("sql").ok());
    let manager = world.role("manager");
    world.sql(&format!("SELECT ge.grant_access('{manager}', 'manage')"));
    world.url = world.url_of(&manager);
    world.endpoint("a", "/");
    world
}

#[test]
fn every_command_names_row_level_security_where_it_hides_the_outbox() {
    let mut world = managed();
    switch_all(&world, "ENABLE");
    for command in ["run", "run --once", "check", "status", "list"] {
        world.run(command).fails(1, &EXPLANATION);
    }
    // The owner is exempt.
    world.url = world.url_of("postgres");
    world.sql("SELECT ge.send('a', 'e', '1')");
    assert_eq!(world.once().bodies().len(), 1);
}

#[test]
fn a_running_engine_takes_no_hidden_endpoint_for_a_deleted_one() {
    let world = managed();
    let engine = world.start();
    world.sql("ALTER TABLE ge.endpoint ENABLE ROW LEVEL SECURITY; SELECT ge.send('a', 'e', '1')");
    eventually("the explanation", || {
        EXPLANATION.iter().all(|part| engine.process.log().contains(part))
    });
    eventually("the engine not to be ready", || engine.get("/ready").0 == 503);
    assert_eq!(world.sql("SELECT status, attempts FROM ge.event"), "pending|0");

    world.sql("ALTER TABLE ge.endpoint DISABLE ROW LEVEL SECURITY");
    let _engine = engine.ready();
    assert_eq!(world.bodies().len(), 1);
}
