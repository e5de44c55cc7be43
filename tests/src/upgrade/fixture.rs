//! A database that release 0.1.0 left behind, in `fixtures/0.1.0`: its dump, and the requests that
//! the release itself sends from it.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use graphpg_events_pg::throwaway::Postgres;

use super::released;
use crate::support::*;

const TABLES: &str = "CREATE TYPE status AS ENUM ('new', 'in-progress');
    CREATE TABLE orders (id bigint PRIMARY KEY, org text, status status, total numeric, paid_at timestamptz,
        scan bytea, details json, card_token text)";
/// Every secret that an endpoint of the fixture has had. The first was rotated out with no grace.
const SECRETS: [&str; 3] =
    ["whsec_cmV2b2tlZC1yZXZva2VkLXJldm9rZWQt", "whsec_aW4tZ3JhY2UtaW4tZ3JhY2UtaW4tZ3Jh", SECRET];

fn fixture(name: &str) -> String {
    std::fs::read_to_string(project_path("tests/fixtures/0.1.0").join(name)).unwrap()
}

/// A server of its own, because the dump names roles.
fn server_with_roles() -> Postgres {
    let server = own_server("");
    let roles = "CREATE ROLE sender LOGIN; CREATE ROLE reader LOGIN; CREATE ROLE manager LOGIN; CREATE ROLE revoked LOGIN";
    Db::connect(&server.url("postgres")).sql(roles);
    server
}

fn empty_world(server: &Postgres, receiver: Receiver) -> World {
    let world = World::on(server, "", receiver);
    world.sql("DROP TABLE t");
    world.write("graphpg.yaml", fixture("graphpg.yaml"));
    world.write(".env", format!("RECEIVER={}", world.receiver.url));
    world
}

fn restored(server: &Postgres, dump: &str) -> World {
    let world = empty_world(server, Receiver::ok());
    world.psql(&world.url, dump);
    world.sql(&format!(
        "UPDATE ge.endpoint SET url = regexp_replace(url, '^http://[^/]*', '{}')",
        world.receiver.url
    ));
    world
}

