//! An install that the application does not notice.

use graphpg_events_pg::throwaway::Postgres;

use crate::support::*;

/// Makes the tables `t1` and so on, and a file with a trigger for each.
fn many_tables(world: &World, count: usize) {
    world.sql(&(1..=count).map(|n| format!("CREATE TABLE t{n} (n int);")).collect::<String>());
    let triggers = Vec::from_iter((1..=count).map(|n| format!("t{n}: {{ table: t{n}, TO }}")));
    world.configure(&format!("triggers: {{ {} }}", triggers.join(", ")));
}

/// Starts an engine on this many tables, while a session repeats each of these statements. A statement
/// that fails panics.
fn start_during(world: &World, tables: usize, statements: &[String]) -> Engine {
    let done = Gate::default();
    std::thread::scope(|scope| {
        for statement in statements {
            let (session, done) = (world.session(), &done);
            scope.spawn(move || {
                while !done.is_open() {
                    session.sql(statement);
                }
            });
        }
        let _stop = done.open_on_drop();
        let engine = Engine::spawn(&mut world.command(""));
        // On a busy machine all the installs together take longer than one wait may last.
        for installed in 1..=tables {
            eventually("one more install", || {
                engine.process.log().matches("installing trigger").count() >= installed
            });
        }
        engine.ready()
    })
}

#[test]
fn a_first_start_on_many_tables_deadlocks_with_no_writer() {
    let world = World::new();
    many_tables(&world, 200);
    let backwards = "INSERT INTO t200 VALUES (1); SELECT pg_sleep(0.02); INSERT INTO t1 VALUES (1)";
    let _engine = start_during(&world, 200, &[backwards.into(), backwards.into()]);
    assert_eq!(world.sql("SELECT count(*) FROM ge.capture_health() WHERE problem IS NULL"), "200");
}

#[test]
fn tables_that_are_never_idle_get_their_triggers() {
    let world = World::new();
    many_tables(&world, 10);
    let busy = |n, seconds| format!("INSERT INTO t{n} VALUES (1); SELECT pg_sleep({seconds})");
    let statements = Vec::from_iter((1..=10).flat_map(|n| [busy(n, 0.5), busy(n, 0.47)]));
    let _engine = start_during(&world, 10, &statements);
    assert_eq!(world.sql("SELECT count(*) FROM ge.capture"), "10");
}

#[test]
fn a_locked_table_holds_up_only_its_own_trigger_and_readiness() {
    let world = World::new();
    many_tables(&world, 3);
    let holder = world.session();
    holder.sql("BEGIN; INSERT INTO t1 VALUES (0)");
    let engine = Engine::spawn(&mut world.command(""));
    engine.process.says("installing trigger t3");
    world.sql("INSERT INTO t3 VALUES (3)");
    assert_eq!(world.changes(), ["insert null {n:3}"]);
    assert_eq!(engine.get("/ready").0, 503);
    holder.sql("COMMIT");
    assert!(!engine.ready().stop().contains("was dropped"));
}

#[test]
fn a_trigger_that_cannot_be_put_back_stops_no_other() {
    let mut world = World::new();
    many_tables(&world, 2);
    let role = world.role("engine");
    world.sql(&format!(
        "GRANT TRIGGER ON t1, t2 TO {role}; GRANT CREATE ON DATABASE {} TO {role}",
        world.name
    ));
    world.url = world.url_of(&role);
    let engine = world.start();
    world.sql(&format!("DROP TABLE t1, t2; CREATE TABLE t1 (n int); CREATE TABLE t2 (n int); GRANT TRIGGER ON t2 TO {role}"));
    world.until("SELECT name FROM ge.capture_health() WHERE problem IS NULL", "t2");
    engine.process.says("cannot change trigger t1 yet");
}

