//! What later releases will do to the schema, tried with made-up ones.

use std::collections::BTreeSet;
use std::sync::Arc;

use graphpg_events_capture::{
    CaptureSettings, Differences, Install, Installer, Notify, Operation, Start, Trigger, script,
};
use graphpg_events_outbox::schema::{Index, Migration, RELEASE, SCHEMA, Schema};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;

use crate::support::*;

const WITH_INDEX: Schema = Schema {
    indexes: &[Index {
        name: "event_by_age",
        table: "event",
        definition: "(created_at)",
        replaces: None,
    }],
    ..SCHEMA
};
const INDEX_IS_VALID: &str =
    "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('graphpg_events.event_by_age')";

/// The settings of a file with the trigger `t`, for a binary with this schema.
fn settings(schema: Schema) -> CaptureSettings {
    let operations = Operation::ALL.map(|operation| (operation, None)).into();
    let trigger =
        Trigger { name: "t".into(), table: "t".parse().unwrap(), operations, ..Trigger::default() };
    CaptureSettings {
        role: graphpg_events_capture::Role::Alone,
        triggers: vec![trigger],
        rules: Default::default(),
        install: Install::Auto,
        notify: Notify::Auto,
        environment: None,
        names: vec![],
        webhooks: None,
        audit_retention: std::time::Duration::from_secs(90 * 86_400),
        schema,
    }
}

fn database(url: &str) -> Database {
    Database::new(
        Target::parse(&format!("{url}?connect_timeout=180"), &|_| None).unwrap(),
        "graphpg_events",
        2,
    )
}

fn installer(url: &str, schema: Schema) -> Installer {
    Installer::new(database(url), Arc::new(settings(schema)))
}

fn differences(world: &World, schema: Schema) -> Vec<String> {
    block_on(Differences::read(&database(&world.url), &settings(schema))).unwrap().needed
}

fn by_auto(world: &World, schema: Schema) {
    block_on(installer(&world.url, schema).start(Start::Service)).unwrap();
    world.sql("DELETE FROM ge.instance");
}

fn by_sql(world: &World, schema: Schema) {
    world.psql(&world.url, &script("graphpg_events", &settings(schema)));
}

const BOTH_WAYS: [fn(&World, Schema); 2] = [by_auto, by_sql];

/// The schema with some text of its function files replaced.
fn edited(schema: Schema, text: &str, replacement: &str) -> Schema {
    assert!(schema.function_files.iter().any(|file| file.contains(text)), "{text}");
    let files = schema.function_files.iter().map(|file| &*file.replace(text, replacement).leak());
    Schema { function_files: files.collect::<Vec<_>>().leak(), ..schema }
}

fn migrated(schema: Schema, statements: &'static str) -> Schema {
    let next = Migration {
        number: schema.latest_migration() + 1,
        oldest_release: RELEASE,
        locks: &[],
        statements,
    };
    Schema { migrations: [schema.migrations, &[next]].concat().leak(), ..schema }
}

/// The names of the functions and triggers that `change` creates or replaces.
fn redefined_by(world: &World, change: impl FnOnce()) -> String {
    let definitions = "SELECT proname::text AS name, xmin::text AS version FROM pg_proc
        UNION ALL SELECT 'a trigger on ' || tgrelid::regclass, xmin::text FROM pg_trigger";
    world.sql(&format!("CREATE TEMP TABLE before AS {definitions}"));
    change();
    let names = world.sql(&format!(
        "SELECT DISTINCT name FROM ({definitions} EXCEPT TABLE before) changed ORDER BY 1"
    ));
    world.sql("DROP TABLE before");
    names.replace('\n', ", ")
}

#[test]
fn an_edit_replaces_its_function_and_a_comment_replaces_nothing() {
    for upgrade in BOTH_WAYS {
        let world = World::new();
        upgrade(&world, SCHEMA);
        let reworded = edited(SCHEMA, "\n    -- ", "\n\n    -- In other words: ");
        assert_eq!(redefined_by(&world, || upgrade(&world, reworded)), "");

        let next = edited(SCHEMA, "payload is NULL: give JSON", "no payload: give JSON");
        assert_eq!(differences(&world, next), ["schema graphpg_events is outdated"]);
        assert_eq!(redefined_by(&world, || upgrade(&world, next)), "send, wake");
        assert_has(&world.refusal("SELECT ge.send('a', 'e', NULL)"), &["no payload"]);
    }
}

#[test]
fn a_change_to_how_triggers_are_installed_installs_them_again() {
    for upgrade in BOTH_WAYS {
        let world = World::new();
        upgrade(&world, SCHEMA);
        let next = edited(SCHEMA, "is not a table", "is no table");
        assert_has(&redefined_by(&world, || upgrade(&world, next)), &["insert_of_t"]);
    }
}

