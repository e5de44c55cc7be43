//! What `cancel_message` withdraws, and what it must not.

use super::*;

fn cancel(message: &str) -> String {
    format!("SELECT ge.cancel_message('acme', '{message}')")
}

#[test]
fn it_withdraws_what_has_had_no_request_and_nothing_sends_that_later() {
    let gate = Gate::default();
    let (world, tried) = with_endpoint(failing_until(&gate), "retry: { max_attempts: 1 }");
    let [paused, dead, missed] =
        ["/paused", "/dead", "/missed"].map(|path| world.endpoint("acme", path));
    world.sql(&format!("SELECT ge.pause('{paused}')"));
    patch(&world, &missed, r#"{"enabled": false}"#);
    let message = world.sql("SELECT message_id FROM ge.send('acme', 'e', '1')");
    patch(&world, &dead, r#"{"enabled": false}"#);
    assert_eq!(arrived(world.once()), "1");

    let role = world.role("app");
    world.sql(&format!("SELECT ge.grant_access('{role}', 'send')"));
    let app = world.session_of(&role);
    assert_eq!(
        app.sql(&format!(
            "SELECT ge.cancel_message('globex', '{message}'), ge.cancel_message('acme', 'msg_0')"
        )),
        "f|f"
    );
    assert_eq!([(); 2].map(|()| app.sql(&cancel(&message))), ["t", "f"]);
    assert_eq!(world.sql("SELECT endpoint_id FROM ge.event"), tried);

    gate.open();
    for id in [&tried, &paused, &dead, &missed] {
        patch(&world, id, r#"{"enabled": true}"#);
        assert_eq!(
            world.sql(&format!(
                "SELECT ge.resume('{id}'); SELECT ge.recover_endpoint('acme', '{id}', '-infinity')"
            )),
            "0"
        );
        assert_has(
            &world.refusal(&format!("SELECT ge.resend('acme', '{id}', '{message}')")),
            &["was cancelled"],
        );
    }
    assert_eq!(world.sql("SELECT ge.replay(ARRAY(SELECT id FROM ge.event))"), "0");
    world.sql("UPDATE ge.event SET status = 'pending', attempts = 0, deliver_at = now()");
    assert_eq!(arrived(world.once()), "");
}

#[test]
fn a_request_that_has_started_counts_even_after_a_crash_and_a_sweep() {
    let (world, id) = with_endpoint(Receiver::new(|_| Reply::Silence), "timeout: 1h");
    let send = |arguments: &str| {
        world.sql(&format!("SELECT message_id FROM ge.send('acme', 'e', '1'{arguments})"))
    };
    let (plain, scheduled) = (send(""), send(", deliver_at => now()"));
    let sessions = [(); 2].map(|()| world.session());
    for session in &sessions {
        session.sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM ge.event");
    }
    let engine = world.start();
    world.receiver.wait(2);
    assert_eq!(sessions[0].sql(&cancel(&plain)), "f");
    assert_has(&sessions[1].refusal(&cancel(&scheduled)), &["40001"]);
    for session in &sessions {
        session.sql("ROLLBACK");
    }
    assert_eq!(world.sql(&cancel(&plain)), "f");

    drop(engine);
    world.sql(&format!(
        "SELECT ge.pause('{id}'); UPDATE ge.lease SET until = now() - interval '1 hour'"
    ));
    assert_eq!(world.once().sql(&cancel(&scheduled)), "f");
    world.sql("UPDATE ge.event SET status = 'delivered'");
    assert_eq!(world.once().sql("SELECT count(*) FROM ge.lease"), "0");
}

#[test]
fn it_works_in_the_senders_transaction_and_takes_a_message_out_of_its_burst() {
    let (world, _) = with_endpoint(Receiver::ok(), "");
    world.sql("BEGIN ISOLATION LEVEL SERIALIZABLE");
    assert_eq!(
        world.sql(&cancel(&world.sql("SELECT message_id FROM ge.send('acme', 'e', '0')"))),
        "t"
    );
    let burst = world.sql("SELECT message_id FROM generate_series(1, 3) n, ge.send('acme', 'e', to_jsonb(n), ordering_key => 'k', debounce => '1h')");
    world.sql("COMMIT");
    assert_eq!(world.sql(&cancel(burst.lines().last().unwrap())), "t");
    an_hour_passes(&world);
    assert_eq!(arrived(world.once()), "2");
}

#[test]
fn a_scheduled_messages_claim_outlives_a_crash_of_the_database() {
    let server = own_server("wal_writer_delay = 10s");
    let mut world = World::on(&server, "", Receiver::new(|_| Reply::Silence));
    world.webhooks("timeout: 1h").once().endpoint("acme", "/");
    let engine = world.start();
    let message =
        world.sql("SELECT message_id FROM ge.send('acme', 'e', '1', deliver_at => now())");
    world.receiver.wait(1);
    drop(engine);
    server.control(&["restart", "--mode=immediate"]).unwrap();
    world.reconnect();
    assert_eq!(world.sql(&cancel(&message)), "f");
}
