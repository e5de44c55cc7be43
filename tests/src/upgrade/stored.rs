//! What an earlier release has stored opens, whole, in this one.

use std::process::Command;

use graphpg_events_outbox::schema::SCHEMA;

use super::fixture::{Fixture, GRANTS, TABLES, assert_same_lines, server_with_roles};
use super::making::STORED_REQUEST;
use crate::support::*;

fn today() -> Command {
    built("graphpg-events")
}

/// The definitions of everything in the database, with no rights and no data. Compression is left
/// out, because it depends on how the server that first installed the schema was built.
fn definitions(world: &World) -> String {
    let dump = world.dump(&["--schema-only", "--no-acl", "--no-toast-compression"]);
    // A trigger's function has its table's history in its comment.
    let is_history =
        |line: &str| line.starts_with("COMMENT ON FUNCTION") && line.contains("\"columns\"");
    let lines = dump.lines().filter(|line| !line.starts_with('\\') && !is_history(line));
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn upgrades_to_a_fresh_install_and_sends_the_same_bytes(release: &'static str) {
    let server = server_with_roles();
    let fresh = Fixture::empty(&server, release, Receiver::ok());
    fresh.sql(&TABLES.replace("card_token", "token"));
    fresh.home.once();
    fresh.sql(GRANTS);
    // A role that has lost a part of a level does not get what an upgrade adds to it.
    fresh.sql("REVOKE ALL ON FUNCTION ge.cancel_message FROM sender");

    for install in ["auto", "manual"] {
        let mut fixture = Fixture::restored(&server, release);
        if install == "manual" {
            fixture.run_as("manager", install);
            fixture.home.run("check").fails(1, &["schema graphpg_events is outdated"]);
            fixture.apply_ddl();
            // This drops what the upgrade has retired.
            fixture.apply_ddl();
        }
        fixture.home.run("adopt --keep").ok();
        fixture.assert_sends_the_same(today);
        for (upgraded, installed) in fixture.databases().zip(fresh.databases()) {
            assert_same_lines(&upgraded.rights(), &installed.rights());
            assert_same_lines(&definitions(upgraded), &definitions(installed));
        }
    }
}

#[test]
fn what_0_1_0_stored_upgrades_to_a_fresh_install_and_sends_the_same_bytes() {
    upgrades_to_a_fresh_install_and_sends_the_same_bytes("0.1.0");
}

#[test]
fn what_0_2_0_stored_upgrades_to_a_fresh_install_and_sends_the_same_bytes() {
    upgrades_to_a_fresh_install_and_sends_the_same_bytes("0.2.0");
}

#[test]
fn every_row_that_0_2_0_stored_is_kept_and_its_tokens_and_answers_still_work() {
    let server = server_with_roles();
    let fixture = Fixture::restored(&server, "0.2.0");
    let readings = fixture.home.sql(
        "SELECT format('SELECT ROW(%s)::text FROM graphpg_events.%I ORDER BY 1', string_agg(quote_ident(attname), ', '), relname)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        WHERE relnamespace = 'graphpg_events'::regnamespace AND relkind = 'r'
        GROUP BY relname",
    );
    let before = Vec::from_iter(readings.lines().map(|sql| (sql, fixture.sql(sql))));
    let empty = before.iter().filter(|(_, rows)| rows.concat().is_empty());
    assert_eq!(Vec::from_iter(empty.map(|(sql, _)| *sql)), [""; 0], "the fixture lacks a kind");

    fixture.apply_ddl();
    // The rows of `intake` are among those of `event`.
    let describes_the_install = |sql: &str| {
        ["version", "capture", "applied", "fault", "intake"]
            .iter()
            .any(|name| sql.contains(&format!(".{name} ")))
    };
    for (sql, rows) in before.into_iter().filter(|(sql, _)| !describes_the_install(sql)) {
        assert_eq!(fixture.sql(&fixture.with_current_names(sql)), rows, "{sql}");
    }

    fixture.home.sql(
        "UPDATE ge.api_reply SET created_at = now(); UPDATE ge.portal_access SET expires_at = now() + interval '1 hour'",
    );
    let (_engine, api) = fixture.home.start_with_api_token();
    let access = api.with_key("access").expect(200, STORED_REQUEST.0, STORED_REQUEST.1);
    assert_eq!(fixture.home.sql("SELECT count(*) FROM ge.portal_access"), "1");
    let tenant = api.with_token(access["token"].as_str().unwrap());
    assert_eq!(tenant.get("/app/acme/endpoint/named/secret")["key"], SECRET);
    assert_eq!(api.get("/app/acme")["metadata"], json!({"plan": "pro"}));
    assert_eq!(api.get("/app/acme/msg/expunged")["payload"], json!({"expired": true}));
}

#[test]
fn a_password_that_0_2_0_stored_leaves_the_url_and_is_still_sent() {
    let server = server_with_roles();
    let fixture = Fixture::restored(&server, "0.2.0");
    let home = &fixture.home;
    let url = home.receiver.url.replace("//", "//shop:hunter2@");
    home.sql(&format!("SELECT ge.create_endpoint('new', '{url}/a@b'); ANALYZE ge.endpoint; SELECT ge.send('new', 'e', '1')"));
    fixture.apply_ddl();
    let readable = "SELECT url FROM ge.endpoint UNION ALL SELECT s::text FROM pg_stats s WHERE tablename = 'endpoint' AND attname = 'url'";
    assert!(!home.sql(readable).contains("hunter2"));

    home.run("adopt --keep").ok();
    let _engine = home.start();
    let request = found("the request", || {
        home.receiver.requests().into_iter().find(|request| request.path == "/a@b")
    });
    assert_eq!(request.header("authorization"), "Basic c2hvcDpodW50ZXIy");
}

/// An instance reads these tables in one statement, which locks them one after another.
#[test]
fn an_upgrade_deadlocks_with_no_instance_of_an_earlier_release() {
    let server = server_with_roles();
    for (release, first, second) in [
        ("0.1.0", "version", "capture"),
        ("0.1.0", "instance", "capture"),
        ("0.2.0", "version", "endpoint"),
        ("0.2.0", "intake", "event"),
    ] {
        let world = Fixture::restored(&server, release).home;
        let (script, instance) = (world.run("sql").ok(), world.session());
        instance.sql(&format!("BEGIN; SELECT FROM ge.{first}"));
        std::thread::scope(|scope| {
            scope.spawn(|| world.psql(&world.url, &script));
            world.until_blocked(1);
            instance.sql(&format!("SELECT FROM ge.{second}; COMMIT"));
        });
    }
}

#[test]
fn a_dump_of_an_earlier_release_is_known_for_a_copy() {
    let server = server_with_roles();
    for release in ["0.1.0", "0.2.0"] {
        let fixture = Fixture::restored(&server, release);
        assert_has(&fixture.home.run("run --once").stderr, &["is a copy"]);
        let requests = fixture.home.receiver.take();
        assert!(
            !requests.is_empty()
                && requests.iter().all(|request| !request.id().starts_with("msg_"))
        );
    }
}

/// A call of each documented function, and a write that each kind of handler captures.
fn calls_in(world: &World, release: &str) -> Vec<String> {
    let endpoint = |tenant: &str| {
        world.sql(&format!("SELECT id FROM ge.create_endpoint('{tenant}', 'https://example.com/')"))
    };
    let [updated, rotated, deleted, recovered, tested, resent, _] =
        ["updated", "rotated", "deleted", "recovered", "tested", "resent", "erased"].map(endpoint);
    world.sql("SELECT ge.send(tenant, 'e', '1') FROM unnest('{updated,deleted,recovered,erased}'::text[]) tenant");
    let message = world.sql("SELECT message_id FROM ge.send('resent', 'e', '1')");
    let [cancelled, replayed] =
        [(); 2].map(|()| world.sql("SELECT ge.schedule('reminder', now())"));
    world.sql(&format!(
        "UPDATE ge.event SET status = 'dead' WHERE endpoint_id = '{recovered}'; SELECT ge.pause('leap_day');
        INSERT INTO orders (id, org, total) VALUES (71, 'acme', 2), (72, 'acme', 2)"
    ));
    let mut calls = vec![
        "INSERT INTO orders (id, org, total) VALUES (7, 'acme', 1)".into(),
        "INSERT INTO orders (id, org, total) SELECT g, 'acme', 1 FROM generate_series(100, 139) g"
            .into(),
        "UPDATE orders SET total = 3 WHERE id = 71".into(),
        "DELETE FROM orders WHERE id = 72".into(),
        "SELECT * FROM ge.send('acme', 'invoice.paid', '1', 'new key')".into(),
        "SELECT ge.schedule('reminder', now())".into(),
        format!("SELECT ge.cancel('{cancelled}')"),
        format!("SELECT ge.delete_endpoint('deleted', '{deleted}')"),
        format!("SELECT ge.recover_endpoint('recovered', '{recovered}', '-infinity')"),
        "SELECT ge.pause('reminder')".into(),
        "SELECT ge.resume('leap_day')".into(),
    ];
    if release != "0.1.0" {
        calls.extend([
            // In 0.1.0 these three return a row of `endpoint`, which gains a column under them.
            "SELECT * FROM ge.create_endpoint('acme', 'https://example.com/')".into(),
            format!(
                "SELECT * FROM ge.update_endpoint('updated', '{updated}', '{{\"enabled\": false}}')"
            ),
            format!("SELECT * FROM ge.rotate_endpoint_secret('rotated', '{rotated}')"),
            "SELECT ge.send('acme', 'invoice.paid', '1', channels => '{a}')".into(),
            "SELECT ge.send('acme', 'invoice.paid', '1', 'another key', '{a}')".into(),
            format!("SELECT ge.send_test('tested', '{tested}', 'e')"),
            format!("SELECT ge.resend('resent', '{resent}', '{message}')"),
            "SELECT ge.define_event_type('e', 'An example')".into(),
            "SELECT ge.portal_token('acme')".into(),
            "SELECT ge.revoke_portal_tokens('tested')".into(),
            "SELECT ge.erase_tenant('erased')".into(),
            format!("SELECT ge.replay('{{{replayed}}}')"),
        ]);
    }
    calls
}

/// Such a call goes on with its old code, on the new tables.
#[test]
fn calls_that_wait_for_an_upgrade_succeed() {
    let server = server_with_roles();
    for release in ["0.1.0", "0.2.0"] {
        let world = Fixture::restored(&server, release).home;
        let calls = calls_in(&world, release);
        let sessions = Vec::from_iter(calls.iter().map(|_| world.session()));
        // Half of the sessions have the old code's plans already.
        for (session, call) in sessions.iter().zip(&calls).step_by(2) {
            session.sql(&format!("BEGIN; {call}; ROLLBACK"));
        }
        // Each call waits at its first table, and none at the application's, so it has the most old code ahead of it.
        let tables = world.sql("SELECT string_agg(oid::regclass::text, ', ') FROM pg_class WHERE relnamespace = 'graphpg_events'::regnamespace AND relkind = 'r'");
        let upgrade = world.session();
        upgrade.sql(&format!("BEGIN; LOCK {tables}"));
        let failures = std::thread::scope(|scope| {
            let calls = Vec::from_iter(sessions.iter().zip(&calls).map(|(session, call)| {
                scope.spawn(move || {
                    let error = session.try_sql(call).err()?;
                    Some(format!("{call}: {}", error.as_db_error().unwrap()))
                })
            }));
            world.until_blocked(calls.len());
            let upgraded =
                block_on(upgrade.0.client.batch_execute(&SCHEMA.script("graphpg_events")));
            upgrade.sql("COMMIT");
            upgraded.unwrap();
            Vec::from_iter(calls.into_iter().filter_map(|call| call.join().unwrap()))
        });
        assert_eq!(failures, [""; 0], "{release}");
        let captured = r#"SELECT count(*) FROM ge.change WHERE trigger_name = 'plain' AND new::text ~ '"id":1\d\d,'"#;
        assert_eq!(world.sql(captured), "40");
    }
}

/// This release would not see its leases, and would send the same events at the same time.
#[test]
fn a_claim_that_waits_for_an_upgrade_takes_nothing() {
    let server = server_with_roles();
    let world = Fixture::restored(&server, "0.2.0").home;
    world.sql("UPDATE ge.event SET ready = true, deliver_at = now() WHERE status = 'pending'");
    let claim = r#"SELECT count(id) FROM ge.claim_events(1, 30,
        '[{"destination": "plain", "is_endpoint": false, "events": 10, "bytes": 100000}]', 100000, '{}', 100000, now())"#;
    let (instance, upgrade) = (world.session(), world.session());
    instance.sql("BEGIN");
    assert_ne!(instance.sql(claim), "0");
    instance.sql("ROLLBACK");

    upgrade.sql("BEGIN");
    block_on(upgrade.0.client.batch_execute(&world.run("sql").ok())).unwrap();
    std::thread::scope(|scope| {
        let refusal = scope.spawn(|| instance.refusal(claim));
        world.until_blocked(1);
        upgrade.sql("COMMIT");
        assert_has(&refusal.join().unwrap(), &["pick_events", "does not exist"]);
    });
}

