use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use crate::support::*;

fn oauth2(url: &str, secret: &str) -> String {
    format!(
        "oauth2: {{ token_url: '{url}', client_id: shop, client_secret: '{secret}', scope: a b, audience: search }}"
    )
}

fn bearer(number: usize) -> String {
    format!("Bearer {}", TokenEndpoint::token(number))
}

#[test]
fn one_token_serves_every_request_until_a_401_which_costs_no_attempt() {
    let (tokens, valid) = (TokenEndpoint::start(3600), Arc::new(AtomicUsize::new(1)));
    let world = World::with(Receiver::new({
        let valid = valid.clone();
        move |request| {
            Reply::Status(if request.header("authorization") == bearer(valid.load(SeqCst)) {
                200
            } else {
                401
            })
        }
    }));
    let keys = format!("table: t, TO, {}", oauth2(&tokens.0.url, TokenEndpoint::SECRET));
    let _engine = world
        .configure(&format!(
            "triggers: {{ a: {{ {keys} }}, b: {{ {keys} }} }}, delivery: {{ concurrency: 16 }}"
        ))
        .start();
    for revocations in 0..3 {
        valid.store(revocations + 1, SeqCst);
        world.insert(50);
        world.settle();
        assert_eq!(tokens.0.count(), revocations + 1);
    }
    assert_eq!(world.sql("SELECT DISTINCT status, attempts FROM ge.event"), "delivered|1");
    assert_eq!(
        tokens.0.requests()[0].body(),
        "grant_type=client_credentials&scope=a+b&audience=search"
    );
}

#[test]
fn a_token_is_replaced_when_it_is_about_to_expire() {
    let (tokens, world) = (TokenEndpoint::start(1), World::new());
    let _engine = world.trigger(&oauth2(&tokens.0.url, TokenEndpoint::SECRET), "").start();
    eventually("a second token", || {
        world.insert(1);
        world.receiver.requests().iter().any(|request| request.header("authorization") == bearer(2))
    });
}

#[test]
fn a_failing_token_endpoint_is_named_and_not_hammered_and_no_secret_is_kept() {
    let tokens = TokenEndpoint::start(3600);
    let garbled = Receiver::new(|_| Reply::with(200, "", br#"{"access_token": "hunter2"}"#));
    for (url, secret, cause) in [
        (
            &*tokens.0.url,
            "hunter2",
            "token endpoint gave no token: it answered HTTP 401 (invalid_client)",
        ),
        (&garbled.url, "hunter2", "token endpoint gave no token: its reply is not a token"),
        ("http://127.0.0.1:1/hunter2", "hunter2", "token endpoint gave no token: cannot connect"),
        (&tokens.0.url, TokenEndpoint::SECRET, "the receiver answered HTTP 401"),
    ] {
        let world = World::with(Receiver::new(|request| {
            Reply::with(401, "", format!("bad {}", request.header("authorization")).as_bytes())
        }));
        world
            .trigger(&format!("{}, retry: {{ max_attempts: 1 }}", oauth2(url, secret)), "")
            .once()
            .insert(200);
        let started = Instant::now();
        let run = Finished::run(world.command("run --once").env("RUST_LOG", "trace"));
        let fetches = tokens.0.take().len() + garbled.take().len();
        assert!(fetches as f64 <= 2.0 + 2.0 * started.elapsed().as_secs_f64(), "{fetches}");
        assert_has(
            &world.sql("SELECT DISTINCT status, attempts, last_error FROM ge.event"),
            &["dead|1|the ", cause],
        );
        assert!(!format!("{run:?} {}", world.dump(&[])).contains("hunter2"), "{cause}");
    }
}
