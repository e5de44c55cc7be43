//! A healthy destination beside slow, silent and failing ones.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Instant;

use graphpg_events_pg::throwaway::free_port;

use super::DELIVERED;
use crate::support::*;

/// Each path gets one slow reply, and none after that. So the slots that a slow destination takes
/// never come back, and a healthy one gets through only with those that were kept from it.
fn slow_and_then_silent() -> Receiver {
    let answered = Mutex::new(HashSet::new());
    Receiver::new(move |request| {
        let is_first = answered.lock().unwrap().insert(request.path.clone());
        if is_first { Reply::after(600, 200) } else { Reply::Silence }
    })
}

/// Makes endpoints at the paths `/1`, `/2` and so on. `tenant` is SQL, in which `g` is that number.
fn create_endpoints(world: &World, count: usize, tenant: &str, url: &str) {
    world.sql(&format!(
        "SELECT ge.create_endpoint({tenant}, '{url}/' || g) FROM generate_series(1, {count}) g"
    ));
}

#[test]
fn slow_tenants_leave_slots_for_a_healthy_one() {
    let (world, slow) = (World::new(), slow_and_then_silent());
    let healthy = world.webhooks("timeout: 1h").once().endpoint("healthy", "/");
    create_endpoints(&world, 100, "g::text", &slow.url);
    world.sql("SELECT ge.send((g % 100 + 1)::text, 'e', '1') FROM generate_series(1, 2000) g");
    let _engine = world.start();
    slow.wait(150);
    world.sql("SELECT ge.send('healthy', 'e', '1') FROM generate_series(1, 100)");
    world.until_delivered_while_quick(100, &format!("endpoint_id = '{healthy}'"));
}

/// Starts the trigger `t`, and ten on the table `u` that go to `slow`.
fn start_beside_slow_triggers(world: &World, slow: &Receiver) -> Engine {
    world.sql("CREATE TABLE u (id int)");
    let others: String = (0..10)
        .map(|n| format!("u{n}: {{ table: u, url: '{}/{n}', timeout: 1h }},", slow.url))
        .collect();
    world.configure(&format!("triggers: {{ {others} t: {{ table: t, TO }} }}")).start()
}

#[test]
fn slow_triggers_leave_a_slot_for_a_healthy_one() {
    let (world, slow) = (World::new(), slow_and_then_silent());
    let _engine = start_beside_slow_triggers(&world, &slow);
    world.insert(1);
    world.settle();
    world.sql("INSERT INTO u SELECT generate_series(1, 100)");
    slow.wait(6);
    world.insert(100);
    world.until_delivered_while_quick(101, "trigger_name = 't'");
}

#[test]
fn one_slow_reply_does_not_put_a_quick_trigger_among_the_slow_ones() {
    let world = World::with(Receiver::new(|request| {
        Reply::after(if request.number == 1 { 1100 } else { 0 }, 200)
    }));
    let slow = slow_and_then_silent();
    let _engine = start_beside_slow_triggers(&world, &slow);
    for _ in 0..2 {
        world.insert(1);
        world.settle();
    }
    world.sql("INSERT INTO u SELECT generate_series(1, 100)");
    slow.wait(6);
    world.insert(100);
    // A machine that stalls can make a second reply slow.
    let is_done =
        "SELECT count(*) = 102 OR count(*) FILTER (WHERE duration_ms >= 500) > 1 FROM ge.event
        WHERE status = 'delivered' AND trigger_name = 't'";
    world.until(is_done, "t");
}

#[test]
fn a_tenant_gains_no_slots_by_having_many_endpoints() {
    let (world, silent) = (World::new(), Receiver::new(|_| Reply::Silence));
    let _engine = world.webhooks("timeout: 1h").start();
    create_endpoints(&world, 500, "'large'", &silent.url);
    world.sql("SELECT ge.send('large', 'e', '1')");
    silent.wait(32);
    world.endpoint("healthy", "/");
    world.sql("SELECT ge.send('healthy', 'e', '1') FROM generate_series(1, 100)");
    world.until(DELIVERED, "100");
    assert_eq!(silent.count(), 32);
}

#[test]
fn one_tenants_large_payloads_leave_room_for_anothers() {
    let (world, silent) = (World::new(), Receiver::new(|_| Reply::Silence));
    let _engine = world.webhooks("timeout: 1h").start();
    create_endpoints(&world, 14, "'large'", &silent.url);
    world.sql("SELECT ge.send('large', 'e', to_jsonb(repeat('x', 8000000)))");
    silent.wait(6);
    world.endpoint("healthy", "/");
    world.sql(
        "SELECT ge.send('healthy', 'e', to_jsonb(repeat('x', 1000000))) FROM generate_series(1, 5)",
    );
    world.until(DELIVERED, "5");
    assert!(silent.count() <= 8, "{}", silent.count());
}

#[test]
fn failing_endpoints_are_counted_in_the_log_and_not_listed() {
    let world = World::new();
    let engine = world.webhooks("retry: { backoff: 1h }").start();
    create_endpoints(&world, 500, "'acme'", &format!("http://127.0.0.1:{}", free_port().unwrap()));
    let started = Instant::now();
    world.sql("SELECT ge.send('acme', 'e', '1')");
    world.until("SELECT sum(attempts) FROM ge.event", "500");
    let log = engine.stop();
    let counts = log.split("failures=").skip(1).map(|rest| rest.split(' ').next().unwrap());
    let counted: usize = counts.map(|count| count.parse::<usize>().unwrap()).sum();
    // Five failures are listed in every five seconds.
    let periods = started.elapsed().as_secs() as usize / 5 + 1;
    assert!(counted + 5 * periods >= 500, "{log}");
    assert_eq!(counted + log.matches("delivery failed").count(), 500);
}

#[test]
fn a_gone_endpoint_is_logged_with_its_tenant_and_counted() {
    let world = World::with(Receiver::new(|_| Reply::Status(410)));
    let engine = world.webhooks("").start();
    world.endpoint("acme", "/");
    world.sql("SELECT ge.send('acme', 'e', '1')");
    eventually("the count", || engine.metric("endpoints_disabled_total", "") == 1.0);
    let log = engine.stop();
    assert_has(&log, &["the endpoint is now disabled", "it answered 410 Gone", "acme"]);
    assert!(!log.contains("next try"), "{log}");
}
