//! These tests check what the probes answer while the instance or its database is in trouble.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use crate::support::*;

/// This is more than the server keeps.
const CROWD: usize = 300;

fn connect(engine: &Engine, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(engine.url.strip_prefix("http://").unwrap()).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    stream
}

#[test]
fn probes_answer_among_idle_and_slow_connections() {
    let world = World::new();
    let mut command = world.trigger("", "").command("");
    let engine = Engine::spawn(command.env("GRAPHPG_CONSOLE_TOKEN", SECRET)).ready();
    let unfinished_form = "POST /console/sign-in HTTP/1.1\r\nhost: a\r\nsec-fetch-site: same-origin\r\n\
        content-type: application/x-www-form-urlencoded\r\ncontent-length: 99\r\n\r\ntoken=";
    let answered = "GET /live HTTP/1.1\r\nhost: a\r\n\r\n";
    for start in [unfinished_form, "", "GET /live HTT", answered] {
        let _crowd: Vec<_> = (0..CROWD).map(|_| connect(&engine, start)).collect();
        engine.assert_ready();
        for route in ["/live", "/metrics"] {
            assert_eq!(engine.get(route).0, 200, "{route} among {start:?}");
        }
        assert!(engine.process.proc().join("fd").read_dir().unwrap().count() < 400);
    }
}

#[test]
fn a_request_that_is_being_answered_outlasts_newer_idle_connections() {
    let world = World::new();
    let engine = world.trigger("", "").start();
    let holder = world.session();
    holder.sql("BEGIN; LOCK ge.layout");
    let asker = connect(&engine, "GET /openapi.json HTTP/1.1\r\nhost: a\r\n\r\n");
    // The server takes connections in order, so by this answer it has begun on the one before.
    assert_eq!(engine.get("/live").0, 200);
    let _crowd: Vec<_> = (0..CROWD).map(|_| connect(&engine, "")).collect();
    assert_eq!(engine.get("/live").0, 200);
    holder.sql("COMMIT");
    assert_eq!(BufReader::new(asker).lines().next().unwrap().unwrap(), "HTTP/1.1 200 OK");
}

#[test]
fn it_is_not_ready_while_the_disk_of_the_database_is_full() {
    let world = World::new();
    let engine = world.trigger("", "").start();
    world.sql(
        "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
        CREATE TRIGGER no_space BEFORE UPDATE ON ge.event FOR EACH ROW EXECUTE FUNCTION no_space()",
    );
    world.insert(1);
    eventually("the engine to be unready", || engine.get("/ready").1.contains("disk is full"));
    assert_eq!((engine.get("/ready").0, engine.get("/live").0), (503, 200));

    world.sql("CREATE OR REPLACE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN new; END'");
    let _engine = engine.ready();
    assert_eq!(world.bodies().len(), 1);
}
