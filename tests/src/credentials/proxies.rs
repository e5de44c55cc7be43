use std::time::Instant;

use crate::support::*;

fn send_to(world: &World, urls: &[&str]) {
    for url in urls {
        world.sql(&format!("SELECT ge.create_endpoint('acme', '{url}')"));
    }
    world.sql("SELECT ge.send('acme', 'e', '1')");
}

#[test]
fn the_files_destinations_go_through_the_proxy_unless_no_proxy_names_them() {
    let (world, authority, proxy) = (World::new(), Authority::new(), Tinyproxy::start());
    let secure = Receiver::start(Some(authority.server("localhost")), |_| Reply::Status(200));
    world.write("ca.pem", authority.pem());
    let file = |no_proxy: &str| {
        world.configure(&format!(
            "triggers: {{ plain: {{ table: t, TO }}, secure: {{ table: t, url: '{}' }} }}, delivery: {{ ca_file: ca.pem, proxy: '{}', no_proxy: [{no_proxy}] }}",
            secure.url,
            proxy.url("hunter2")
        ))
    };
    file(".internal").once().insert(1);
    assert!(world.once().receiver.wait(1)[0].verifies(SECRET) && secure.count() == 1);
    let mut seen = proxy.requests();
    seen.sort();
    assert_eq!(
        seen,
        [
            format!("CONNECT localhost:{} HTTP/1.1", secure.port),
            format!("POST {}/ HTTP/1.1", world.receiver.url)
        ]
    );

    file("localhost, 127.0.0.0/8").insert(1);
    Finished::run(world.command("run --once").env("HTTP_PROXY", proxy.url("hunter2"))).ok();
    assert_eq!((world.receiver.count(), secure.count(), proxy.requests().len()), (2, 2, 2));
    assert!(
        world
            .receiver
            .requests()
            .iter()
            .all(|request| request.header("proxy-authorization").is_empty())
    );
}

#[test]
fn a_token_is_fetched_through_the_proxy() {
    let (world, proxy, tokens) = (World::new(), Tinyproxy::start(), TokenEndpoint::start(3600));
    let oauth2 = format!(
        "oauth2: {{ token_url: '{}/token?a=b', client_id: shop, client_secret: '{}' }}",
        tokens.0.url,
        TokenEndpoint::SECRET
    );
    world.trigger(&oauth2, &format!("proxy: '{}'", proxy.url("hunter2"))).once();
    world.insert(1);
    assert_has(
        world.once().receiver.wait(1)[0].header("authorization"),
        &[&TokenEndpoint::token(1)],
    );
    assert_eq!(proxy.requests()[0], format!("POST {}/token?a=b HTTP/1.1", tokens.0.url));
}

#[test]
fn a_wrong_password_is_told_from_a_receivers_401_when_the_proxy_forwards() {
    let (world, proxy) = (World::with(Receiver::new(|_| Reply::Status(401))), Tinyproxy::start());
    for (password, cause) in [
        ("wrong", "check the user and password in delivery.proxy"),
        ("hunter2", "the receiver or the proxy answered HTTP 401"),
    ] {
        world
            .trigger("retry: { max_attempts: 1 }", &format!("proxy: '{}'", proxy.url(password)))
            .once()
            .sql("DELETE FROM ge.event");
        world.insert(20);
        let errors = world.once().sql("SELECT last_error FROM ge.event");
        assert_eq!(errors.matches(cause).count(), 20, "{errors}");
    }
}

#[test]
fn a_tenants_request_is_tunnelled_to_the_address_that_the_guard_has_judged() {
    let (world, authority, proxy) = (World::new(), Authority::new(), Tinyproxy::start());
    let secure = Receiver::start(Some(authority.server("localhost")), |_| Reply::Status(200));
    world.write("ca.pem", authority.pem());
    world.configure(&format!(
        "webhooks: {{ allow_networks: [127.0.0.1], retry: {{ max_attempts: 1 }} }}, delivery: {{ ca_file: ca.pem, proxy: '{}', no_proxy: [127.0.0.3] }}",
        proxy.url("hunter2")
    ));
    let port = world.receiver.port;
    let urls = [
        format!("http://localhost:{port}"),
        secure.url.clone(),
        format!("http://127.0.0.2:{port}"),
        format!("http://127.0.0.3:{port}"),
    ];
    send_to(world.once(), &urls.each_ref().map(String::as_str));
    assert_eq!(world.once().receiver.wait(1)[0].header("host"), format!("localhost:{port}"));
    assert_eq!(secure.count(), 1);

    let mut seen = proxy.requests();
    let mut expected = [port, secure.port].map(|port| format!("CONNECT 127.0.0.1:{port} HTTP/1.1"));
    seen.sort();
    expected.sort();
    assert_eq!(seen, expected);
    assert_eq!(
        world.sql(
            "SELECT count(*) FROM ge.event WHERE last_error LIKE '%the address is not public%'"
        ),
        "2"
    );
}

#[test]
fn a_failing_proxy_is_named_and_not_hammered_and_counts_against_no_endpoint() {
    let proxy = Tinyproxy::start();
    for (url, cause) in [
        (proxy.url("hunter3"), "check the user and password in delivery.proxy"),
        (proxy.url("hunter2"), "the proxy answered CONNECT with HTTP 5"),
        ("http://shop:hunter2@127.0.0.1:1".into(), "cannot connect to the proxy"),
    ] {
        let world = World::new();
        world.configure(&format!(
            "webhooks: {{ allow_networks: [127.0.0.1], concurrency: 1, disable_after: 0s, retry: {{ max_attempts: 1 }} }}, delivery: {{ proxy: '{url}' }}"
        ));
        send_to(world.once(), &["http://127.0.0.1:1"]);
        world.sql("SELECT ge.send('acme', 'e', '1') FROM generate_series(1, 100)");
        let (started, asked_before) = (Instant::now(), proxy.requests().len());
        let run = Finished::run(world.command("run --once").env("RUST_LOG", "trace"));
        assert!(
            (proxy.requests().len() - asked_before) as f64 <= 1.0 + started.elapsed().as_secs_f64()
        );
        assert_has(
            &world.sql("SELECT DISTINCT status, attempts, last_error FROM ge.event"),
            &["dead|1|", cause],
        );
        assert_eq!(world.sql("SELECT enabled, failing_since FROM ge.endpoint"), "t|");
        assert!(!format!("{run:?} {}", world.dump(&[])).contains("hunter"));
    }
}
