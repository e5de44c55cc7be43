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
    assert_revoked_tokens_are_replaced(401);
}

#[test]
fn a_token_that_gets_a_403_is_replaced_too() {
    assert_revoked_tokens_are_replaced(403);
}

fn assert_revoked_tokens_are_replaced(refusal: u16) {
    let (tokens, valid) = (TokenEndpoint::start(3600), Arc::new(AtomicUsize::new(1)));
    let world = World::with(Receiver::new({
        let valid = valid.clone();
        move |request| {
            Reply::Status(if request.header("authorization") == bearer(valid.load(SeqCst)) {
                200
            } else {
                refusal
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
    let tokens = Receiver::new(|request| {
        let token = TokenEndpoint::token(request.number + 1);
        Reply::with(
            200,
            "",
            json!({ "access_token": token, "expires_in": "1" }).to_string().as_bytes(),
        )
    });
    let world = World::new();
    let _engine = world.trigger(&oauth2(&tokens.url, "s"), "").start();
    eventually("a second token", || {
        world.insert(1);
        world.receiver.requests().iter().any(|request| request.header("authorization") != bearer(1))
    });
}

#[test]
fn a_failing_token_endpoint_is_named_and_not_hammered_and_no_secret_is_kept() {
    let tokens = TokenEndpoint::start(3600);
    let garbled = Receiver::new(|_| Reply::with(200, "", br#"{"token": "hunter2"}"#));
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

#[test]
fn a_receiver_that_forbids_every_event_does_not_use_up_tokens() {
    let tokens = TokenEndpoint::start(3600);
    let world = World::with(Receiver::new(|_| Reply::after(100, 403)));
    let keys = oauth2(&tokens.0.url, TokenEndpoint::SECRET);
    world.trigger(&format!("{keys}, retry: {{ max_attempts: 1 }}"), "concurrency: 1");
    world.once().insert(10);
    let started = Instant::now();
    world.once();
    let allowed = 2..=2 + started.elapsed().as_secs() as usize / 60;
    assert!(allowed.contains(&tokens.0.count()), "{}", tokens.0.count());
}

#[test]
fn a_token_is_used_however_its_reply_strays_from_the_rfc() {
    let replies = [
        r#""token_type": "Bearer", "expires_in": "86400""#,
        r#""token_type": "Bearer", "expires_in": 3599.5"#,
        r#""token_type": "Bearer", "scope": ["a", "b"]"#,
        r#""expires_in": 3600"#,
        r#""token_type": null, "expires_in": -1, "refresh_token": false"#,
        r#""expires_in": 1e300"#,
    ];
    let tokens = Receiver::new(move |request| {
        let fields = replies[request.path[1..].parse::<usize>().unwrap()];
        Reply::with(200, "", format!(r#"{{"access_token": "abc", {fields}}}"#).as_bytes())
    });
    let triggers = Vec::from_iter((0..replies.len()).map(|n| {
        format!("t{n}: {{ table: t, TO, {} }}", oauth2(&format!("{}/{n}", tokens.url), "s"))
    }));
    let world = World::new();
    world.configure(&format!("triggers: {{ {} }}", triggers.join(", "))).once().insert(1);
    let requests = world.once().receiver.requests();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|request| request.header("authorization"))),
        replies.map(|_| "Bearer abc")
    );
}

#[test]
fn the_credentials_can_go_in_the_form_with_further_fields() {
    let tokens = Receiver::new(|_| Reply::with(200, "", br#"{"access_token": "abc"}"#));
    let world = World::new();
    let configure = |params: &str| {
        let keys = format!(
            "oauth2: {{ token_url: '{}', client_id: shop, client_secret: 'a&b', auth_method: body, params: {params} }}",
            tokens.url
        );
        world.trigger(&keys, "")
    };
    configure("{ resource: ['api://a', b], tenant: x }").once().insert(1);
    assert_eq!(world.once().receiver.count(), 1);
    let request = &tokens.requests()[0];
    let mut fields = Vec::from_iter(request.body().split('&'));
    fields.sort_unstable();
    assert_eq!(
        (fields.join(" ").as_str(), request.header("authorization")),
        (
            "client_id=shop client_secret=a%26b grant_type=client_credentials resource=api%3A%2F%2Fa resource=b tenant=x",
            ""
        )
    );
    configure("{ scope: a }").run("check").fails(2, &["oauth2.params.scope", "remove it here"]);
}
