//! What an earlier release has stored opens, whole, in this one.

use std::process::Command;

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
    // PostgreSQL 18 gives `intake` a NOT NULL of its own beside the inherited one, which an older dump lacks.
    let is_noise = |line: &str| line.starts_with('\\') || line == "    NOT NULL id";
    let lines = dump.lines().filter(|line| !is_noise(line) && !is_history(line));
    lines.flat_map(|line| [line, "\n"]).collect()
}

fn upgrades_to_a_fresh_install_and_sends_the_same_bytes(release: &'static str) {
    let server = server_with_roles();
    let fresh = Fixture::empty(&server, release, Receiver::ok());
    fresh.sql(&TABLES.replace("card_token", "token"));
    fresh.home.once();
    fresh.sql(GRANTS);

    for install in ["auto", "manual"] {
        let mut fixture = Fixture::restored(&server, release);
        if install == "manual" {
            fixture.run_as("manager", install);
            fixture.home.run("check").fails(1, &["schema graphpg_events is outdated"]);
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
        "SELECT format('SELECT ROW(%s)::text FROM ONLY graphpg_events.%I ORDER BY 1', string_agg(quote_ident(attname), ', '), relname)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        WHERE relnamespace = 'graphpg_events'::regnamespace AND relkind = 'r'
        GROUP BY relname",
    );
    let before = Vec::from_iter(readings.lines().map(|sql| (sql, fixture.sql(sql))));
    let empty = before.iter().filter(|(_, rows)| rows.concat().is_empty());
    assert_eq!(Vec::from_iter(empty.map(|(sql, _)| *sql)), [""; 0], "the fixture lacks a kind");

    fixture.apply_ddl();
    let describes_the_install = |sql: &str| {
        ["version", "capture", "applied", "fault"]
            .iter()
            .any(|name| sql.contains(&format!(".{name} ")))
    };
    for (sql, rows) in before.into_iter().filter(|(sql, _)| !describes_the_install(sql)) {
        assert_eq!(fixture.sql(sql), rows, "{sql}");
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

/// An instance reads these tables in one statement, which locks them one after another.
#[test]
fn an_upgrade_deadlocks_with_no_instance_of_an_earlier_release() {
    let server = server_with_roles();
    for (release, first, second) in [
        ("0.1.0", "version", "capture"),
        ("0.1.0", "instance", "capture"),
        ("0.2.0", "version", "endpoint"),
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

/// Such a call goes on with its old code, on the new tables.
#[test]
fn calls_that_wait_for_an_upgrade_succeed() {
    let server = server_with_roles();
    // The last three have had another result type since 0.1.0, for which PostgreSQL has to drop them.
    for (release, kept) in [("0.1.0", 3), ("0.2.0", 6)] {
        let world = Fixture::restored(&server, release).home;
        let id = world.sql("SELECT id FROM ge.endpoint WHERE url LIKE '%invoices'");
        let calls = [
            "SELECT * FROM ge.send('acme', 'invoice.paid', '1', 'new key')".into(),
            "INSERT INTO orders (id, org, total) VALUES (7, 'acme', 1)".into(),
            format!("SELECT ge.recover_endpoint('acme', '{id}', now())"),
            "SELECT * FROM ge.create_endpoint('acme', 'https://example.com/')".into(),
            format!("SELECT * FROM ge.update_endpoint('acme', '{id}', '{{}}')"),
            format!("SELECT * FROM ge.rotate_endpoint_secret('acme', '{id}')"),
        ];
        let calls = &calls[..kept];
        let sessions = Vec::from_iter(calls.iter().map(|_| world.session()));
        let upgrade = world.session();
        block_on(upgrade.0.client.batch_execute(&format!("BEGIN; {}", world.run("sql").ok())))
            .unwrap();
        let failures = std::thread::scope(|scope| {
            let calls = Vec::from_iter(sessions.iter().zip(calls).map(|(session, call)| {
                scope.spawn(move || {
                    session
                        .try_sql(call)
                        .err()
                        .map(|error| format!("{call}: {}", error.as_db_error().unwrap()))
                })
            }));
            world.until_blocked(calls.len());
            upgrade.sql("COMMIT");
            Vec::from_iter(calls.into_iter().filter_map(|call| call.join().unwrap()))
        });
        assert_eq!(failures, [""; 0], "{release}");
    }
}

/// An instance upgrades the schema first, and replaces the triggers afterwards.
#[test]
fn the_triggers_of_0_1_0_capture_until_they_are_replaced() {
    let server = server_with_roles();
    let world = Fixture::restored(&server, "0.1.0").home;
    world.psql(&world.url, &graphpg_events_outbox::schema::SCHEMA.script("graphpg_events"));
    // A rename sends them their slow way.
    world.sql("ALTER TABLE orders RENAME total TO sum; INSERT INTO orders (id, org, sum) VALUES (7, 'acme', 8)");
    let captured = "SELECT count(*) FROM ge.change WHERE new::text ~ '\"id\":7,.*\"sum\":8'";
    assert_eq!(world.sql(captured), "3");
}
