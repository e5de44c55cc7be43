//! What receivers answer.

use crate::support::*;

/// Answers as the row's `v` asks.
fn by_value(reply: fn(&str) -> Reply) -> World {
    World::with(Receiver::new(move |request| reply(request.json()["new"]["v"].as_str().unwrap())))
}

const VALUE: &str = "content::json #>> '{new,v}'";

#[test]
fn every_kind_of_reply_is_one_attempt_judged_by_its_final_status() {
    let world = by_value(|kind| {
        match kind {
        "huge 200" => Reply::with(200, "", &[b'x'; 5_000_000]),
        "huge 500" => Reply::with(500, "", &[b'x'; 5_000_000]),
        "endless 200" => Reply::Endless("HTTP/1.1 200 OK\r\ncontent-length: 99999999999\r\n\r\n"),
        "endless 500" => Reply::Endless("HTTP/1.1 500 No\r\n\r\n"),
        "endless head" => Reply::Endless("HTTP/1.1 200 OK\r\nx: "),
        "stalled 200" => Reply::Raw(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n".into()),
        "chunked 500" => Reply::Raw(b"HTTP/1.1 500 No\r\ntransfer-encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n".into()),
        "binary 500" => Reply::with(500, "", b"a\0\xff"),
        "old 200" => Reply::Closing(b"HTTP/1.0 200 OK\r\n\r\nfine".into()),
        "hints 200" => Reply::Raw(b"HTTP/1.1 103 Early\r\n\r\nHTTP/1.1 100 Go\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n".into()),
        "hints 500" => Reply::Raw(b"HTTP/1.1 103 Early\r\n\r\nHTTP/1.1 500 No\r\ncontent-length: 0\r\n\r\n".into()),
        "twice 200" => Reply::Raw(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n".repeat(2)),
        "redirect" => Reply::with(302, "location: /elsewhere\r\n", b""),
        "not http" => Reply::Raw(b"SSH-2.0-OpenSSH\r\n".into()),
        "reset" => Reply::Reset,
        _ => Reply::Silence,
    }
    });
    let expected = [
        "huge 200|delivered|200||",
        "twice 200|delivered|200||",
        "huge 500|dead|500|1024|the receiver answered",
        "endless 200|delivered|200||",
        "endless 500|dead|500|1024|the receiver answered",
        "endless head|dead|||the reply is not vali",
        "stalled 200|delivered|200||",
        "chunked 500|dead|500|2|the receiver answered",
        "binary 500|dead|500|3|the receiver answered",
        "old 200|delivered|200||",
        "hints 200|delivered|200||",
        "hints 500|dead|500|0|the receiver answered",
        "redirect|dead|302|0|the receiver answered",
        "not http|dead|||the reply is not vali",
        "reset|dead|||the connection broke ",
        "silence|dead|||timeout: no reply wit",
    ];
    let _engine =
        world.trigger("timeout: 3s, retry: { max_attempts: 1 }", "concurrency: 1").start();
    let kinds = expected.map(|line| format!("('{}')", line.split('|').next().unwrap()));
    world.sql(&format!("INSERT INTO t (v) VALUES {}", kinds.join(", ")));
    world.settle();
    let recorded = format!(
        "SELECT {VALUE}, status, a.status_code, length(a.response), left(error, 21) FROM ge.event JOIN ge.attempt a ON event_id = id ORDER BY id"
    );
    assert_eq!(world.sql(&recorded), expected.join("\n"));
    assert!(world.receiver.requests().iter().all(|request| request.path == "/"));
}

#[test]
fn a_closed_keep_alive_connection_fails_no_attempt() {
    let world =
        by_value(|_| Reply::Closing(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n".into()));
    let _engine = world.trigger("retry: { max_attempts: 1 }", "").start();
    world.insert(300);
    assert_eq!(world.bodies().len(), 300);
    assert_eq!(world.sql("SELECT DISTINCT status FROM ge.event"), "delivered");
}

#[test]
fn connections_are_reused_and_closed_when_idle() {
    let world = by_value(|_| Reply::with(200, "", b"thanks"));
    let _engine = world.trigger("", "concurrency: 2").start();
    world.insert(200);
    world.settle();
    assert!(world.receiver.connections().0 <= 4, "{:?}", world.receiver.connections());
    eventually("idle connections to close", || world.receiver.connections().1 == 0);
}

#[test]
fn retry_after_lengthens_the_wait_up_to_the_cap() {
    let world = by_value(|value| Reply::with(503, &format!("retry-after: {value}\r\n"), b""));
    world.trigger("retry: { backoff: 1h, max_backoff: 100h }", "").once();
    world.sql(r#"INSERT INTO t (v) VALUES ('36000'), (to_char((now() + '20 hours') AT TIME ZONE 'UTC', 'Dy, DD Mon YYYY HH24:MI:SS "GMT"')), ('soon'), ('1'), (repeat('9', 30))"#);
    assert_eq!(
        world.once().sql(
            "SELECT round(date_part('epoch', deliver_at - now()) / 3600) FROM ge.event ORDER BY id"
        ),
        "10\n20\n1\n1\n100"
    );
}

#[test]
fn https_under_a_private_authority_needs_ca_file() {
    let authority = Authority::new();
    let world =
        World::with(Receiver::start(Some(authority.server("localhost")), |_| Reply::Status(200)));
    world.trigger("retry: { max_attempts: 1 }", "").once().insert(1);
    assert_has(
        &world.once().sql("SELECT last_error FROM ge.event"),
        &["certificate", "UnknownIssuer"],
    );

    world.write("ca.pem", authority.pem());
    world.trigger("", "ca_file: ca.pem").run("replay --status dead").ok();
    assert_eq!(world.once().sql("SELECT status FROM ge.event"), "delivered");
    world
        .trigger("", "ca_file: nowhere.pem")
        .run("")
        .fails(2, &["events.delivery.ca_file", "nowhere.pem"]);
}
