//! Dumps, restores and resets of the application's database.

use super::restored;
use crate::support::*;

const TRUNCATE_ALL: &str = "DO $$ BEGIN EXECUTE (SELECT 'TRUNCATE ' || string_agg(format('%I.%I', schemaname, tablename), ', ')
    FROM pg_tables WHERE schemaname IN ('public', 'graphpg_events')); END $$";

fn installed(install: &str) -> World {
    let world = World::new();
    world.configure(&format!("install: {install}, triggers: {{ t: {{ table: t, TO }} }}"));
    world.psql(&world.url, &world.run("sql").ok());
    world
}

#[test]
fn a_restore_without_rights_opens_nothing() {
    let is_loose = "SELECT count(*) > 0 FROM pg_proc
        WHERE pronamespace = 'graphpg_events'::regnamespace AND has_function_privilege('public', oid, 'EXECUTE')";
    for cure in ["start", "sql", "grant"] {
        let source = installed(if cure == "start" { "auto" } else { "manual" });
        let copy = restored(&source, &["--no-acl", "--no-owner"]);
        assert_eq!(copy.sql(is_loose), "t");
        match cure {
            "start" => {
                assert_has(&copy.run("check").ok(), &["loose rights"]);
                copy.once();
            }
            "sql" => {
                copy.run("check").fails(1, &["loose rights", "graphpg-events sql"]);
                assert_has(&copy.start().stop(), &["loose rights"]);
                copy.psql(&copy.url, &copy.run("sql --pending").ok());
            }
            _ => _ = copy.sql("SELECT ge.grant_access('postgres', 'read')"),
        }
        assert_eq!(copy.sql(is_loose), "f", "{cure}");
        let role = copy.role("sender");
        copy.sql(&format!("SELECT ge.grant_access('{role}', 'send')"));
        let sender = copy.session_of(&role);
        sender.sql("SELECT ge.send('a', 'e', '1')");
        assert_has(
            &sender.refusal(&format!("SELECT ge.grant_access('{role}', 'manage')")),
            &["42501"],
        );
    }
}

#[test]
fn an_emptied_schema_captures_and_is_mended_or_named() {
    for install in ["auto", "manual"] {
        let truncated = installed(install);
        let schema_only = restored(&truncated, &["--schema-only"]);
        truncated.sql(TRUNCATE_ALL);
        for world in [truncated, schema_only] {
            world.insert(1);
            if install == "manual" {
                world.run("").fails(1, &["was emptied", "graphpg-events sql"]);
                world.psql(&world.url, &world.run("sql").ok());
            }
            let _engine = world.start();
            world.insert(1);
            assert_eq!(world.bodies().len(), 2);
        }
    }
}

#[test]
fn a_running_engine_mends_an_emptied_schema() {
    let world = installed("auto");
    let engine = world.start();
    eventually("the truncation", || world.try_sql(TRUNCATE_ALL).is_ok());
    engine.process.says("mending schema");
    world.until("SELECT count(*) FROM ge.version, ge.capture, ge.instance", "1");
    world.insert(1);
    assert_eq!(world.bodies().len(), 1);
}

#[test]
fn a_dump_of_only_data_loads_into_an_installed_database() {
    let (source, target) = (World::new(), World::new());
    for world in [&source, &target] {
        world.psql(&world.url, &world.webhooks("").run("sql").ok());
    }
    source.endpoint("a", "/");
    target.psql(&target.url, &source.dump(&["--data-only"]));
    assert_eq!(target.sql("SELECT count(*) FROM ge.version"), "2");
    target.psql(&target.url, &target.run("sql").ok());
    assert_eq!(
        target.sql("TABLE graphpg_events.version"),
        source.sql("TABLE graphpg_events.version")
    );
    assert_eq!(target.once().sql("SELECT count(*) FROM ge.endpoint"), "1");
}

fn recreate_database(world: &mut World) {
    let admin = Db::connect(&server().url("postgres"));
    admin.sql(&format!("DROP DATABASE {} (FORCE)", world.name));
    admin.sql(&format!("CREATE DATABASE {} TEMPLATE template0", world.name));
    world.reconnect();
}

#[test]
fn a_database_that_is_made_anew_under_a_running_engine_is_installed_again_or_not_ready() {
    for install in ["auto", "manual"] {
        let mut world = installed(install);
        let engine = world.start();
        recreate_database(&mut world);
        engine.process.says("the schema is gone");
        eventually("the engine not to be ready", || engine.get("/ready").0 == 503);
        world.sql("CREATE TABLE t (id serial, v text)");
        if install == "manual" {
            world.psql(&world.url, &world.run("sql").ok());
        }
        let _engine = engine.ready();
        world.insert(1);
        assert_eq!(world.changes(), ["insert null {id:1,v:1}"]);
    }
}

#[test]
fn a_running_engine_changes_nothing_while_a_whole_database_is_restored() {
    let mut world = World::new();
    world.configure("triggers: { t: { table: t, TO } }, schedules: { s: { TO, cron: '@yearly' } }, delivery: { poll: 100ms }").once();
    world.insert(30);
    let [definitions, data, keys] =
        ["pre-data", "data", "post-data"].map(|section| world.dump(&["--section", section]));
    let engine = world.start();
    assert_eq!(world.bodies().len(), 30);

    recreate_database(&mut world);
    world.psql(&world.url, &(definitions + &data));
    let contents = || {
        world
            .dump(&["--data-only"])
            .lines()
            .filter(|line| !line.starts_with('\\'))
            .collect::<String>()
    };
    let before = contents();
    engine.process.says("let the restore finish");
    eventually("the engine to notice", || engine.get("/ready").0 == 503);
    assert_eq!((contents(), world.receiver.count()), (before, 0));

    world.psql(&world.url, &keys);
    let _engine = engine.ready();
    assert_eq!(world.bodies().len(), 30);
}

#[test]
fn a_table_that_pg_restore_makes_anew_raises_no_events() {
    let world = installed("auto");
    // Loading `gate`, which comes before `t`, waits for as long as the test holds a lock.
    world.sql(
        "CREATE TABLE gate (n int DEFAULT 1 CHECK (pg_advisory_xact_lock(1) IS NOT NULL));
        INSERT INTO gate DEFAULT VALUES; ALTER TABLE t ALTER id DROP DEFAULT, DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1)",
    );
    let archive = server().directory().join(format!("{}.dump", world.name));
    world.dump(&["--format=custom", "--file", archive.to_str().unwrap()]);
    let engine = world.start();
    assert_eq!(world.bodies().len(), 1);

    world.sql("SELECT pg_advisory_lock(1)");
    let mut restore = std::process::Command::new(server().program("pg_restore").get_program());
    restore.args(["--clean", "--table=gate", "--table=t", "--dbname", &world.url]).arg(archive);
    let mut restore = Daemon::spawn(&mut restore);
    engine.process.says("was dropped");
    eventually("the engine to try", || {
        let log = engine.process.log();
        log.contains("cannot change trigger t yet") || log.contains("installing trigger t")
    });
    world.sql("SELECT pg_advisory_unlock(1)");
    assert_eq!(restore.exit_code(), Some(0));
    world.until("SELECT count(*) FROM ge.capture_health() WHERE problem IS NULL", "1");
    world.sql("INSERT INTO t VALUES (2)");
    assert_eq!(world.changes(), ["insert null {id:2,v:null}"]);
}
