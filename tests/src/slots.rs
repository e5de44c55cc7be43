//! How much runs at once, and who gets the slots.

use crate::support::*;

fn slow() -> Receiver {
    Receiver::new(|_| Reply::after(100, 200))
}

/// Delivers one load after another until the receivers have had this many requests at once, which
/// must then be the maximum that they have had. On a slow machine a load can pass without filling the slots.
#[track_caller]
fn assert_peaks(world: &World, load: &str, peaks: &[(&Receiver, usize)]) {
    eventually("the slots to fill", || {
        world.sql(load);
        world.once();
        peaks.iter().all(|(receiver, peak)| receiver.peak() >= *peak)
    });
    for (receiver, peak) in peaks {
        assert_eq!(receiver.peak(), *peak);
    }
}

#[test]
fn the_peak_is_the_lower_of_the_two_limits() {
    for (own, all, peak) in [
        ("", "", 4),
        ("", "concurrency: 12", 12),
        ("concurrency: 3", "concurrency: 12", 3),
        ("concurrency: 9", "concurrency: 2", 2),
    ] {
        let world = World::with(slow());
        let load = format!("INSERT INTO t (v) SELECT g FROM generate_series(1, 8 * {peak}) g");
        assert_peaks(world.trigger(own, all).once(), &load, &[(&world.receiver, peak)]);
    }
}

#[test]
fn destinations_share_one_limit_and_endpoints_have_their_own() {
    let (world, tenants) = (World::with(slow()), slow());
    world.configure("triggers: { a: { table: t, TO }, b: { table: t, TO } }, webhooks: { allow_networks: [127.0.0.1], max_in_flight: 6 }").once();
    world.sql(&format!(
        "SELECT ge.create_endpoint(g::text, '{}') FROM generate_series(0, 2) g",
        tenants.url
    ));
    let load = "SELECT ge.send((g % 3)::text, 'e', '1') FROM generate_series(1, 90) g;
        INSERT INTO t (v) SELECT g FROM generate_series(1, 30) g";
    assert_peaks(&world, load, &[(&world.receiver, 4), (&tenants, 6)]);
}

#[test]
fn webhooks_concurrency_limits_each_endpoint() {
    let world = World::with(slow());
    world.webhooks("concurrency: 3").once().endpoint("acme", "/");
    let load = "SELECT ge.send('acme', 'e', '1') FROM generate_series(1, 20)";
    assert_peaks(&world, load, &[(&world.receiver, 3)]);
}

#[test]
fn no_claim_exceeds_the_batch() {
    let world = World::new();
    let engine = world.configure("triggers: { a: { table: t, TO }, b: { table: t, TO } }, delivery: { batch: 10, concurrency: 32 }").start();
    world.insert(300);
    world.settle();
    let scrape = engine.scrape();
    let up_to = |size: &str| scrape.metric("claim_size_bucket", &format!("le=\"{size}\""));
    assert!(up_to("5") < up_to("10"));
    assert_eq!(up_to("10"), up_to("+Inf"));
}

#[test]
fn claimers_is_how_many_claims_run_at_once() {
    for claimers in [1, 3] {
        let world = World::new();
        let triggers: String = (0..5).map(|n| format!("t{n}: {{ table: t, TO }},")).collect();
        world.configure(&format!("triggers: {{ {triggers} }}, delivery: {{ batch: 2 }}, actors: {{ claimers: {claimers} }}")).once().insert(10);
        // Only claims read this table.
        let holder = world.session();
        holder.sql("BEGIN; LOCK ge.message");
        let _engine = world.start();
        world.until("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%.claim(%'", &claimers.to_string());
        holder.sql("COMMIT");
        assert_eq!(world.bodies().len(), 50);
    }
}

#[test]
fn dispatcher_threads_is_how_many_threads_send() {
    let threads = |count: usize| {
        let world = World::new();
        let engine = world
            .configure(&format!(
                "triggers: {{ t: {{ table: t, TO }} }}, actors: {{ dispatcher_threads: {count} }}"
            ))
            .start();
        let names = std::fs::read_dir(engine.process.proc().join("task"))
            .unwrap()
            .filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("comm")).ok());
        names.filter(|name| name.starts_with("actix-rt")).count()
    };
    assert_eq!(threads(5) - threads(1), 4);
}

#[test]
fn a_hanging_destination_holds_up_no_other_and_its_backlog_stays_in_the_database() {
    let (world, hanging) = (World::new(), Receiver::new(|_| Reply::Silence));
    world.sql("CREATE TABLE u (id int)");
    let _engine = world
        .configure(&format!(
            "triggers: {{ t: {{ table: t, TO }}, u: {{ table: u, url: '{}', timeout: 1h }} }}",
            hanging.url
        ))
        .start();
    world.sql("ANALYZE ge.event; INSERT INTO u SELECT generate_series(1, 50000)");
    hanging.wait(3);
    world.insert(100);
    world.until_delivered_while_quick(100, "trigger_name = 't'");
    assert_eq!(hanging.count(), 3);
    assert_eq!(world.sql("SELECT count(*) <= 8 FROM ge.leased_event WHERE queue = 'u'"), "t");
}

#[test]
fn hanging_tenants_hold_up_no_other() {
    let world = World::with(Receiver::new(|request| {
        if request.path == "/hang" { Reply::Silence } else { Reply::Status(200) }
    }));
    let _engine = world.webhooks("timeout: 1h").start();
    for tenant in 0..20 {
        world.endpoint(&tenant.to_string(), "/hang");
    }
    world.endpoint("healthy", "/");
    world.sql("SELECT ge.send((g % 20)::text, 'e', '1') FROM generate_series(1, 2000) g");
    world.receiver.wait(32);
    world.sql("SELECT ge.send('healthy', 'e', '1') FROM generate_series(1, 100)");
    world.until("SELECT count(*) FROM ge.event WHERE status = 'delivered'", "100");
}

#[test]
fn more_endpoints_than_a_survey_page_are_all_served() {
    let world = World::new();
    world.webhooks("").once();
    world.sql(&format!("SELECT ge.create_endpoint(g::text, '{}'), ge.send(g::text, 'e', '1') FROM generate_series(1, 2500) g", world.receiver.url));
    assert_eq!(world.once().bodies().len(), 2500);
}
