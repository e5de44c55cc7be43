//! Installing, by the engine and by hand, and rolling deploys.

use crate::support::*;

const INSTALLED: &str = "SELECT string_agg(name, ' ' ORDER BY name) FROM ge.capture";
const TRIGGER_IDS: &str =
    "SELECT array_agg(oid ORDER BY oid) FROM pg_trigger WHERE tgrelid = 't'::regclass";
const HAS_SCHEMA: &str = "SELECT count(*) FROM pg_namespace WHERE nspname = 'graphpg_events'";

/// Waits until every running instance has had a whole round of looking after the triggers.
fn watch_round(world: &World) {
    for _ in 0..2 {
        let now = world.sql("SELECT clock_timestamp()");
        world.until(&format!("SELECT bool_and(seen_at > '{now}') FROM ge.instance"), "t");
    }
}

#[test]
fn every_problem_with_the_tables_is_reported_together_and_nothing_is_installed() {
    let world = World::new();
    world.sql("CREATE VIEW seen AS TABLE t; CREATE TABLE twins (a_b int, \"aB\" int)");
    world.configure(
        "webhooks: {}, triggers: { a: { table: nowhere, TO }, b: { table: seen, TO }, c: { table: t, TO, columns: [gone], ordered_by: [lost] },
        d: { table: twins, TO }, e: { table: t, TO, when: { insert: 'old.id > 1', update: 'new.id >' } },
        f: { table: t, include: [absent], send: { tenant_column: nobody, event_type: e } } }",
    );
    let expected = [
        "a: table nowhere does not exist",
        "b: public.seen is a view",
        "column gone",
        "column lost",
        "both be sent as `aB`",
        "e: `when` for insert does not compile: missing FROM-clause entry for table \"old\"",
        "`when` for update does not compile: syntax error",
        "column absent",
        "column nobody",
    ];
    world.run("").fails(1, &expected);
    world.run("check").fails(1, &expected);
    assert_eq!(world.sql(HAS_SCHEMA), "0");
}

#[test]
fn a_role_needs_only_create_and_trigger() {
    let mut world = World::new();
    let role = world.role("engine");
    world.url = world.url_of(&role);
    world.trigger("", "").run("").fails(1, &["GRANT TRIGGER ON public.t"]);
    world.sql(&format!("GRANT TRIGGER ON t TO {role}"));
    world.run("").fails(1, &["permission denied", "CREATE on the database"]);
    world.sql(&format!("GRANT CREATE ON DATABASE {} TO {role}", world.name));
    world.trigger("when: { insert: 'new.id > 0' }, exclude: [v]", "").once().insert(1);
    assert_eq!(world.once().changes(), ["insert null {id:1}"]);
    world.configure("webhooks: {}").start();
    assert_eq!(world.sql(TRIGGER_IDS), "");
}

#[test]
fn another_programs_schema_is_left_alone() {
    let world = World::new();
    world.sql("CREATE SCHEMA app; CREATE TABLE app.version (n int)");
    world.configure("schema: app, webhooks: {}").run("").fails(1, &["holds other objects"]);
    assert_has(&world.run("uninstall --force").ok(), &["not installed"]);
}

#[test]
fn a_start_takes_no_lock_when_nothing_differs_and_lets_writers_pass_when_something_does() {
    let world = World::new();
    world.trigger("when: { insert: 'new.id > 0' }", "").once();
    let holder = world.session();
    holder.sql("BEGIN; LOCK t IN ACCESS EXCLUSIVE MODE");
    world.start().stop();
    holder.sql("COMMIT; BEGIN; INSERT INTO t DEFAULT VALUES");

    let engine = Engine::spawn(&mut world.trigger("operations: [insert]", "").command(""));
    engine.process.says("has to wait");
    world.until_blocked(1);
    world.insert(1);
    assert_eq!(engine.get("/ready").0, 503);
    holder.sql("COMMIT");
    let _engine = engine.ready();
    assert_eq!(world.bodies().len(), 2);
}

#[test]
fn no_statement_waits_for_the_jit_compiler_while_a_table_is_locked() {
    let server = own_server(
        "session_preload_libraries = auto_explain\nauto_explain.log_min_duration = 0
        auto_explain.log_nested_statements = on\nauto_explain.log_settings = on",
    );
    let world = World::on(&server, "", Receiver::ok());
    world.configure(
        "webhooks: {}, triggers: { a: { table: t, TO, ordered_by: [id] },
        b: { table: t, include: [id], send: { tenant_column: v, event_type: e } } }",
    );
    world.once();

    // The costs tell what would be compiled, even on a server that was built without the compiler.
    let threshold: f64 = world.sql("SHOW jit_above_cost").parse().unwrap();
    let log = std::fs::read_to_string(server.directory().join("log")).unwrap();
    assert_has(&log, &["install_trigger"]);
    for plan in log.split("Query Text:").skip(1).filter(|plan| !plan.contains("jit = 'off'")) {
        let costs = plan.split_once("(cost=").unwrap().1;
        let total: f64 =
            costs.split(' ').next().unwrap().split_once("..").unwrap().1.parse().unwrap();
        assert!(total < threshold, "{plan}");
    }
}

#[test]
fn an_autovacuum_gives_way_to_the_install() {
    let server = own_server("autovacuum_naptime = 1");
    let world = World::on(&server, "", Receiver::ok());
    world.sql("ALTER TABLE t SET (fillfactor = 10, autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)");
    world.insert(100_000);
    world.sql("DELETE FROM t");
    world.until("SELECT count(*) FROM pg_stat_progress_vacuum WHERE relid = 't'::regclass", "1");
    let _engine = world.trigger("", "").start();
    world.insert(1);
    assert_eq!(world.changes(), ["insert null {id:100001,v:1}"]);
}

