//! Each new connection reads the files of passwords and certificates as they are then.

use graphpg_events_pg::connect::Target;

use super::{turn_on_tls, write_private};
use crate::support::*;

#[test]
fn a_rotated_password_needs_no_restart() {
    let (server, authority) = (own_server(""), Authority::new());
    let rules = "host all app 127.0.0.1/32 scram-sha-256";
    turn_on_tls(&server, &authority.issue("localhost"), &authority, rules);
    let (admin, home) = (Db::connect(&server.url("postgres")), tempfile::tempdir().unwrap());
    admin.sql("CREATE ROLE app LOGIN");
    let rotate = |password: &str| {
        admin.sql(&format!("ALTER ROLE app PASSWORD '{password}'"));
        write_private(&home.path().join(".pgpass"), &format!("*:*:*:app:{password}"));
        write_private(&home.path().join(".pg_service.conf"), &format!("[s]\npassword={password}"));
    };
    rotate("first");
    let variable = |name: &str| (name == "HOME").then(|| home.path().display().to_string());
    let targets = ["", "service=s"].map(|more| {
        let text = format!(
            "host=localhost port={} user=app dbname=postgres connect_timeout=180 {more}",
            server.port()
        );
        Target::parse(&text, &variable).unwrap()
    });
    let connect = || targets.each_ref().map(|target| block_on(target.connect()).is_ok());
    assert_eq!(connect(), [true; 2]);
    rotate("second");
    assert_eq!(connect(), [true; 2]);
}

#[test]
fn rotated_certificates_need_no_restart() {
    let (server, files) = (own_server(""), tempfile::tempdir().unwrap());
    let rotate = || {
        let authority = Authority::new();
        let rules = "hostssl all postgres 127.0.0.1/32 cert";
        turn_on_tls(&server, &authority.issue("localhost"), &authority, rules);
        let (certificate, key) = authority.issue("postgres");
        for (name, contents) in [("root", authority.pem()), ("crt", certificate), ("key", key)] {
            write_private(&files.path().join(name), &contents);
        }
    };
    rotate();
    let (port, path) = (server.port(), files.path().display());
    let text = format!(
        "host=localhost port={port} user=postgres connect_timeout=180 sslmode=verify-full sslrootcert={path}/root sslcert={path}/crt sslkey={path}/key"
    );
    let target = Target::parse(&text, &|_| None).unwrap();
    block_on(target.connect()).unwrap();
    rotate();
    block_on(target.connect()).unwrap();

    // A file that is caught half written fails that one connection, and the engine tries again.
    write_private(&files.path().join("key"), "");
    let failure = block_on(target.connect()).err().unwrap();
    assert!(failure.is_outage());
    assert_has(&failure.to_string(), &["sslkey"]);
    rotate();
    block_on(target.connect()).unwrap();
}
