//! The database's password comes from a program.

use std::os::unix::fs::PermissionsExt;

use graphpg_events_pg::throwaway::Postgres;

use super::turn_on_tls;
use crate::support::*;

/// It notes each run, and prints the password of the database that it is asked about.
const SCRIPT: &str = "#!/bin/sh\necho \"$PGUSER@$PGHOST:$PGPORT $1\" >> \"$PGDATABASE.runs\"\ncat \"$PGUSER.password\"\n";

fn server_with_passwords() -> Postgres {
    let (server, authority) = (own_server(""), Authority::new());
    let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256";
    turn_on_tls(&server, &authority.issue("localhost"), &authority, rules);
    server
}

/// A database whose engine connects as this new role.
fn world_of(server: &Postgres, role: &str) -> World {
    let mut world = World::on(server, "", Receiver::ok());
    world.sql(&format!("CREATE ROLE {role} LOGIN SUPERUSER PASSWORD 'pw-first'"));
    world.url = world.url_of(role);
    world.write(&format!("{role}.password"), "pw-first\r\n");
    world.write("fetch", SCRIPT);
    let script = world.directory.path().join("fetch");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o700)).unwrap();
    world
}

fn runs(world: &World, database: &str) -> Vec<String> {
    let file = world.directory.path().join(format!("{database}.runs"));
    std::fs::read_to_string(file).unwrap_or_default().lines().map(String::from).collect()
}

#[test]
fn a_password_is_reused_and_is_fetched_again_after_a_refusal() {
    let server = server_with_passwords();
    let world = world_of(&server, "app");
    let started = std::time::Instant::now();
    let command = "password_command: [sh, ./fetch, 'a; $HOME b']";
    let engine =
        world.configure(&format!("{command}, triggers: {{ t: {{ table: t, TO }} }}")).start();
    world.insert(1);
    world.receiver.wait(1);
    world.until("SELECT count(*) > 1 FROM pg_stat_activity WHERE usename = 'app'", "t");
    let first = runs(&world, &world.name);
    assert_eq!(first[0], format!("app@127.0.0.1:{} a; $HOME b", world.port));
    assert!(first.len() as u64 <= 1 + started.elapsed().as_secs() / 60, "{first:?}");

    world.write("app.password", "pw-second");
    world.sql("ALTER ROLE app PASSWORD 'pw-second'");
    world.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'");
    world.insert(1);
    world.receiver.wait(2);
    assert_has(&world.run("status").ok(), &["1 instance"]);
    let log = engine.stop();
    assert!(!log.contains("pw-") && !log.contains("authentication failed"), "{log}");
}

#[test]
fn each_shard_is_asked_about_unless_it_has_a_password_of_its_own() {
    let server = server_with_passwords();
    let [mut home, eu, us] = ["home", "eu", "us"].map(|role| world_of(&server, role));
    home.write("eu.password", "pw-eu");
    home.sql("ALTER ROLE eu PASSWORD 'pw-eu'");
    home.url = home.url.replace('@', ":pw-stale@");
    home.configure(&format!(
        "password_command: [sh, fetch], shards: {{ eu: '{}', us: '{}' }}, triggers: {{ t: {{ table: t, TO }} }}",
        eu.url,
        us.url.replace('@', ":pw-first@")
    ));
    home.once();
    eu.insert(1);
    us.insert(1);
    assert_eq!(home.once().receiver.count(), 2);
    assert_eq!([&home, &eu, &us].map(|of| runs(&home, &of.name).is_empty()), [false, false, true]);
}

#[test]
fn a_command_that_gives_no_password_is_explained_and_shows_no_secret() {
    let server = server_with_passwords();
    let world = world_of(&server, "app");
    for (command, code, says) in [
        ("[no-such-program, pw-argument]", 1, "cannot run no-such-program"),
        ("'echo pw-argument'", 2, "no shell"),
        (
            "[sh, -c, 'echo pw-half; echo no credentials for pw-half >&2; exit 3']",
            1,
            "no credentials for ***",
        ),
        ("['true']", 1, "on one line"),
        ("[printf, 'pw-a\\npw-b']", 1, "on one line"),
        ("[echo, pw-wrong]", 1, "that of password_command"),
    ] {
        world.configure(&format!("password_command: {command}, webhooks: {{}}"));
        let message = world.run("check").fails(code, &[says]);
        assert!(!message.contains("pw-"), "{message}");
    }
    world.configure("password_command: [./fetch], webhooks: {}").run("check").ok();
}
