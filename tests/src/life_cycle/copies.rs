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

/// A database with no `environment`, and a message that waits for its one endpoint.
fn with_a_customer() -> World {
    let production = World::new();
    in_environment(&production, "").once().endpoint("a", "/");
    production.sql("SELECT ge.send('a', 'e', '1')");
    production
}

#[test]
fn a_copy_without_an_environment_calls_no_copied_endpoint_until_it_is_kept() {
    let production = with_a_customer();
    let copy = restored(&production, &[]);
    let engine = copy.start();
    copy.endpoint("b", "/own");
    copy.sql("SELECT ge.send('a', 'e', '2'); SELECT ge.send('b', 'e', '3'); INSERT INTO t DEFAULT VALUES");
    copy.receiver.wait(2);
    copy.once();
    assert_eq!(production.receiver.count(), 0);
    let waiting = "SELECT count(*), sum(attempts) FROM ge.event WHERE status = 'pending'";
    assert_eq!(copy.sql(waiting), "2|0");

    let explanation = ["is a copy", "1 endpoint that", "adopt --keep"];
    assert_has(&engine.process.log(), &explanation);
    assert_has(&copy.run("status").ok(), &explanation);
    assert_has(&copy.run("check").stderr, &explanation);
    let event = copy.sql("SELECT id FROM ge.event WHERE status = 'pending' LIMIT 1");
    assert_has(&copy.run(&format!("show {event}")).ok(), &["restored from a dump"]);
    assert_eq!(engine.metric("endpoints_copied", ""), 1.0);

    copy.run("adopt --keep").ok();
    production.receiver.wait(2);
    eventually("the gauge to fall", || engine.metric("endpoints_copied", "") == 0.0);
}

#[test]
fn a_copy_can_be_made_safe_while_an_engine_runs_on_it() {
    let production = with_a_customer();
    let copy = restored(&production, &[]);
    let _engine = copy.start();
    copy.run("adopt --yes").ok();
    assert_eq!(copy.sql("SELECT count(*) FROM ge.event"), "0");
    let patch = json!({"url": copy.receiver.url, "enabled": true});
    copy.sql(&format!(
        "SELECT ge.update_endpoint('a', id, '{patch}') FROM ge.endpoint; SELECT ge.send('a', 'e', '2')"
    ));
    assert_eq!((copy.bodies().len(), production.receiver.count()), (1, 0));
}

#[test]
fn a_template_and_a_dump_of_only_data_make_copies_too() {
    let mut production = with_a_customer();
    let loaded = World::new();
    in_environment(&loaded, "").once().sql("TRUNCATE ge.capture, ge.applied, ge.layout");
    loaded.psql(&loaded.url, &production.dump(&["--data-only"]));
    loaded.once();

    // A template may have no sessions.
    let (template, name) = (production.name.clone(), format!("{}_copy", production.name));
    production.name = "postgres".into();
    production.reconnect();
    production.sql(&format!("CREATE DATABASE {name} TEMPLATE {template}"));
    production.url = production.url.replace(&template, &name);
    assert_eq!(production.once().receiver.count(), 0);
    production.run("adopt --keep").ok();
    assert_eq!(production.once().receiver.count(), 1);
}

/// Two new servers give out the same oids to the same dump.
#[test]
fn a_copy_of_a_database_that_was_itself_restored_is_recognised() {
    let original = World::new();
    let dump = in_environment(&original, "").once().dump(&[]);
    let servers = [own_server(""), own_server("")];
    let restore = |server, dump: &str| {
        let world = World::on(server, "", Receiver::ok());
        world.sql("DROP TABLE t");
        world.psql(&world.url, dump);
        in_environment(&world, "");
        world
    };
    let production = restore(&servers[0], &dump);
    production.endpoint("a", "/");
    production.sql("SELECT ge.send('a', 'e', '1')");
    production.once().sql("SELECT ge.send('a', 'e', '2')");
    restore(&servers[1], &production.dump(&[])).once();
    assert_eq!(production.receiver.count(), 1);
}