/// The bytes that an idle session holds. They are read from the server's log, because a query in the
/// session itself would add more than a megabyte of its own.
fn memory_of(session: &Db, server: &Postgres) -> f64 {
    let pid = session.sql("SELECT pg_backend_pid()");
    Db::connect(&server.url("postgres"))
        .sql(&format!("SELECT pg_log_backend_memory_contexts({pid})"));
    found("the session's memory in the log", || {
        let log = std::fs::read_to_string(server.directory().join("log")).unwrap();
        let (_, total) = log.split_once(&format!("[{pid}] LOG:  Grand total: "))?;
        total.split_once(" bytes")?.0.parse().ok()
    })
}

#[test]
fn a_session_that_writes_to_many_partitions_stays_small() {
    // Other tests' DDL, or an ANALYZE, would empty the session's caches at a random moment.
    let server = own_server("autovacuum = off");
    let memory_with = |install: &dyn Fn(&World)| -> f64 {
        let world = World::on(&server, "", Receiver::ok());
        world.sql("DROP TABLE t; CREATE TABLE t (id int, v text) PARTITION BY LIST (id)");
        world.sql(
            &(1..=200)
                .map(|n| format!("CREATE TABLE t{n} PARTITION OF t FOR VALUES IN ({n});"))
                .collect::<String>(),
        );
        install(&world);
        let writer = world.session();
        writer.sql("INSERT INTO t SELECT g % 200 + 1, 'v' FROM generate_series(1, 2000) g");
        writer.sql("UPDATE t SET v = 'w'");
        writer.sql("DELETE FROM t");
        memory_of(&writer, &server)
    };
    let audit = memory_with(&|world| {
        world.sql("CREATE TABLE audit (op text, change json);
            CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit VALUES (TG_OP, to_json(new)); RETURN NULL; END $$;
            CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION audit()");
    });
    let ours = memory_with(&|world| _ = world.trigger("", "").once());
    assert!(ours < 3.0 * audit, "{ours} bytes, and {audit} with an audit trigger");
}

#[test]
fn under_manual_the_pending_ddl_is_short_and_the_old_file_still_starts() {
    let world = World::new();
    let file = |when: &str, more: &str| {
        let trigger = format!("t: {{ table: t, TO, when: {{ insert: 'new.id > {when}' }} }}");
        world.configure(&format!("install: manual, triggers: {{ {trigger}, {more} }}"))
    };
    let removed = "removed: { table: t, TO, operations: [delete] }";
    world.psql(&world.url, &file("1", removed).run("sql --pending").ok());
    assert_eq!(world.run("sql --pending").ok(), "");

    let pending = file("2", "").run("sql --pending").ok();
    assert!(pending.lines().count() < 10 && pending.len() < 1000, "{pending}");
    world.psql(&world.url, &pending);
    assert_eq!(world.run("sql --pending").ok(), "");

    let old = file("1", removed).start();
    world.insert(3);
    assert_eq!(world.changes(), ["insert null {id:3,v:3}"]);
    assert_has(
        &old.stop(),
        &["WARN", "trigger t was changed or removed by the DDL of another file"],
    );
    file("3", "").run("").fails(1, &["trigger t is outdated"]);
}

#[test]
fn a_changed_condition_is_installed_without_a_lock_on_the_table() {
    let world = World::new();
    world.trigger("when: { insert: 'new.id > 5' }", "").once();
    let holder = world.session();
    holder.sql("BEGIN; INSERT INTO t VALUES (1)");
    world.trigger("when: { insert: 'new.id > 1' }", "").once();
    holder.sql("COMMIT; INSERT INTO t VALUES (2)");
    assert_eq!(world.once().changes(), ["insert null {id:2,v:null}"]);
}

#[test]
fn uninstall_names_what_it_would_drop_along() {
    let world = World::new();
    world.trigger("", "").once();
    world.sql("CREATE VIEW failures AS SELECT id FROM ge.event; ALTER TABLE t ADD last_sent graphpg_events.sent");
    let refusal = world
        .run("uninstall")
        .fails(1, &["view failures", "column last_sent of table t", "--force"]);
    assert!(!refusal.contains("0_graphpg"), "{refusal}");
    world.sql("TABLE failures");
    assert_has(&world.run("uninstall --force").ok(), &["view failures", "Removed"]);
}