#[test]
fn an_older_release_leaves_newer_functions_alone() {
    let reworded = edited(SCHEMA, "payload is NULL: give JSON", "no payload: give JSON");
    for newer in [Schema { release: "0.10.0", ..reworded }, migrated(reworded, "SELECT")] {
        for install in BOTH_WAYS {
            let world = World::new();
            install(&world, newer);
            assert_eq!(redefined_by(&world, || install(&world, SCHEMA)), "");
            assert!(differences(&world, WITH_INDEX).is_empty());
        }
    }
}

#[test]
fn new_columns_break_no_call_and_are_not_published() {
    let world = World::new();
    by_auto(&world, SCHEMA);
    let create = "SELECT json_object_keys(to_json(ge.create_endpoint('a', 'http://example.com')))";
    let published = world.sql(create);
    world.sql("SELECT ge.send('a', 'e', '1')");
    by_auto(&world, migrated(SCHEMA, "ALTER TABLE message ADD extra int NOT NULL DEFAULT 0;
        ALTER TABLE event ADD extra int NOT NULL DEFAULT 0; ALTER TABLE endpoint ADD extra int NOT NULL DEFAULT 0"));
    assert_eq!(world.sql("SELECT delivery_count FROM ge.send('a', 'e', '1')"), "1");
    assert_eq!(world.sql(create), published);
}

#[test]
fn an_upgrade_leaves_rights_as_they_were() {
    let mut next = migrated(
        SCHEMA,
        "CREATE TABLE added (n int); DROP VIEW attempt; CREATE VIEW attempt AS TABLE earlier_attempt",
    );
    for (text, replacement) in [
        // A changed signature, a changed result, an overload, a new name in a level, and a removal.
        ("FUNCTION cancel(id uuid)", "FUNCTION cancel(id uuid, why text DEFAULT NULL)"),
        ("FUNCTION pause(name text) RETURNS boolean", "FUNCTION pause(name text) RETURNS text"),
        (
            "CREATE FUNCTION store_message(",
            "CREATE FUNCTION send(n int) RETURNS int RETURN n;\nCREATE FUNCTION send_more() RETURNS int RETURN 1;\nCREATE FUNCTION store_message(",
        ),
        ("IN ('send', 'schedule'", "IN ('send_more', 'send', 'schedule'"),
        ("FUNCTION layout_stamp(", "FUNCTION renamed_stamp("),
    ] {
        next = edited(next, text, replacement);
    }
    for upgrade in BOTH_WAYS {
        let world = World::new();
        upgrade(&world, SCHEMA);
        let [sender, manager, by_hand, revoked, trimmed] =
            ["sender", "manager", "by_hand", "revoked", "trimmed"].map(|name| world.role(name));
        world.sql(&format!(
            "SELECT ge.grant_access('{sender}', 'send'), ge.grant_access('{manager}', 'manage'),
                ge.grant_access('{revoked}', 'manage'), ge.grant_access('{trimmed}', 'send');
            REVOKE ALL ON ALL FUNCTIONS IN SCHEMA graphpg_events FROM {revoked};
            REVOKE ALL ON ALL TABLES IN SCHEMA graphpg_events FROM {revoked}; REVOKE ALL ON SCHEMA graphpg_events FROM {revoked};
            REVOKE EXECUTE ON FUNCTION ge.cancel FROM {trimmed};
            GRANT EXECUTE ON FUNCTION ge.cancel, ge.pause, ge.claim TO {by_hand} WITH GRANT OPTION;
            GRANT SELECT (error) ON ge.attempt TO {by_hand}; GRANT EXECUTE ON FUNCTION ge.is_name TO PUBLIC;
            ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {by_hand}; ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO {by_hand}"
        ));
        let rights = || -> BTreeSet<String> {
            world
                .rights()
                .lines()
                .map(|line| line.replace(&format!("_{}", world.name), ""))
                .collect()
        };
        let before = rights();
        upgrade(&world, next);
        world.sql("SELECT ge.drop_retired()");
        let after = rights();
        assert_eq!(Vec::from_iter(before.difference(&after)), ["manager EXECUTE layout_stamp()"]);
        assert_eq!(
            Vec::from_iter(after.difference(&before)),
            [
                "manager DELETE added",
                "manager EXECUTE renamed_stamp()",
                "manager EXECUTE send_more()",
                "manager INSERT added",
                "manager SELECT added",
                "manager UPDATE added",
                "sender EXECUTE send_more()"
            ]
        );
        world.session_of(&sender).sql("SELECT ge.send(1), ge.cancel(ge.schedule('s', now()))");
        world.sql(&format!("SELECT ge.grant_access('{revoked}', 'send')"));
    }
}

#[test]
fn what_a_superuser_upgrades_stays_with_its_owner() {
    let world = World::new();
    let owner = world.role("owner");
    world.sql(&format!(
        "GRANT CREATE ON DATABASE {} TO {owner}; GRANT TRIGGER ON t TO {owner}",
        world.name
    ));
    block_on(installer(&world.url_of(&owner), SCHEMA).start(Start::Service)).unwrap();
    let next = edited(
        migrated(SCHEMA, "CREATE TABLE added (n int)"),
        "cancel(id uuid)",
        "cancel(id uuid, why text DEFAULT NULL)",
    );
    world.sql(&next.script("graphpg_events"));
    let owners =
        "SELECT proowner::regrole FROM pg_proc WHERE pronamespace = 'graphpg_events'::regnamespace
        UNION SELECT relowner FROM pg_class WHERE relnamespace = 'graphpg_events'::regnamespace";
    assert_eq!(world.sql(owners), owner);
    assert_eq!(
        world.sql(&format!("{} SELECT current_user", next.script("graphpg_events"))),
        "postgres"
    );
}

#[test]
fn auto_builds_an_index_while_writers_go_on_and_resumes_after_an_interruption() {
    let world = World::new();
    by_auto(&world, SCHEMA);
    let (url, holder) = (&world.url, world.session());
    holder.sql("BEGIN; SELECT ge.schedule('s', now())");
    let waiting = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    std::thread::scope(|scope| {
        let interrupted =
            scope.spawn(|| block_on(installer(url, WITH_INDEX).start(Start::Service)));
        world.until(INDEX_IS_VALID, "f");
        world.until_blocked(1);
        world.insert(1);
        let second = block_on(installer(url, WITH_INDEX).start(Start::Service));
        assert_has(&second.unwrap_err().to_string(), &["has to wait"]);
        world.sql(&format!("SELECT pg_terminate_backend(pid) FROM ({waiting}) builder"));
        assert!(interrupted.join().unwrap().is_err());
    });
    holder.sql("COMMIT");
    assert_eq!(world.sql(INDEX_IS_VALID), "f");
    eventually("the build", || block_on(installer(url, WITH_INDEX).start(Start::Service)).is_ok());
    assert_eq!(world.sql(INDEX_IS_VALID), "t");
}

#[test]
fn printed_ddl_builds_an_index_in_its_transaction() {
    let world = World::new();
    by_sql(&world, SCHEMA);
    assert_eq!(differences(&world, WITH_INDEX).len(), 1);
    by_sql(&world, WITH_INDEX);
    by_sql(&world, WITH_INDEX);
    assert_eq!(world.sql(INDEX_IS_VALID), "t");
}

/// A release whose `cancel` names a column and a function, and the release after it, which has neither.
fn before_and_after_retiring() -> (Schema, Schema) {
    let added = migrated(SCHEMA, "ALTER TABLE event ADD extra int; CREATE INDEX ON event (extra)");
    let before = edited(
        edited(added, "e.id = cancel.id", "e.id = cancel.id AND is_unset(extra)"),
        "CREATE FUNCTION cancel(",
        "CREATE FUNCTION is_unset(n int) RETURNS boolean RETURN n IS NULL;\nCREATE FUNCTION cancel(",
    );
    (before, migrated(added, "COMMENT ON COLUMN event.extra IS 'retired'"))
}

const RETIRED: &str = "SELECT count(*) FROM pg_description WHERE description = 'retired'";

#[test]
fn what_is_retired_stays_until_the_transactions_from_before_the_upgrade_have_ended() {
    let (before, after) = before_and_after_retiring();
    for upgrade in BOTH_WAYS {
        let world = World::new();
        upgrade(&world, before);
        let older = world.session();
        older.sql("SELECT ge.cancel(NULL)");
        older.sql("BEGIN; SELECT 1");
        upgrade(&world, after);
        upgrade(&world, after);
        assert_eq!(world.sql(RETIRED), "2");
        assert!(differences(&world, after).is_empty());
        older.sql("SELECT ge.cancel(NULL); COMMIT");

        upgrade(&world, after);
        assert_eq!(world.sql(RETIRED), "0");
        assert_has(&world.refusal("SELECT extra FROM ge.event"), &["42703"]);
    }
}

#[test]
fn a_running_engine_drops_what_is_retired() {
    let world = World::new();
    let _engine = world.trigger("", "").start();
    world.sql("ALTER TABLE ge.event ADD extra int; COMMENT ON COLUMN ge.event.extra IS 'retired'");
    world.until(RETIRED, "0");
}

#[test]
fn a_retired_column_stays_for_a_view_and_a_new_install_has_none() {
    let (before, after) = before_and_after_retiring();
    let (world, fresh) = (World::new(), World::new());
    by_sql(&world, before);
    world.sql("CREATE VIEW own AS SELECT * FROM ge.event; COMMENT ON TABLE t IS 'retired'");
    by_sql(&world, after);
    by_sql(&world, after);
    assert_eq!(world.sql(RETIRED), "2");
    world.sql("SELECT extra FROM own, t");

    by_sql(&fresh, after);
    assert_eq!(fresh.sql(RETIRED), "0");
}