#[test]
fn a_rolling_deploy_changes_triggers_once_the_old_instances_are_gone() {
    let world = World::new();
    let old =
        world.configure("triggers: { gone: { table: t, TO }, kept: { table: t, TO } }").start();
    let before = world.sql("SELECT fingerprint FROM ge.capture WHERE name = 'kept'");
    let _new = world
        .configure(
            "triggers: { added: { table: t, TO }, kept: { table: t, TO, operations: [delete] } }",
        )
        .start();
    watch_round(&world);
    assert_eq!(
        (world.sql(INSTALLED), world.sql("SELECT fingerprint FROM ge.capture WHERE name = 'kept'")),
        ("added gone kept".into(), before)
    );
    old.stop();
    world.until(INSTALLED, "added kept");
    world.insert(1);
    assert_eq!(world.bodies().len(), 1);
}

#[test]
fn an_old_instance_never_undoes_a_newer_one() {
    let world = World::new();
    let old_file = "triggers: { a: { table: t, TO } }";
    let old = world.configure(old_file).start();
    let new = world.configure("triggers: { a: { table: t, TO }, b: { table: t, TO } }").start();
    let triggers = world.sql(TRIGGER_IDS);
    world.configure(old_file).start().stop();
    new.stop();
    watch_round(&world);
    assert_eq!(world.sql(TRIGGER_IDS), triggers);

    world.insert(1);
    eventually("the unknown name to be counted", || {
        old.metric("deliveries_total", r#"trigger="b",graphpg_event_outcome="unknown""#) > 0.0
    });
    assert_eq!(
        world.sql("SELECT status, attempts, (SELECT min(token) FROM ge.lease WHERE queue = 'b') FROM ge.event WHERE trigger_name = 'b'"),
        "pending|0|"
    );
    assert_has(&world.run("status").ok(), &["unknown to every running instance"]);
    assert_eq!(world.once().sql(INSTALLED), "a b", "a single pass drops nothing");
    world.start();
    assert_eq!(world.sql(INSTALLED), "a");
}

#[test]
fn a_dropped_trigger_is_put_back_and_a_disabled_one_is_reported() {
    let world = World::new();
    let engine = world.trigger("", "").start();
    world.sql("DROP TABLE t");
    engine.process.says("trigger t was dropped");
    eventually("the gauge", || engine.metric("triggers_missing", "") == 1.0);
    assert_has(&world.run("status").ok(), &["trigger dropped"]);

    world.sql("CREATE TABLE t (id serial, v text)");
    eventually("the trigger to be back", || engine.metric("triggers_missing", "") == 0.0);
    world.insert(1);
    assert_eq!(world.changes(), ["insert null {id:1,v:1}"]);

    world.sql("ALTER TABLE t DISABLE TRIGGER USER");
    engine.process.says("trigger t is disabled");
    assert_has(&world.run("status").ok(), &["trigger disabled"]);
    world.run("check").fails(1, &["disabled"]);
}

#[test]
fn printed_ddl_lets_a_role_with_only_manage_run_under_manual() {
    let mut world = World::new();
    let file = |keys: &str| {
        format!(
            "install: manual, webhooks: {{}}, schedules: {{ s: {{ TO, cron: '@yearly' }} }}, triggers: {{ t: {{ table: t, url: '${{HOOK}}', {keys} }} }}"
        )
    };
    world.write(".env", format!("HOOK={}", world.receiver.url));
    world.configure(&file("when: { insert: 'new.id > 0' }, ordered_by: [id]"));
    world.run("").fails(
        1,
        &["schema graphpg_events is missing", "trigger t is missing", "graphpg-events sql"],
    );
    world.run("check").fails(1, &["trigger t is missing"]);
    assert_has(
        &Engine::spawn(&mut world.command("--mode dev")).ready().stop(),
        &["WARN", "trigger t is missing"],
    );
    assert_eq!(world.sql(HAS_SCHEMA), "0");

    world.write(".env", "");
    let ddl = Finished::run(world.command("sql").env_remove("DATABASE_URL")).ok();
    assert_eq!(ddl, world.run("events sql").ok());
    world.psql(&world.url, &ddl);
    let triggers = world.sql(TRIGGER_IDS);
    world.psql(&world.url, &format!("{ddl}\nSELECT FROM t;"));
    assert_eq!(world.sql(TRIGGER_IDS), triggers);

    let role = world.role("engine");
    world.sql(&format!("SELECT ge.grant_access('{role}', 'manage')"));
    world.url = world.url_of(&role);
    world.write(".env", format!("HOOK={}", world.receiver.url));
    assert_has(&world.run("check").ok(), &["schedule s fires next at"]);
    let engine = world.start();
    world.insert(1);
    assert_eq!(world.bodies().len(), 1);
    assert!(!engine.stop().contains("WARN"));
    world.configure(&file("")).run("").fails(1, &["trigger t is outdated"]);
}

#[test]
fn with_nothing_to_do_it_says_so_and_serves_its_probes() {
    for (file, reason) in [
        ("enabled: false, triggers: { t: { table: nowhere, TO } }", "enabled: false"),
        ("", "no triggers"),
    ] {
        let world = World::new();
        let engine =
            Engine::spawn(world.configure(file).command("").env_remove("DATABASE_URL")).ready();
        assert_eq!(engine.get("/live").0, 200);
        assert_has(&engine.stop(), &[reason]);
    }
}
