//! What receivers answer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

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
        _ => Reply::Reset,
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
    ];
    let _engine =
        world.trigger("timeout: 1h, retry: { max_attempts: 1 }", "concurrency: 1").start();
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
fn silence_fails_the_attempt_at_the_timeout() {
    let world = by_value(|_| Reply::Silence);
    world.trigger("timeout: 100ms, retry: { max_attempts: 1 }", "").once().insert(1);
    assert_eq!(
        world.once().sql("SELECT status, last_error FROM ge.event"),
        "dead|timeout: no reply within 100ms"
    );
}

/// What follows the status line of a reply whose body is `no`.
const ODD_REPLIES: [&str; 15] = [
    "content-length: 2\r\ncontent-length: 2\r\n\r\nno",
    "content-length: 2, 2\r\n\r\nno",
    "content-length: 1\r\ncontent-length: 2\r\n\r\nno",
    "content-length: two\r\n\r\nno",
    "content-length: 999999999999999999999999\r\n\r\nno",
    "transfer-encoding: chunked\r\ntransfer-encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n",
    "transfer-encoding: identity, chunked\r\n\r\n2\r\nno\r\n0\r\n\r\n",
    "transfer-encoding: chunked\r\ncontent-length: 1\r\n\r\n2\r\nno\r\n0\r\n\r\n",
    "transfer-encoding: unknown\r\n\r\nno",
    "a: folded\r\n value\r\ncontent-length: 2\r\n\r\nno",
    "content-length:\r\n 2\r\n\r\nno",
    "a space: b\r\ncontent-length: 2\r\n\r\nno",
    " indented: b\r\ncontent-length: 2\r\n\r\nno",
    "no colon\r\ncontent-length: 2\r\n\r\nno",
    "control: \x01\r\ncontent-length: 2\r\n\r\nno",
];

#[test]
fn a_reply_with_odd_headers_is_judged_by_its_status_and_ends_its_connection() {
    let world = by_value(|value| {
        let (status, index) = value.split_once(' ').unwrap();
        let rest = ODD_REPLIES[index.parse::<usize>().unwrap()];
        Reply::Raw(format!("HTTP/1.1 {status} X\r\n{rest}").into())
    });
    let count = ODD_REPLIES.len();
    world.trigger("retry: { max_attempts: 1 }", "concurrency: 1").once();
    world.sql(&format!(
        "INSERT INTO t (v) SELECT status || ' ' || index - 1
        FROM unnest('{{200, 500}}'::text[]) status, generate_series(1, {count}) index"
    ));
    let outcomes = "SELECT status, a.status_code, a.response, count(*)
        FROM ge.event JOIN ge.attempt a ON event_id = id GROUP BY 1, 2, 3 ORDER BY 2";
    assert_eq!(world.once().sql(outcomes), format!("delivered|200||{count}\ndead|500|no|{count}"));
    assert_eq!(world.receiver.connections().0, 2 * count);
}

#[test]
fn a_sound_reply_of_any_form_leaves_its_connection_for_the_next_request() {
    let world = by_value(|value| {
        Reply::Raw(match value {
            "1" => "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n1;a=b\r\no\r\n1\r\nk\r\n0\r\nsum: 1\r\n\r\n".into(),
            "2" => "HTTP/1.1 204\r\n\r\n".into(),
            "3" => "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\ncontent-length: 2\r\n\r\nok".into(),
            "4" => format!("HTTP/1.1 200 OK\r\n{}content-length: 0\r\n\r\n", "host: a\r\n".repeat(500)).into(),
            "5" => format!("HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n4000\r\n{}\r\n0\r\n\r\n", "x".repeat(0x4000)).into(),
            _ => "HTTP/1.1 200 OK\ncontent-length: 0\n\n".into(),
        })
    });
    world.trigger("retry: { max_attempts: 1 }", "concurrency: 1").once().insert(7);
    assert_eq!(world.once().sql("SELECT DISTINCT status FROM ge.event"), "delivered");
    assert_eq!(world.receiver.connections().0, 1);
}

/// This is more than the sockets' buffers hold.
const LARGE_BODY: u64 = 24_000_000;

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// Has a large event wait for a server that answers as soon as it has read a request's head. The
/// thread then returns the connection, with the body unread.
fn answer_early(
    world: &World,
    scheme: &str,
    status: u16,
) -> JoinHandle<BufReader<Box<dyn Stream>>> {
    let (listener, authority) = (TcpListener::bind("127.0.0.1:0").unwrap(), Authority::new());
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    world.write("ca.pem", authority.pem());
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, url: '{url}', timeout: 2m, retry: {{ max_attempts: 1 }} }} }},
        delivery: {{ max_body: 32MiB, ca_file: ca.pem }}"
    ));
    world.once().sql(&format!("INSERT INTO t (v) VALUES (repeat('x', {LARGE_BODY}))"));
    std::thread::spawn(move || {
        let socket = listener.accept().unwrap().0;
        let stream: Box<dyn Stream> = if url.starts_with("https") {
            let tls = rustls::ServerConnection::new(authority.server("127.0.0.1")).unwrap();
            Box::new(rustls::StreamOwned::new(tls, socket))
        } else {
            Box::new(socket)
        };
        let (mut stream, mut head) = (BufReader::new(stream), String::new());
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).unwrap(), 0);
        }
        let reply = format!("HTTP/1.1 {status} X\r\ncontent-length: 5\r\n\r\nearly");
        stream.get_mut().write_all(reply.as_bytes()).unwrap();
        stream
    })
}

#[test]
fn an_early_refusal_counts_though_the_server_stops_reading() {
    for scheme in ["http", "https"] {
        let world = World::new();
        let _server = answer_early(&world, scheme, 413);
        assert_eq!(
            world.once().sql("SELECT status_code, response, error FROM ge.attempt"),
            "413|early|the receiver answered HTTP 413"
        );
    }
}

#[test]
fn an_early_success_still_gets_the_whole_body_and_tls_ends_with_its_alert() {
    let world = World::new();
    let server = answer_early(&world, "https", 200);
    let _engine = world.start();
    // Without the alert, rustls reports the end of the stream as an error.
    let read = io::copy(&mut server.join().unwrap(), &mut io::sink()).unwrap();
    assert!(read > LARGE_BODY, "{read}");
    world.until("SELECT status FROM ge.event", "delivered");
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
