//! The life of an endpoint, and the address guard.

use crate::support::*;

fn send(world: &World, payload: u32) {
    world.sql(&format!("SELECT ge.send('acme', 'e', '{payload}')"));
}

#[test]
fn both_secrets_sign_during_a_rotation_and_then_only_the_new_one() {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let id = world.endpoint("acme", "/");
    let rotate = |grace: &str| {
        world.sql(&format!(
            "SELECT secret FROM ge.rotate_endpoint_secret('acme', '{id}', '{grace}')"
        ))
    };
    let secrets = [SECRET.to_owned(), rotate("1 hour"), rotate("1 hour")];
    send(&world, 1);
    assert!(secrets.iter().all(|secret| world.receiver.wait(1)[0].verifies(secret)));

    let newest = rotate("200 ms");
    world.until(
        "SELECT (retired_secrets #>> '{0,until}')::timestamptz < now() FROM ge.endpoint",
        "t",
    );
    send(&world, 2);
    let request = &world.receiver.wait(2)[1];
    assert!(request.verifies(&newest) && !secrets.iter().any(|secret| request.verifies(secret)));
}

#[test]
fn a_gone_endpoint_is_disabled_and_once_recovered_gets_what_it_missed_once() {
    let world = World::with(Receiver::new(|request| {
        match (&*request.path, request.json()["data"].as_u64()) {
            ("/old", Some(1)) => Reply::Status(500),
            ("/old", Some(2)) => Reply::Status(410),
            _ => Reply::Status(200),
        }
    }));
    let _engine = world.webhooks("retry: { backoff: 1h }").start();
    let id = world.endpoint("acme", "/old");
    for payload in [0, 1] {
        send(&world, payload);
        world.until("SELECT min(attempts) FROM ge.event", "1");
    }
    send(&world, 2);
    world.until("SELECT enabled, disabled_reason FROM ge.endpoint", "f|it answered 410 Gone");
    assert_eq!(world.bodies().len(), 3);
    assert_eq!(
        world.sql("SELECT status_code, error LIKE '%HTTP%' FROM ge.attempt ORDER BY 1"),
        "200|\n410|t\n500|t"
    );
    assert_eq!(world.sql("SELECT delivery_count FROM ge.send('acme', 'e', '3')"), "0");

    let recover = format!("SELECT ge.recover_endpoint('acme', '{id}', '-infinity')");
    assert_has(&world.refusal(&recover), &["enable it"]);
    world.sql(&format!(
        "SELECT ge.update_endpoint('acme', '{id}', '{{\"enabled\": true, \"url\": \"{}/new\"}}')",
        world.receiver.url
    ));
    assert_eq!([world.sql(&recover), world.sql(&recover)], ["3", "0"]);
    assert_eq!(
        world.bodies().iter().map(|body| body["data"].clone()).collect::<Value>(),
        json!([1, 2, 3])
    );

    world.sql(&format!("UPDATE ge.event SET status = 'pending', deliver_at = now() + '1 day'; SELECT ge.delete_endpoint('acme', '{id}')"));
    assert_eq!(world.sql("DELETE FROM ge.event; SELECT count(*) FROM ge.attempt"), "0");
}

#[test]
fn only_unbroken_failure_disables() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.json()["data"] == 0 { 200 } else { 500 })
    }));
    let _engine = world.webhooks("disable_after: 1h, retry: { max_attempts: 1 }").start();
    world.endpoint("acme", "/");
    let state = "SELECT enabled, failing_since IS NOT NULL FROM ge.endpoint";
    for (payload, expected) in [(1, "t|t"), (0, "t|f"), (1, "t|t"), (1, "f|t")] {
        world.sql("UPDATE ge.endpoint SET failing_since = failing_since - interval '2 hours'");
        send(&world, payload);
        world.until(state, expected);
    }
}

#[test]
fn what_waited_for_a_deleted_endpoint_is_never_sent() {
    let world = World::new();
    let id = world.webhooks("").once().endpoint("acme", "/");
    send(&world, 1);
    let sender = world.session();
    sender.sql("BEGIN; SELECT ge.send('acme', 'e', '2')");
    assert_eq!(world.sql(&format!("SELECT ge.delete_endpoint('acme', '{id}')")), "t");
    sender.sql("COMMIT");
    assert_eq!(
        world.once().sql("SELECT status, last_error, count(*) FROM ge.event GROUP BY 1, 2"),
        "dead|the endpoint was deleted|2"
    );
    assert_eq!(world.receiver.count(), 0);
}

#[test]
fn changing_endpoints_under_load_fails_no_caller() {
    let world = World::with(Receiver::new(|_| {
        Reply::Status([200, 200, 500, 410][rand::random_range(0..4)])
    }));
    let engine = world.webhooks("retry: { backoff: 1ms, max_attempts: 3 }").start();
    let done = Gate::default();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let session = world.session();
                while !done.is_open() {
                    session.sql("BEGIN; SELECT ge.send('acme', 'e', '1'); SELECT pg_sleep(0.005), ge.send('acme', 'e', '2'); COMMIT");
                }
            });
        }
        let changes = scope.spawn(|| {
            for round in 1..=20 {
                let id = world.endpoint("acme", "/");
                let update = |enabled: bool| {
                    format!(
                        "SELECT ge.update_endpoint('acme', '{id}', '{{\"enabled\": {enabled}}}')"
                    )
                };
                world.receiver.wait(round);
                world.sql(&update(false));
                world.sql(&format!(
                    "{}; SELECT ge.recover_endpoint('acme', '{id}', '-infinity'), pg_sleep(0.02)",
                    update(true)
                ));
                world.sql(&format!(
                    "SELECT pg_sleep(0.02); SELECT ge.delete_endpoint('acme', '{id}')"
                ));
            }
        });
        let result = changes.join();
        done.open();
        result.unwrap();
    });
    world.settle();
    assert!(!engine.stop().contains("cannot claim"));
}

#[test]
fn loopback_is_refused_in_every_spelling_until_it_is_allowed() {
    let world = World::new();
    let hosts = [
        "127.0.0.1",
        "localhost",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "127.1",
        "[::ffff:127.0.0.1]",
        "[::ffff:7f00:1]",
        "example.com@127.0.0.1",
    ];
    world.configure("triggers: { t: { table: t, TO } }, webhooks: { retry: { max_attempts: 1 } }, actors: { dispatcher_threads: 1 }");
    let engine = world.start();
    // Leaves an open connection to the same address, which endpoints must not get to use.
    world.insert(1);
    assert_eq!(world.bodies().len(), 1);
    for host in hosts {
        world.sql(&format!(
            "SELECT ge.create_endpoint('acme', 'http://{host}:{}/')",
            world.receiver.port
        ));
    }
    send(&world, 1);
    assert_eq!((world.bodies().len(), world.receiver.connections().0), (0, 1));
    assert_eq!(
        world.sql("SELECT count(*) FROM ge.event WHERE last_error LIKE '%allow_networks%'"),
        hosts.len().to_string()
    );

    engine.stop();
    world
        .configure("webhooks: { allow_networks: [127.0.0.1/32] }")
        .run("replay --status dead")
        .ok();
    assert_eq!(world.once().bodies().len(), hosts.len());
}
