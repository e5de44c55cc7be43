//! Fetches that wait.

use std::io::{Read, Write};
use std::net::TcpStream;

use nix::sys::signal::Signal;

use super::*;

const FETCHES_NOTED: &str = "SELECT count(fetched_at) FROM ge.endpoint_options";

impl Fetcher {
    /// Starts a fetch that waits for a minute.
    fn begin(&self) -> TcpStream {
        let mut stream = TcpStream::connect(self.api.url.trim_start_matches("http://")).unwrap();
        let (id, body) = (&self.id, r#"{"waitSeconds": 60}"#);
        let head = format!(
            "authorization: Bearer {SECRET}\r\nconnection: close\r\ncontent-length: {}",
            body.len()
        );
        write!(stream, "POST /api/v1/poll/{id} HTTP/1.1\r\nhost: h\r\n{head}\r\n\r\n{body}")
            .unwrap();
        stream
    }

    /// The same, and returns once that has found nothing.
    fn begin_waiting(&self, world: &World) -> TcpStream {
        world.sql("UPDATE ge.endpoint_options SET fetched_at = NULL");
        let stream = self.begin();
        world.until(FETCHES_NOTED, "1");
        stream
    }
}

fn answer(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn waiting_takes_no_statement_and_each_message_goes_to_one_fetcher() {
    let server = own_server("log_statement = 'all'");
    let world = World::on(&server, "", Receiver::ok());
    let (_engine, api) = world.start_api("");
    let fetcher = Fetcher::new(&world, &api, "acme");
    let looks = || {
        std::fs::read_to_string(server.directory().join("log"))
            .unwrap()
            .matches("note_fetch($1")
            .count()
    };
    let waiting = Vec::from_iter((0..20).map(|_| fetcher.begin()));
    eventually("all to have looked", || looks() == 20);
    let seen_at = world.sql("SELECT seen_at FROM ge.instance");
    world.until(&format!("SELECT seen_at > '{seen_at}' FROM ge.instance"), "t");
    assert_eq!(looks(), 20);

    // One announcement has to reach as many of them as it takes.
    world.sql("SELECT ge.send('acme', 'e', to_jsonb(n)) FROM generate_series(1, 1000) n");
    let answers = String::from_iter(waiting.into_iter().map(answer));
    let receipts = std::collections::HashSet::<_>::from_iter(
        answers.split("rct_").skip(1).map(|rest| &rest[..20]),
    );
    assert_eq!((receipts.len(), answers.matches("rct_").count()), (1000, 1000));

    // Those have no result yet. Only one fetch at a time looks at them again, and never sooner than after a quarter of a second.
    let (before, started) = (looks(), std::time::Instant::now());
    let _waiting = Vec::from_iter((0..20).map(|_| fetcher.begin()));
    eventually("a look after the first ones", || looks() > before + 20);
    assert!(looks() - before <= 25 + (started.elapsed().as_secs_f64() * 4.0) as usize);
}

#[test]
fn a_fetch_wakes_for_a_later_time_a_resume_and_a_result_at_another_instance() {
    let (world, _engine, fetcher) = start("");
    let waiting = fetcher.begin_waiting(&world);
    send(&world, 1, ", deliver_at => now() + interval '0.5 s'");
    assert_has(&answer(waiting), &[r#"data\":1"#]);

    world.sql("SELECT ge.pause('_webhooks')");
    send(&world, 2, ", ordering_key => 'k'");
    send(&world, 3, ", ordering_key => 'k'");
    let waiting = fetcher.begin_waiting(&world);
    world.sql("SELECT ge.resume('_webhooks')");
    let text = answer(waiting);
    let head: Value = serde_json::from_str(text.split_once("\r\n\r\n").unwrap().1).unwrap();

    let (other, _) = world.start_with_api_token();
    let waiting = fetcher.begin_waiting(&world);
    fetcher.at(&other).report(head["data"].as_array().unwrap(), 200);
    assert_has(&answer(waiting), &[r#"data\":3"#]);
}

#[test]
fn a_fetcher_that_has_hung_up_or_lost_its_secret_gets_nothing() {
    let (world, _engine, fetcher) = start("fetch_timeout: 1h");
    drop(fetcher.begin_waiting(&world));
    let waiting = fetcher.begin_waiting(&world);
    send(&world, 1, "");
    assert_has(&answer(waiting), &[r#"data\":1"#]);

    let waiting = fetcher.begin_waiting(&world);
    let new = world.sql(&format!(
        "SELECT secret FROM ge.rotate_endpoint_secret('acme', '{}', '0')",
        fetcher.id
    ));
    send(&world, 2, "");
    assert_has(&answer(waiting), &["HTTP/1.1 401"]);
    assert_eq!(data(&Fetcher { api: fetcher.api.with_token(&new), ..fetcher }.now()), "2");
}

#[test]
fn a_reload_and_a_stop_end_the_wait() {
    let (world, engine, fetcher) = start("");
    let waiting = fetcher.begin_waiting(&world);
    engine.process.signal(Signal::SIGHUP);
    assert_has(&answer(waiting), &["200 OK", r#"{"data":[]}"#]);
    let waiting = fetcher.begin_waiting(&world);
    send(&world, 1, "");
    assert_has(&answer(waiting), &[r#"data\":1"#]);
    let waiting = fetcher.begin_waiting(&world);
    engine.stop();
    assert_has(&answer(waiting), &["200 OK", r#"{"data":[]}"#]);
}

/// With 512 descriptors, the address keeps 64 connections. So 48 fetches may be in progress, and 40 of one tenant.
#[test]
fn fetchers_leave_room_for_the_api_and_for_other_tenants() {
    let world = World::new();
    world.webhooks("listen: '127.0.0.1:0'");
    let mut shell = world.shell("ulimit -n 512 && exec graphpg-events");
    let engine =
        Engine::spawn(shell.env("DATABASE_URL", &world.url).env("GRAPHPG_API_TOKEN", API_TOKEN))
            .ready();
    let api = Api::of(&engine);
    let (greedy, other) =
        (Fetcher::new(&world, &api, "greedy"), Fetcher::new(&world, &api, "acme"));
    let is_refused = |(status, answer): (u16, Value)| {
        status == 429 && answer.to_string().contains("too many fetches wait")
    };
    let try_waiting = || greedy.api.call(&greedy.route(), json!({"waitSeconds": 1}));
    let mut waiting = Vec::from_iter((0..39).map(|_| greedy.begin()));
    assert_eq!(try_waiting().0, 200);
    eventually("a refusal", || {
        waiting.push(greedy.begin());
        is_refused(try_waiting())
    });
    let other_waits = other.begin();
    api.expect(202, "POST /app/acme/msg", json!({"eventType": "e", "payload": {}}));
    assert_has(&answer(other_waits), &["rct_"]);

    // What is due can still be fetched with no place to wait in.
    let second = Fetcher::new(&world, &api, "greedy");
    world.sql(&format!("SELECT ge.send_test('greedy', '{}', 'e')", second.id));
    assert_eq!(second.poll(json!({})).len(), 1);
    drop(waiting);
    eventually("the places to be free", || !is_refused(try_waiting()));
}
