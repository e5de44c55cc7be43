//! Statements of any size, and where their events show.

use crate::support::*;

/// PostgreSQL does not promise that its transition tables pair by position, so every version is tried.
#[test]
fn each_old_row_is_paired_with_its_own_new_row() {
    let world = World::new();
    world.sql("CREATE TABLE parent AS SELECT generate_series(0, 9) AS id; ALTER TABLE parent ADD PRIMARY KEY (id);
        ALTER TABLE t ADD parent int REFERENCES parent ON UPDATE CASCADE ON DELETE SET NULL, ADD twin int REFERENCES t ON UPDATE CASCADE, ADD n int DEFAULT 0;
        CREATE INDEX ON t (twin);
        INSERT INTO t SELECT g, g, g % 10, nullif(g - 1, 0) FROM generate_series(1, 3000) g;
        CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN CASE WHEN new.n <> 7 OR old.id % 3 = 0 THEN new END; END $$;
        CREATE TRIGGER veto BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION veto()");
    world.trigger("", "").once();
    world.sql("CREATE TABLE audit (old text, new text);
        CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit SELECT to_json(old), to_json(new) WHERE old *<> new; RETURN NULL; END $$;
        CREATE TRIGGER audit AFTER UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit(); SET work_mem = '64kB'");
    let mut statements = vec![
        "UPDATE t SET n = 1 WHERE id < 3",
        "UPDATE t SET id = -id",
        "UPDATE t SET n = id % 2",
        "UPDATE t SET n = 7",
        "INSERT INTO t (id, v) SELECT -g, 'new' FROM generate_series(2500, 3500) g ON CONFLICT (id) DO UPDATE SET n = 2",
        "UPDATE parent SET id = id + 10; DELETE FROM parent WHERE id < 13",
        "WITH first AS (UPDATE t SET n = 3 WHERE id % 2 = 0) UPDATE t SET n = 4 WHERE id % 2 <> 0",
    ];
    if world.sql("SELECT current_setting('server_version_num')::int >= 150000") == "t" {
        statements.push("MERGE INTO t USING generate_series(-4000, -2000) g ON id = g WHEN MATCHED AND g < -3400 THEN DELETE
            WHEN MATCHED THEN UPDATE SET n = 5 WHEN NOT MATCHED THEN INSERT VALUES (g, 'merged')");
    }
    let captured = "SELECT old::text, new::text FROM ge.change WHERE op = 'update'";
    for statement in statements {
        world.sql(&format!("TRUNCATE audit, ge.event; {statement}"));
        let differences = format!("SELECT count(*), (SELECT count(*) > 0 FROM audit)
            FROM (({captured} EXCEPT ALL TABLE audit) UNION ALL (TABLE audit EXCEPT ALL {captured})) d");
        assert_eq!(world.sql(&differences), "0|t", "{statement}");
    }
}

#[test]
fn a_statement_of_any_size_raises_one_event_for_each_row() {
    let world = World::new();
    world.trigger("", "").once();
    for rows in [0, 1, 2, 15, 16, 17, 40] {
        world.insert(rows);
        world.sql("UPDATE t SET v = v; UPDATE t SET v = 'b'; DELETE FROM t");
        let counts =
            "SELECT count(*), count(DISTINCT (op, coalesce(new, old) ->> 'id')) FROM ge.change";
        assert_eq!(world.sql(counts), format!("{0}|{0}", rows * 3));
        assert_eq!(world.once().bodies().len(), rows * 3);
        world.sql("TRUNCATE ge.event");
    }
}

#[test]
fn with_no_engine_a_change_shows_in_event_and_can_be_locked_updated_and_deleted() {
    let world = World::new();
    world.trigger("", "").once();
    world.sql("INSERT INTO t (v) VALUES ('later'), ('gone'), ('dead'), ('sent'), ('locked')");
    assert_eq!(world.json("status")["destinations"][0]["pending"]["count"], 5);
    assert_eq!(world.json("list --status pending").as_array().unwrap().len(), 5);
    let holder = world.session();
    holder.sql("BEGIN; SELECT FROM ge.event WHERE content ~ 'locked' FOR UPDATE");
    world.sql(
        "UPDATE ge.event SET deliver_at = now() + interval '1 day' WHERE content ~ 'later';
        UPDATE ge.event SET status = 'dead' WHERE content ~ 'dead';
        DELETE FROM ge.event WHERE content ~ 'gone'",
    );
    assert_eq!(world.once().receiver.take()[0].json()["new"]["v"], "sent");
    holder.sql("COMMIT");
    assert_eq!(world.once().receiver.take()[0].json()["new"]["v"], "locked");
    assert_eq!(
        world.sql("SELECT string_agg(status, ' ' ORDER BY id) FROM ge.event"),
        "pending dead delivered delivered"
    );
}

#[test]
fn one_pass_delivers_more_small_writes_than_one_survey_finds() {
    let world = World::new();
    world.trigger("", "concurrency: 16, batch: 500").once();
    world.sql("DO $$ BEGIN FOR n IN 1..5100 LOOP INSERT INTO t DEFAULT VALUES; END LOOP; END $$");
    assert_eq!(world.once().receiver.count(), 5100);
}

#[test]
fn an_applications_test_reads_its_changes_inside_its_transaction() {
    let world = super::to_tenant("ADD j json", "include: [v]");
    let file = std::fs::read_to_string(world.directory.path().join("graphpg.yaml")).unwrap();
    world.write(
        "graphpg.yaml",
        file.replace("triggers: {", "triggers: { all: { table: t, url: 'http://127.0.0.1:1/' },"),
    );
    let role = world.once().role("tests");
    world.sql(&format!("GRANT ALL ON t TO {role}; SELECT ge.grant_access('{role}', 'read')"));
    let tests = world.session_of(&role);
    let awkward = r#"["\u0000", "\\u", "\/u", "\\/"]"#;
    tests.sql(&format!(
        "BEGIN; INSERT INTO t (id, v, j) VALUES (1, 'a', '{awkward}'); UPDATE t SET v = 'b'"
    ));
    assert_eq!(tests.sql("SELECT op, old ->> 'v', new ->> 'v' FROM ge.change WHERE trigger_name = 't' ORDER BY id"), "insert||a\nupdate|a|b");
    assert_has(
        &tests.sql("SELECT new FROM ge.change WHERE trigger_name = 'all' AND op = 'insert'"),
        &[awkward],
    );
    let known = "SELECT count(*) FROM ge.change WHERE id IN (SELECT id::text FROM ge.event UNION SELECT id FROM ge.message)";
    assert_eq!(tests.sql(known), "4");
    assert_eq!(tests.sql("ROLLBACK; SELECT count(*) FROM ge.change"), "0");
}

#[test]
fn replay_in_sql_wakes_the_engine_and_needs_manage() {
    let world = World::new();
    let _engine = world.trigger("", "poll: 1h").start();
    world.insert(2);
    assert_eq!(world.bodies().len(), 2);
    let replay = "SELECT ge.replay(ARRAY(SELECT id FROM ge.event LIMIT 1) || gen_random_uuid())";
    let role = world.role("operator");
    world.sql(&format!("SELECT ge.grant_access('{role}', 'read')"));
    assert_has(&world.session_of(&role).refusal(replay), &["42501"]);
    world.sql(&format!("SELECT ge.grant_access('{role}', 'manage')"));
    assert_eq!(world.session_of(&role).sql(replay), "1");
    assert_eq!(world.bodies().len(), 1);
    assert_has(&world.refusal("SELECT ge.replay(NULL)"), &["22004 ids"]);
}
