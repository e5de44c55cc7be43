//! Environments, and adopting a copy of a database.

use super::restored;
use crate::support::*;

fn in_environment<'a>(world: &'a World, environment: &str) -> &'a World {
    let key =
        if environment.is_empty() { String::new() } else { format!("environment: {environment},") };
    world.configure(&format!(
        "{key} triggers: {{ t: {{ table: t, TO }} }}, webhooks: {{ allow_networks: [127.0.0.1] }}"
    ))
}

#[test]
fn a_copy_sends_nothing_until_it_is_adopted_and_then_only_its_own() {
    let production = World::new();
    let _engine = in_environment(&production, "production").start();
    let id = production.endpoint("a", "/");
    production.insert(1);
    production.settle();
    production.sql(&format!(
        "SELECT ge.pause('t'), ge.pause('{id}'), ge.rotate_endpoint_secret('a', '{id}'), ge.send('a', 'e', '1'),
            ge.update_endpoint('a', '{id}', '{{\"headers\": {{\"authorization\": \"hidden\"}}}}');
        INSERT INTO t (v) VALUES ('pending'), ('dead')"
    ));
    production.until("SELECT count(*) FROM ge.intake", "0");
    production.sql("UPDATE ge.event SET status = 'dead' WHERE content ~ 'dead'");
    in_environment(&production, "staging")
        .run("adopt --yes")
        .fails(1, &["1 running instance", "`production`"]);

    let copy = restored(&production, &[]);
    copy.sql("DELETE FROM ge.paused");
    let before = copy.dump(&["--schema=graphpg_events"]).len();
    for (environment, command) in [("staging", ""), ("", "run --once"), ("staging", "check")] {
        let refusal =
            in_environment(&copy, environment).run(command).fails(1, &["environment `production`"]);
        assert!(refusal.find("adopt --keep").unwrap() < refusal.find("adopt`").unwrap());
    }
    let unconfirmed = copy.run("adopt");
    assert_has(&unconfirmed.stdout, &["2 pending events", "1 dead event", "1 endpoint"]);
    unconfirmed.fails(1, &["--yes"]);
    assert_eq!(copy.dump(&["--schema=graphpg_events"]).len(), before);

    copy.run("adopt --yes").ok();
    let secret = production.sql("SELECT secret FROM ge.endpoint");
    let endpoint =
        format!("SELECT enabled, secret = '{secret}', retired_secrets, headers FROM ge.endpoint");
    assert_eq!(copy.sql(&endpoint), "f|f|[]|{}");
    assert_eq!(copy.sql("SELECT status FROM ge.event"), "delivered");
    copy.insert(1);
    assert_eq!(copy.once().changes(), ["insert null {id:4,v:1}"]);
}

#[test]
fn a_running_engine_stops_when_its_database_changes_environment() {
    let world = World::new();
    let mut old = in_environment(&world, "prod").start();
    world.endpoint("a", "/");
    in_environment(&world, "production").run("adopt --keep").ok();
    world.sql("INSERT INTO t DEFAULT VALUES; SELECT ge.send('a', 'e', '1')");
    assert_eq!(old.process.exit_code(), Some(1));
    assert_has(&old.process.log(), &["environment `production`", "the file says `prod`"]);
    assert_eq!(world.receiver.count(), 0);
    assert_eq!(world.once().bodies().len(), 2);
}

#[test]
fn an_engine_that_was_killed_does_not_keep_a_database_from_being_adopted() {
    let world = World::new();
    drop(in_environment(&world, "production").start());
    in_environment(&world, "staging");
    // The tests' own connection has the engine's name too.
    world.sql("SET application_name = tests");
    world.until("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'graphpg-events'", "0");
    world.run("adopt --yes").ok();
}
