//! Batches: when they go out, and what becomes of their members.

use std::collections::{HashMap, HashSet};

use crate::support::*;

fn row_ids(request: &Request) -> Vec<i64> {
    request
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|member| member["new"]["id"].as_i64().unwrap())
        .collect()
}

fn sizes(world: &World) -> Vec<usize> {
    world.receiver.requests().iter().map(|request| row_ids(request).len()).collect()
}

/// A receiver that rejects every request with the row 7 in it.
fn rejecting() -> World {
    World::with(Receiver::new(|request| {
        Reply::Status(if row_ids(request).contains(&7) { 400 } else { 200 })
    }))
}

#[test]
fn a_full_batch_goes_out_at_once_and_one_that_is_filling_holds_no_slot() {
    let world = World::new();
    world.configure("triggers: { t: { table: t, TO, batch_size: 100, batch_wait: 10m } }, schedules: { s: { TO } }, delivery: { concurrency: 1 }").once();
    world.insert(250);
    let engine = world.start();
    let requests = world.receiver.wait(2);
    assert_eq!(requests.iter().flat_map(row_ids).collect::<Vec<_>>(), Vec::from_iter(1..=200));
    assert!(
        requests.iter().all(|request| request.verifies(SECRET))
            && requests[0].id() != requests[1].id()
    );
    world.assert_fits_openapi("t", &requests[0]);

    world.until(
        "SELECT (SELECT count(*) FROM ge.leased_event), count(*) FROM ge.event WHERE status = 'pending'",
        "50|50",
    );
    world.sql("SELECT ge.schedule('s', now())");
    assert_eq!(world.receiver.wait(3)[2].json()["schedule"], "s");
    (0..50).for_each(|_| world.insert(1));
    // These have no key, so one that is raised while a claim is running can overtake another.
    let mut filled = row_ids(&world.receiver.wait(4)[3]);
    filled.sort_unstable();
    assert_eq!(filled, Vec::from_iter(201..=300));

    world.settle();
    world.insert(1);
    world.until(LEASED, "1");
    engine.stop();
    assert_eq!(
        world.sql("SELECT attempts, (SELECT count(*) FROM ge.lease) FROM ge.event WHERE status = 'pending'"),
        "0|0"
    );
}

#[test]
fn a_batch_goes_out_after_its_wait_and_stays_within_max_body() {
    let world = World::new();
    world.trigger("batch_size: 100, batch_wait: 10m", "max_body: 3500").once();
    world.sql("INSERT INTO t (v) SELECT repeat('x', CASE g WHEN 3 THEN 4000 ELSE 1300 END) FROM generate_series(1, 6) g");
    let engine = world.start();
    world.receiver.wait(2);
    engine.stop();
    world.trigger("batch_size: 100, batch_wait: 100ms", "max_body: 3500");
    let mut batches = Vec::from_iter(world.once().receiver.requests().iter().map(row_ids));
    batches.sort();
    assert_eq!(batches, [vec![1, 2], vec![4, 5], vec![6]]);
    assert_has(
        &world.sql("SELECT last_error FROM ge.event WHERE status = 'dead'"),
        &["delivery.max_body is 3500"],
    );
}

#[test]
fn an_event_that_the_receiver_rejects_dies_alone_however_few_attempts_there_are() {
    for max_attempts in [1, 2, 6] {
        let world = rejecting();
        world
            .trigger(
                &format!(
                    "batch_size: 64, retry: {{ max_attempts: {max_attempts}, backoff: 10ms }}"
                ),
                "",
            )
            .once()
            .insert(20);
        let _engine = world.start();
        world.settle();
        assert_eq!(world.sql("SELECT new ->> 'id' FROM ge.change c JOIN ge.event e ON c.id = e.id::text WHERE status = 'dead'"), "7");
        let with_it = Vec::from_iter(
            world
                .receiver
                .requests()
                .iter()
                .map(row_ids)
                .filter(|ids| ids.contains(&7))
                .map(|ids| ids.len()),
        );
        assert_eq!(
            (with_it[0], with_it.last(), with_it.len()),
            (20, Some(&1), max_attempts.max(2))
        );
        assert!(with_it.windows(2).all(|pair| pair[1] < pair[0] || pair[1] == 1), "{with_it:?}");
    }
}

#[test]
fn a_batch_has_the_same_webhook_id_only_with_the_same_members() {
    let world = World::new();
    world.trigger("batch_size: 10", "").once().insert(3);
    world.once().run("replay --status delivered").ok();
    world.once().sql("SELECT ge.replay(ARRAY(SELECT id FROM ge.event ORDER BY id LIMIT 2))");
    let ids = Vec::from_iter(
        world.once().receiver.requests().iter().map(|request| request.id().to_owned()),
    );
    assert!(ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
}

#[test]
fn one_keys_events_fill_batches_in_order() {
    let world = World::new();
    world.trigger("batch_size: 50, batch_wait: 10m, ordered_by: [v]", "").once();
    world.sql("INSERT INTO t (v) SELECT 'key' FROM generate_series(1, 50)");
    assert_eq!(sizes(world.once()), [50]);
    world
        .trigger("batch_size: 50, ordered_by: [v]", "")
        .sql("INSERT INTO t (v) SELECT 'key' FROM generate_series(1, 950)");
    assert_eq!(
        world.once().receiver.requests().iter().flat_map(row_ids).collect::<Vec<_>>(),
        Vec::from_iter(1..=1000)
    );
    assert!(world.receiver.peak() == 1 && world.receiver.count() < 50, "{:?}", sizes(&world));
}

#[test]
fn an_ordered_backlog_does_not_wait_for_batches_that_no_claim_can_fill() {
    let world = World::new();
    world.trigger("batch_size: 100, batch_wait: 10m, ordered_by: [v]", "").once();
    world.sql("INSERT INTO t (v) SELECT g % 3 FROM generate_series(1, 500) g; UPDATE ge.event SET created_at = now() - interval '10m'");
    let _engine = world.start();
    world.settle();
}

#[test]
fn order_holds_around_a_rejected_event() {
    let world = rejecting();
    world
        .trigger("batch_size: 10, ordered_by: [v], retry: { max_attempts: 4, backoff: 10ms }", "")
        .once();
    world.sql("INSERT INTO t (v) SELECT g % 3 FROM generate_series(1, 300) g");
    let _engine = world.start();
    world.settle();
    let (mut latest, mut accepted) = (HashMap::new(), HashSet::new());
    for id in
        world.receiver.requests().iter().map(row_ids).filter(|ids| !ids.contains(&7)).flatten()
    {
        assert!(latest.insert(id % 3, id) < Some(id) && accepted.insert(id), "{id}");
    }
    assert_eq!(accepted.len(), 299);
}

#[test]
fn a_rate_limit_counts_requests() {
    let world = World::new();
    world.trigger("batch_size: 100, batch_wait: 10m, rate_limit: 0.001", "").once().insert(300);
    let engine = world.start();
    world.until("SELECT count(*) FROM ge.event WHERE status = 'delivered'", "100");
    engine.stop();
    assert_eq!(sizes(&world), [100]);
    world.trigger("batch_size: 100, batch_wait: 10m, rate_limit: 20", "");
    assert_eq!(sizes(world.once()), [100, 100, 100]);
}