/// Delivers what is due, and then everything else. Returns the requests, and the events' states.
fn deliver_all(world: &World, binary: fn() -> Command) -> String {
    let mut report = String::new();
    for step in [
        "SELECT",
        "SELECT ge.resume(name) FROM ge.paused; UPDATE ge.event SET deliver_at = now() WHERE status = 'pending'",
        "SELECT ge.update_endpoint(tenant_id, id, '{\"enabled\": true}'), ge.recover_endpoint(tenant_id, id, '-infinity') FROM ge.endpoint",
        "UPDATE ge.event SET status = 'pending', attempts = 0, deliver_at = now()",
    ] {
        world.sql(step);
        Finished::run(&mut world.command_of(binary(), "run --once")).ok();
        let mut lines: Vec<_> = world.receiver.take().iter().map(describe).collect();
        lines.sort();
        let states = world.sql("SELECT trigger_name, status, count(*), sum(attempts),
            sum((SELECT count(*) FROM ge.attempt WHERE event_id = id)) FROM ge.event GROUP BY 1, 2 ORDER BY 1, 2");
        report += &format!("# {step}\n{}\n{states}\n", lines.join("\n"));
    }
    report
}

fn describe(request: &Request) -> String {
    let is_signed = !request.header("webhook-signature").is_empty();
    let verifies = SECRETS.map(|secret| is_signed && request.verifies(secret));
    format!(
        "{} {} {verifies:?} [{}] {}",
        request.path,
        request.id(),
        request.header("x-team"),
        request.body()
    )
}

fn today() -> Command {
    built("graphpg-events")
}

/// The definitions of everything in the database, with no rights and no data. Compression is left
/// out, because it depends on how the server that first installed the schema was built.
fn definitions(world: &World) -> Vec<String> {
    let dump = world.dump(&["--schema-only", "--no-acl", "--no-toast-compression"]);
    // A trigger's function has its table's history in its comment.
    let is_history =
        |line: &str| line.starts_with("COMMENT ON FUNCTION") && line.contains("\"columns\"");
    dump.lines()
        .filter(|line| !line.starts_with('\\') && !is_history(line))
        .map(String::from)
        .collect()
}

#[test]
fn the_released_dump_upgrades_to_a_fresh_install_and_delivers_the_same_bytes() {
    let server = server_with_roles();
    let fresh = empty_world(&server, Receiver::ok());
    fresh.sql(&TABLES.replace("card_token", "token"));
    fresh.once().sql(&fixture("grants.sql"));

    for install in ["auto", "manual"] {
        let mut world = restored(&server, &fixture("dump.sql"));
        if install == "manual" {
            world.write(".env", format!("RECEIVER={}\nINSTALL=manual", world.receiver.url));
            world.run("check").fails(1, &["schema graphpg_events is outdated"]);
            world.psql(&world.url, &world.run("sql").ok());
            world.url = world.url_of("manager");
        }
        assert_eq!(deliver_all(&world, today), fixture("requests.txt"), "{install}");
        assert_eq!(world.rights(), fresh.rights(), "{install}");
        let (upgraded, installed) = (definitions(&world), definitions(&fresh));
        assert_eq!(
            upgraded.iter().zip(&installed).find(|(left, right)| left != right),
            None,
            "{install}"
        );
        assert_eq!(upgraded.len(), installed.len(), "{install}");
    }
}

/// The release reads these tables in one statement, which locks them one after another.
#[test]
fn an_upgrade_deadlocks_with_no_instance_of_the_release() {
    let server = server_with_roles();
    for first in ["version", "instance"] {
        let world = restored(&server, &fixture("dump.sql"));
        let (script, instance) = (world.run("sql").ok(), world.session());
        instance.sql(&format!("BEGIN; SELECT FROM ge.{first}"));
        std::thread::scope(|scope| {
            scope.spawn(|| world.psql(&world.url, &script));
            world.until_blocked(1);
            instance.sql("SELECT FROM ge.capture; COMMIT");
        });
    }
}

/// Raises one event of every kind.
fn raise_events(world: &World, round: u32) {
    world.sql(&format!(
        r#"SET graphpg_events.context = '{{"user": {round}}}';
        INSERT INTO orders VALUES (9007199254740990 + {round}, 'acme', 'new', 19.90, '2026-12-01 08:30:00.125Z', '\x00ff',
            '{{"a_b": 1e999, "é": "\u0000"}}', 'hidden');
        RESET graphpg_events.context;
        UPDATE orders SET status = 'in-progress'"#
    ));
    for trigger in ["plain", "to_tenant"] {
        Finished::run(&mut world.command_of(released(), &format!("backfill {trigger}"))).ok();
    }
    world.sql(&format!(
        r#"DELETE FROM orders;
        SELECT ge.send('acme', 'invoice.paid', '{{"round": {round}}}', 'key {round}'), ge.send('globex', 'other', '[]');
        SELECT ge.schedule('reminder', '2026-01-01Z', '{{"round": {round}}}'), ge.schedule('leap_day', '2026-01-01Z');
        UPDATE ge.event SET scheduled_for = scheduled_for - interval '4 years' WHERE from_cron;
        UPDATE ge.schedule_state SET last_slot = '2020-01-01Z'"#
    ));
}

/// Has the release make a database with every kind of event in every state, and returns its dump.
fn dump_of_the_release(server: &Postgres) -> String {
    let status = Arc::new(AtomicU16::new(200));
    let answer = status.clone();
    let world = empty_world(
        server,
        Receiver::new(move |_| Reply::with(answer.load(Ordering::SeqCst), "", b"reply")),
    );
    let run = |status_to_answer| {
        status.store(status_to_answer, Ordering::SeqCst);
        Finished::run(world.command_of(released(), "run --once").env("CATCH_UP", "latest")).ok();
    };
    world.sql(TABLES);
    run(200);
    let (url, [revoked, in_grace, newest]) = (&world.receiver.url, SECRETS);
    world.sql(&format!(
        r#"SELECT ge.create_endpoint('acme', '{url}/rotated', secret => '{revoked}', headers => '{{"x-team": "billing"}}'),
            ge.create_endpoint('acme', '{url}/invoices', '{{invoice.paid}}', '{newest}', 'described', metadata => '{{"a": 1}}'),
            ge.create_endpoint('globex', '{url}/disabled', secret => '{newest}'), ge.create_endpoint('globex', '{url}/deleted');
        SELECT ge.rotate_endpoint_secret(tenant_id, id, '0', '{in_grace}'), ge.rotate_endpoint_secret(tenant_id, id, '1 day', '{newest}')
        FROM ge.endpoint WHERE url LIKE '%rotated';
        UPDATE ge.endpoint SET retired_secrets = jsonb_set(retired_secrets, '{{0,until}}', '"2999-01-01T00:00:00Z"');
        {}"#,
        fixture("grants.sql")
    ));

    // Delivered events.
    raise_events(&world, 1);
    run(200);
    // Dead events, each after two attempts.
    raise_events(&world, 2);
    while !world
        .sql("UPDATE ge.event SET deliver_at = now() WHERE status = 'pending' RETURNING 1")
        .is_empty()
    {
        run(500);
    }
    // Events that wait for a retry, or behind one with their key.
    raise_events(&world, 3);
    run(503);
    // Events that a crashed instance had claimed.
    raise_events(&world, 4);
    world.sql(r#"SELECT FROM ge.claim(1, 0, (SELECT jsonb_agg(jsonb_build_object('destination', name, 'is_endpoint', name LIKE 'ep\_%', 'events', 99, 'bytes', 1e6))
        FROM (SELECT DISTINCT coalesce(endpoint_id, trigger_name) FROM ge.event) d (name)), 10000000, '{to_tenant}', 1000000, NULL)"#);
    // Events that are fresh, paused, far in the future, missed by a disabled endpoint, or left by a deleted one.
    world.sql(r#"SELECT ge.update_endpoint(tenant_id, id, '{"enabled": false}') FROM ge.endpoint WHERE url LIKE '%disabled';
        SELECT ge.delete_endpoint(tenant_id, id) FROM ge.endpoint WHERE url LIKE '%deleted';
        SELECT ge.pause('ordered'), ge.schedule('reminder', '2999-01-01Z'), ge.send('nobody', 'unheard', 'null')"#);
    raise_events(&world, 5);
    world.sql("UPDATE ge.schedule_state SET last_slot = now(); ALTER TABLE orders RENAME card_token TO token");

    // Only the newest psql knows the backslash commands that fence a dump.
    let is_fence = |line: &&str| line.starts_with("\\restrict") || line.starts_with("\\unrestrict");
    world.dump(&[]).lines().filter(|line| !is_fence(line)).flat_map(|line| [line, "\n"]).collect()
}

/// `UPDATE_FIXTURE=1` makes the fixture anew. Use the oldest PostgreSQL, whose dump loads in all.
#[test]
#[ignore = "needs the released binary: run `make test-upgrade`"]
fn the_release_itself_sends_what_the_fixture_says() {
    let server = server_with_roles();
    if std::env::var_os("UPDATE_FIXTURE").is_some() {
        let (dump, folder) = (dump_of_the_release(&server), project_path("tests/fixtures/0.1.0"));
        std::fs::write(
            folder.join("requests.txt"),
            deliver_all(&restored(&server, &dump), released),
        )
        .unwrap();
        std::fs::write(folder.join("dump.sql"), dump).unwrap();
    }
    assert_eq!(
        deliver_all(&restored(&server, &fixture("dump.sql")), released),
        fixture("requests.txt")
    );
}
