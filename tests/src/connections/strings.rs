//! Connection strings, each tried with `psql` too, which must agree.

use std::process::Command;

use super::{turn_on_tls, write_private};
use crate::support::*;

const RULES: &str = "host all postgres 127.0.0.1/32 trust
hostssl all app.ref 127.0.0.1/32 scram-sha-256
hostnossl all plain 127.0.0.1/32 trust
hostssl all certified 127.0.0.1/32 cert";

#[test]
fn what_psql_accepts_works_and_what_it_refuses_does_not() {
    let (server, authority) = (own_server(""), Authority::new());
    let world = World::on(&server, "", Receiver::ok());
    world.sql("SET password_encryption = 'scram-sha-256'; CREATE ROLE \"app.ref\" LOGIN PASSWORD 'p@ss/w:rd%'; CREATE ROLE plain LOGIN; CREATE ROLE certified LOGIN");
    world.sql("CREATE SCHEMA elsewhere; CREATE TABLE elsewhere.hidden (n int); GRANT USAGE ON SCHEMA elsewhere TO PUBLIC");
    turn_on_tls(&server, &authority.issue("localhost"), &authority, RULES);

    let (port, database, socket) = (server.port(), &world.name, server.directory().display());
    let (certificate, key) = authority.issue("certified");
    let services = format!(
        "[other]\nport=1\n[ours]\nhost=localhost\nport={port}\nuser=plain\ndbname={database}"
    );
    let files = [
        ("ca.pem", authority.pem()),
        ("other.pem", Authority::new().pem()),
        ("client.crt", certificate),
        ("client.key", key),
        ("passwords", format!("other:*:*:*:no\nlocalhost:{port}:*:app.ref:p@ss/w\\:rd%")),
        (".pg_service.conf", services.clone()),
        ("pg_service.conf", services.replace("[ours]", "[shared]")),
    ];
    for (name, contents) in files {
        write_private(&world.directory.path().join(name), &contents);
    }
    world.configure("triggers: { t: { table: t, TO } }");
    let url = |host: &str, query: &str| {
        format!("postgresql://app.ref:p%40ss%2Fw%3Ard%25@{host}:{port}/{database}?{query}")
    };
    let keywords = |more: &str| format!("host=localhost port={port} dbname={database} {more}");
    let from_variables = format!(
        "PGHOST=localhost PGPORT={port} PGDATABASE={database} PGUSER=app.ref PGPASSWORD=p@ss/w:rd% PGSSLMODE=require"
    );

    for (text, variables, works) in [
        (url("localhost", ""), "", true),
        (url("localhost", "sslmode=allow"), "", true),
        (url("localhost", "sslmode=disable"), "", false),
        (url("localhost", "sslmode=require&channel_binding=require"), "", true),
        (url("localhost", "sslmode=require&sslrootcert=other.pem"), "", false),
        (url("127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.pem"), "", true),
        (url("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem"), "", false),
        (url("localhost", "sslmode=verify-full&sslrootcert=ca.pem"), "", true),
        (url("localhost", "sslmode=verify-full&sslrootcert=other.pem"), "", false),
        (url("localhost", "sslmode=verify-full"), "", false),
        (url("localhost", "sslmode=verify-full"), "PGSSLROOTCERT=ca.pem", true),
        (url("localhost", "sslmode=sometimes"), "", false),
        (url("localhost", "ssl_mode=require"), "", false),
        (url("localhost", "ssl_min_protocol_version=tlsv1.3"), "", true),
        (url("localhost", "connect_timeout=-1"), "", true),
        (
            url("127.0.0.1:1,localhost", "target_session_attrs=read-write&connect_timeout=90"),
            "",
            true,
        ),
        (url("localhost", "").replace("p%40ss", "wrong"), "", false),
        (keywords("user=app.ref password='p@ss/w:rd%'"), "", true),
        (keywords("user=app.ref"), "PGPASSFILE=passwords", true),
        (keywords("user=plain"), "", true),
        (keywords("user=plain sslmode=require"), "", false),
        (keywords("user=certified sslcert=client.crt sslkey=client.key"), "", true),
        (keywords("user=certified"), "", false),
        (keywords("user=plain host=name.invalid hostaddr=127.0.0.1"), "", true),
        (
            format!("host={socket} port={port} dbname={database} user=plain sslmode=require"),
            "",
            true,
        ),
        // psql 14 looks for its own files in the account's home, whatever HOME says.
        ("service=ours".into(), "PGSERVICEFILE=.pg_service.conf", true),
        ("service=shared".into(), "PGSYSCONFDIR=.", true),
        (String::new(), &from_variables, true),
    ] {
        let succeeds = |command: &mut Command| {
            let variables = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
            Finished::run(
                command
                    .env_clear()
                    .env("HOME", world.directory.path())
                    .env("PGCONNECT_TIMEOUT", "180")
                    .envs(variables)
                    .current_dir(&world.directory),
            )
        };
        let ours = succeeds(world.command("openapi --database-url").arg(&text));
        let theirs = succeeds(
            Command::new(server.program("psql").get_program())
                .args(["-Xw", "-c", "SELECT", "-d", &text]),
        );
        assert_eq!(
            [ours.code == Some(0), theirs.code == Some(0)],
            [works; 2],
            "{text} {variables}\n{}{}",
            ours.stderr,
            theirs.stderr
        );
    }

    let mut from_home = world.command("openapi --database-url service=ours");
    Finished::run(from_home.env("HOME", world.directory.path())).ok();

    world.configure("triggers: { t: { table: hidden, TO } }");
    world
        .run(&format!(
            "openapi --database-url {}",
            url("localhost", "options=-c%20search_path%3Delsewhere")
        ))
        .ok();
    world
        .run(&format!("--database-url {}", url("localhost", "").replace("p%40ss", "wrong")))
        .fails(1, &["password authentication failed"]);
}
