//! A fetched request is the one that would have been sent.

use super::*;

#[test]
fn it_has_the_body_and_the_headers_that_a_url_gets() {
    let world = World::new();
    world.configure(
        r#"triggers: { t: { table: t, include: [id], send: { tenant_column: id, event_type: row } } },
        webhooks: { listen: '127.0.0.1:0', allow_networks: [127.0.0.0/8], headers: { X-Type: "{type}" },
            versions: { old: { transform: "SELECT jsonb_build_object('was', event -> 'data')" } }, default_version: old }"#,
    );
    let (engine, api) = world.start_with_api_token();
    let fetcher = Fetcher::new(&world, &api, "1");
    world.endpoint("1", "/");
    world.sql(r#"SELECT ge.update_endpoint('1', id, '{"signature": "github", "headers": {"X-Own": "é"}, "filter": {"n": {"$neq": 2}}}') FROM ge.endpoint"#);
    world.sql(r#"SELECT ge.send('1', 'e', jsonb_build_object('n', n)) FROM generate_series(1, 2) n; INSERT INTO t (v) VALUES ('kept back')"#);

    let (fetched, sent) = (fetcher.next(2), world.receiver.wait(2));
    for one in &fetched {
        let (headers, text) = (&one["headers"], one["body"].as_str().unwrap());
        let twin = sent.iter().find(|request| headers["webhook-id"] == request.id()).unwrap();
        assert_eq!(text, twin.body());
        for name in ["content-type", "X-Type", "X-Hub-Signature-256"] {
            assert_eq!(headers[name], twin.header(name), "{name}");
        }
        assert_eq!(headers["X-Own"], "é");
        let header = |name: &str| headers[name].as_str().unwrap();
        let (secret, time) =
            (SECRET.parse().unwrap(), header("webhook-timestamp").parse().unwrap());
        assert_eq!(
            header("webhook-signature"),
            graphpg_events_signer::sign(&[secret], twin.id(), time, text.as_bytes())
        );
        assert!(text.starts_with(r#"{"was":"#) && !text.contains("kept back"), "{text}");
    }
    fetcher.report(&fetched, 200);
    assert_eq!(fetcher.now(), [""; 0]);
    let ends = "SELECT status, attempts, status_code, skip_reason, count(*) FROM ge.event GROUP BY 1, 2, 3, 4 ORDER BY 2";
    world.until(ends, "delivered|0||filtered|2\ndelivered|1|200||4");
    eventually("the metrics", || engine.metric("deliveries_total", "\"delivered\"") == 4.0);
    assert_eq!(engine.metric("deliveries_total", "\"skipped\""), 2.0);
}

#[test]
fn a_key_has_one_request_out_at_a_time_and_a_burst_is_merged() {
    let (world, _engine, fetcher) = start("retry: { backoff: 1h }");
    for (data, key) in [("1", "a"), ("2", "a"), ("3", "b"), ("4", "b")] {
        send(&world, data, &format!(", ordering_key => '{key}'"));
    }
    let heads = fetcher.now();
    assert_eq!([data(&heads), data(&fetcher.now())], ["1 3", ""]);
    fetcher.report(&heads[..1], 500);
    assert_eq!(data(&fetcher.poll(json!({"results": results(&heads[1..], 200)}))), "4");
    assert_eq!(data(&fetcher.now()), "");

    world.sql("SELECT ge.send('acme', 'e', to_jsonb(n), ordering_key => 'c', debounce => '0.1 s') FROM generate_series(5, 9) n");
    assert_eq!(data(&fetcher.next(1)), "9");
    assert_eq!(world.sql("SELECT count(*) FROM ge.event WHERE skip_reason = 'merged'"), "4");
}

#[test]
fn many_events_behind_a_failing_key_hold_no_others_back() {
    let (world, _engine, fetcher) = start("retry: { backoff: 1h }");
    world.sql("SELECT ge.send('acme', 'e', to_jsonb(n), ordering_key => 'stuck') FROM generate_series(1, 2000) n");
    world.sql("SELECT ge.send('acme', 'e', to_jsonb(-n), ordering_key => 'free') FROM generate_series(1, 4) n");
    let heads = fetcher.next(2);
    assert_eq!(data(&heads), "1 -1");
    fetcher.report(&heads[..1], 500);
    let mut last = heads[1..].to_vec();
    for expected in ["-2", "-3", "-4"] {
        fetcher.report(&last, 200);
        last = fetcher.next(1);
        assert_eq!(data(&last), expected);
    }
    world.run("replay --status pending").ok();
    assert_eq!(data(&fetcher.next(1)), "1");
}

#[test]
fn an_answer_keeps_to_the_limit_the_size_and_the_rate() {
    let (world, _engine, fetcher) = start("");
    world.sql("SELECT ge.send('acme', 'e', to_jsonb(n)) FROM generate_series(1, 60) n");
    assert_eq!(data(&fetcher.poll(json!({"limit": 3}))), "1 2 3");
    assert_eq!(fetcher.poll(json!({})).len(), 50);
    fetcher.patch(&world, json!({"rate_limit": 0.001}));
    assert_eq!([data(&fetcher.now()), data(&fetcher.now())], ["54", ""]);
    fetcher.patch(&world, json!({"rate_limit": null}));
    assert_eq!(data(&fetcher.now()), "55 56 57 58 59 60");

    world.sql(
        "SELECT ge.send('acme', 'e', to_jsonb(repeat('x', 600000))) FROM generate_series(1, 3)",
    );
    assert_eq!([fetcher.now().len(), fetcher.now().len()], [2, 1]);
    assert_eq!(world.sql("SELECT max(attempts) FROM ge.event"), "0");
}

#[test]
fn a_fetcher_that_never_reports_gets_only_so_many() {
    let (world, _engine, fetcher) = start("fetch_timeout: 1h");
    world.sql("SELECT count(ge.send('acme', 'e', to_jsonb(n))) FROM generate_series(1, 5002) n");
    let mut fetched = Vec::new();
    eventually("all that it may have", || {
        fetched.extend(fetcher.poll(json!({"limit": 1000})));
        fetched.len() >= 5000
    });
    assert_eq!((fetched.len(), fetcher.now().len()), (5000, 0));
    fetcher.report(&fetched[..1], 200);
    assert_eq!(data(&fetcher.next(1)), "5001");
}

#[test]
fn an_endpoint_can_change_between_fetching_and_a_url() {
    let (world, _engine, fetcher) = start("");
    (1..=3).for_each(|number| send(&world, number, ""));
    let first = fetcher.poll(json!({"limit": 1}));
    let waits = |number: usize| {
        let id = world.sql(&format!("SELECT id FROM ge.event ORDER BY id OFFSET {number} LIMIT 1"));
        world.run(&format!("show {id}")).ok()
    };
    assert_has(&waits(0), &["fetched, and its result"]);
    assert_has(&waits(1), &["waiting to be fetched"]);
    assert_eq!(world.sql("SELECT events, oldest_due_seconds FROM ge.measure_backlog()"), "3|0");

    fetcher.patch(&world, json!({"url": world.receiver.url}));
    world.receiver.wait(2);
    fetcher.report(&first, 200);
    assert_has(&fetcher.api.expect(409, &fetcher.route(), "").to_string(), &["sent to its URL"]);
    world.settle();
    fetcher.patch(&world, json!({"url": "poll:"}));
    send(&world, 4, "");
    assert_eq!((data(&fetcher.next(1)), world.receiver.count()), ("4".into(), 2));
}

#[test]
fn a_message_that_commits_late_is_not_passed_over() {
    let (world, _engine, fetcher) = start("");
    let slow = world.session();
    slow.sql("BEGIN; SELECT ge.send('acme', 'e', '1')");
    (2..=3).for_each(|number| send(&world, number, ""));
    fetcher.report(&fetcher.next(2), 200);
    slow.sql("COMMIT");
    assert_eq!(data(&fetcher.next(1)), "1");
}
