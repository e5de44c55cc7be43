//! Rate limits, backing off after a 429, and the engine's own shortages.

use std::process::Command;
use std::time::Duration;

use super::DELIVERED;
use crate::support::*;

#[test]
fn under_a_rate_limit_nothing_is_saved_up_while_the_receiver_stalls() {
    let gate = Gate::default();
    let held = gate.clone();
    let (world, clock) = (World::with(Receiver::new(move |_| held.pass(200))), Receiver::ok());
    world.configure(
        "triggers: { t: { table: t, TO, rate_limit: 20, concurrency: 4, timeout: 1h } }, webhooks: { allow_networks: [127.0.0.1] }",
    );
    let _engine = world.start();
    world.insert(30);
    world.receiver.wait(4);
    // While this endpoint gets its events, the trigger's bucket would fill ten times.
    world.sql(&format!("SELECT ge.update_endpoint('clock', id, '{{\"rate_limit\": 20}}') FROM ge.create_endpoint('clock', '{}')", clock.url));
    world.sql("SELECT ge.send('clock', 'e', '1') FROM generate_series(1, 22)");
    clock.wait(22);
    let taken = "SELECT filled_at < (SELECT min(created_at) + '500 ms' FROM ge.message) FROM ge.bucket WHERE destination = 't'";
    assert_eq!(world.sql(taken), "t");
    gate.open();
    world.settle();
}

#[test]
fn a_429_throttles_its_destination_and_costs_only_its_own_attempt() {
    for (header, retry, seconds) in [
        ("retry-after: 50\r\n", "", 50),
        ("retry-after: 3600\r\n", "", 60),
        ("retry-after: 3600\r\n", "max_backoff: 40s", 40),
        ("", "backoff: 30s", 30),
    ] {
        let world = World::with(Receiver::new(move |_| Reply::with(429, header, b"")));
        world.trigger(&format!("concurrency: 1, retry: {{ {retry} }}"), "").once().insert(300);
        // The second run stands for another instance.
        assert_eq!(world.once().once().receiver.count(), 1);
        assert_eq!(
            world.sql("SELECT sum(attempts), (SELECT count(*) FROM ge.lease) FROM ge.event"),
            "1|0"
        );
        let backoff = "SELECT round(date_part('epoch', until - attempted_at) / 10) * 10 FROM ge.throttle, ge.event WHERE attempts = 1";
        assert_eq!(world.sql(backoff), seconds.to_string());
    }
}

#[test]
fn delivery_goes_on_by_itself_when_the_backoff_after_a_429_ends() {
    let refused = Gate::default();
    let world = World::with(Receiver::new(move |_| {
        if refused.is_open() {
            return Reply::Status(200);
        }
        refused.open();
        Reply::with(429, "retry-after: 2\r\n", b"")
    }));
    let _engine = world.trigger("concurrency: 1, retry: { backoff: 1h }", "poll: 1h").start();
    world.insert(20);
    world.until(DELIVERED, "19");
    let requests = world.receiver.requests();
    assert!(requests[1].at.duration_since(requests[0].at).unwrap() >= Duration::from_secs(2));
}

#[test]
fn too_few_descriptors_cost_no_attempt_and_are_reported_once() {
    let world = World::with(Receiver::new(|_| Reply::after(200, 200)));
    world.webhooks("max_in_flight: 500, retry: { max_attempts: 1 }").once();
    world.sql(&format!("SELECT ge.create_endpoint(g::text, '{}'), ge.send(g::text, 'e', '1') FROM generate_series(1, 400) g", world.receiver.url));
    let mut limited = Command::new("sh");
    limited.args(["-c", "ulimit -n 256 && exec \"$0\""]).arg(built("graphpg-events").get_program());
    let engine = Engine::spawn(&mut world.command_of(limited, "")).ready();
    world.settle();
    assert_eq!(world.sql(DELIVERED), "400");
    assert_eq!(engine.stop().matches("webhooks.max_in_flight is taken as 64").count(), 1);
}