/// An instance upgrades the schema first, and replaces the triggers afterwards.
#[test]
fn the_triggers_of_earlier_releases_capture_the_same_until_they_are_replaced() {
    let server = server_with_roles();
    // The rename and the cast send the handlers their slow ways.
    let writes = "
        INSERT INTO orders (id, org, total, scan) SELECT g, 'acme', 2, 'scan' FROM generate_series(100, 119) g;
        UPDATE orders SET total = 3 WHERE id = 100; UPDATE orders SET total = 4 WHERE id > 117; DELETE FROM orders WHERE id = 101;
        ALTER TABLE orders RENAME total TO sum; ALTER TABLE orders RENAME scan TO image;
        INSERT INTO orders (id, org, sum, image) VALUES (120, 'acme', 8, 'scan');
        CREATE FUNCTION as_json(status) RETURNS json LANGUAGE sql RETURN '1'::json; CREATE CAST (status AS json) WITH FUNCTION as_json;
        INSERT INTO orders (id, org, status) VALUES (121, 'acme', 'new'); UPDATE orders SET sum = 5 WHERE id = 121; DELETE FROM orders WHERE id = 120";
    let captured =
        "SELECT trigger_name, order_key, content::jsonb FROM ge.event WHERE source IS NOT NULL
        UNION ALL SELECT tenant_id, order_key, content::jsonb FROM ge.message ORDER BY 1, 2, 3";
    for release in ["0.1.0", "0.2.0"] {
        let [before, after] = [false, true].map(|is_upgraded| {
            let world = Fixture::restored(&server, release).home;
            world.sql("DELETE FROM ge.event; DELETE FROM ge.message");
            // An engine would have noted that the restore has given the table a new oid.
            world.sql("UPDATE ge.layout SET columns = columns || jsonb_build_object('identity', concat(relation::oid, '/', oid))
                FROM pg_database WHERE datname = current_database()");
            if is_upgraded {
                world.psql(&world.url, &SCHEMA.script("graphpg_events"));
                world.sql("SELECT ge.drop_retired()");
                let names_retired = r"SELECT proname FROM pg_proc WHERE prorettype = 'trigger'::regtype AND prosrc ~ '\m(intake|ready|read_row)\M'";
                assert_eq!(world.sql(names_retired), "");
            }
            world.sql(writes);
            world.sql(captured)
        });
        assert_same_lines(&after, &before);
    }
}

#[test]
fn a_renamed_table_works_under_its_old_name_until_that_is_dropped() {
    let server = server_with_roles();
    let world = Fixture::restored(&server, "0.2.0").home;
    world.sql("DELETE FROM ge.rest; DELETE FROM ge.death");
    world.psql(&world.url, &SCHEMA.script("graphpg_events"));
    world.session_of("manager").sql(
        "INSERT INTO ge.rest (destination, until) VALUES ('t', now());
        INSERT INTO ge.death (trigger_name, count) VALUES ('t', 1)",
    );
    assert_eq!(world.session_of("reader").sql("SELECT destination FROM ge.rest"), "t");
    world.sql("SELECT ge.drop_retired()");
    assert_eq!(world.sql("SELECT destination, count FROM ge.throttle, ge.dead_count"), "t|1");
    let old_names = "SELECT count(*) FROM pg_class WHERE relname IN ('rest', 'death')";
    assert_eq!(world.sql(old_names), "0");
}

#[test]
fn a_new_event_with_an_unknown_status_is_kept_as_dead() {
    let server = server_with_roles();
    let world = Fixture::restored(&server, "0.2.0").home;
    let id = world.sql("UPDATE ge.intake SET status = 'held' WHERE id = (SELECT id FROM ge.intake LIMIT 1) RETURNING id");
    world.psql(&world.url, &world.run("sql").ok());
    assert_eq!(
        world.sql(&format!("SELECT status, last_error FROM ge.event WHERE id = '{id}'")),
        "dead|it had the unknown status 'held'"
    );
}

#[test]
fn an_upgrade_whose_snapshot_could_miss_new_events_is_refused() {
    let server = server_with_roles();
    let world = Fixture::restored(&server, "0.2.0").home;
    let script =
        format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {}", SCHEMA.script("graphpg_events"));
    assert_has(&world.refusal(&script), &["needs READ COMMITTED"]);
    World::new().sql(&format!("{script} COMMIT"));
}

#[test]
fn what_depends_on_a_function_that_gained_parameters_works_on() {
    let server = server_with_roles();
    for release in ["0.1.0", "0.2.0"] {
        let world = Fixture::restored(&server, release).home;
        world.sql(
            "CREATE VIEW sending AS SELECT payload FROM ge.send('acme', 'e', '7');
            CREATE FUNCTION recovering(id text) RETURNS int RETURN ge.recover_endpoint('acme', id, now());
            CREATE ROLE by_hand LOGIN; GRANT SELECT ON sending TO PUBLIC; GRANT USAGE ON SCHEMA graphpg_events TO by_hand;
            GRANT EXECUTE ON FUNCTION ge.send(text, text, jsonb, text) TO by_hand",
        );
        let script = world.run("sql").ok();
        world.psql(&world.url, &script);
        world.psql(&world.url, &script);
        let retired = "SELECT split_part(proname, '_retired_', 1) FROM pg_proc WHERE obj_description(oid, 'pg_proc') = 'retired' ORDER BY 1";
        assert_eq!(world.sql(retired), "recover_endpoint\nsend");

        world.sql("SELECT ge.grant_access('reader', 'send'), recovering(id) FROM ge.endpoint WHERE url LIKE '%invoices'");
        for role in ["sender", "by_hand", "reader"] {
            let session = world.session_of(role);
            assert_eq!(session.sql("TABLE sending"), "7");
            for more in [
                "",
                ", NULL",
                ", 'key'",
                ", 'key', '{a}'",
                ", channels => '{a}'",
                ", idempotency_key => 'key'",
            ] {
                session.sql(&format!("SELECT ge.send('acme', 'e', '1'{more})"));
            }
            session.sql("SELECT ge.send(payload => '1', event_type => 'e', tenant_id => 'acme')");
        }
        assert_has(&world.session_of("revoked").refusal("TABLE sending"), &["42501"]);
        world.sql("DROP OWNED BY by_hand; DROP ROLE by_hand");
    }
}
