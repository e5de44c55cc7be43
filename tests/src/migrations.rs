//! The schema over time: upgrades, dumps and restores.

use std::sync::Arc;

use graphpg_events_capture::{CaptureSettings, Install, Installer, Notify, Start, script};
use graphpg_events_outbox::schema::{Migration, RELEASE, SCHEMA, Schema};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;

use crate::support::*;

/// The settings of a later release, which has one more migration.
fn next_release() -> CaptureSettings {
    let statements = "ALTER TABLE event ADD extra text; CREATE TABLE more (n int); CREATE FUNCTION newer() RETURNS int LANGUAGE sql RETURN 1";
    let next = Migration {
        number: SCHEMA.migrations.len() as i32 + 1,
        oldest_release: RELEASE,
        locks: &["event"],
        statements,
    };
    let migrations = [SCHEMA.migrations, &[next]].concat().leak();
    CaptureSettings {
        role: graphpg_events_capture::Role::Alone,
        triggers: vec![],
        rules: Default::default(),
        install: Install::Auto,
        notify: Notify::Auto,
        environment: None,
        webhooks: None,
        audit_retention: std::time::Duration::from_secs(90 * 86_400),
        names: vec![],
        schema: Schema { migrations, ..SCHEMA },
    }
}

#[test]
fn an_upgrade_keeps_waiting_events_and_access_levels_and_stops_instances_that_are_too_old() {
    for by_hand in [false, true] {
        let world = World::new();
        let mut old = world.configure("schedules: { s: { TO } }").start();
        let (manager, sender) = (world.role("manager"), world.role("sender"));
        world.sql(&format!("SELECT ge.grant_access('{manager}', 'manage'), ge.grant_access('{sender}', 'send'), ge.pause('s'), ge.schedule('s', now())"));

        if by_hand {
            world.psql(&world.url, &script("graphpg_events", &next_release()));
        } else {
            let database = Database::new(
                Target::parse(&format!("{}?connect_timeout=180", world.url), &|_| None).unwrap(),
                "graphpg_events",
                1,
            );
            let mut installer = Installer::new(database, Arc::new(next_release()));
            eventually("the upgrade", || block_on(installer.start(Start::Service)).is_ok());
        }
        world.session_of(&manager).sql("SELECT ge.newer(), ge.resume('s'), count(*) FROM ge.more");
        let sender = world.session_of(&sender);
        sender.sql("SELECT ge.schedule('s', now())");
        assert_has(&sender.refusal("SELECT ge.newer()"), &["42501"]);
        assert_eq!(world.bodies().len(), 2);

        world.start().stop();
        world.sql("UPDATE ge.version SET oldest_release = '0.10.0'");
        world.run("").fails(1, &["needs release 0.10.0"]);
        assert_eq!(old.process.exit_code(), Some(1));
        assert_has(&old.process.log(), &["needs release 0.10.0"]);
    }
}

#[test]
fn a_restored_dump_goes_on_where_it_was() {
    let (source, copy) = (World::new(), World::new());
    let file = "triggers: { t: { table: t, TO }, some: { table: t, TO, include: [v], operations: [delete] } } --- entities: { t: { columns: { token: { omit: true } } } }";
    source.sql(
        "ALTER TABLE t ADD gone int, ADD token text DEFAULT 'hidden'; ALTER TABLE t DROP gone",
    );
    source.configure(file).once().insert(1);
    source.sql("ALTER TABLE t RENAME token TO renamed; INSERT INTO t DEFAULT VALUES");
    copy.sql("DROP TABLE t");
    copy.psql(&copy.url, &source.dump(&[]));

    assert!(!copy.configure(file).run("run --once").stderr.contains("installing"));
    let bodies = copy.bodies();
    assert_eq!(
        bodies.iter().map(|body| body["id"].as_str().unwrap()).collect::<Vec<_>>().join("\n"),
        source.sql("SELECT id FROM ge.event ORDER BY id")
    );
    assert!(!json!(bodies).to_string().contains("hidden"));
    copy.insert(1);
    assert_eq!(copy.once().changes(), ["insert null {id:3,v:1}"]);
}

/// `docs/schema.sql` shows today's tables in one file. `UPDATE_SCHEMA=1` rewrites it.
#[test]
fn the_documented_schema_is_what_the_migrations_make() {
    let world = World::new();
    world.webhooks("").once();
    let dump = world.sql(include_str!("describe_schema.sql")) + "\n";
    let path = project_path("docs/schema.sql");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, &dump).unwrap();
    }
    assert!(
        dump == std::fs::read_to_string(path).unwrap(),
        "run the tests with UPDATE_SCHEMA=1, and commit docs/schema.sql"
    );
}
