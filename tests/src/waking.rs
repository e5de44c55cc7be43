//! That no commit goes unnoticed, with a `poll` too long to hide it.

use std::time::Duration;

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const IS_ASLEEP: &str = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND classid = 1735421545 AND mode = 'ExclusiveLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// Commits at random moments around the engine's falling asleep.
fn race(world: &World, rounds: usize) {
    let (mut random, before) = (StdRng::seed_from_u64(1), world.receiver.count());
    for round in 1..=rounds {
        for step in ["BEGIN; INSERT INTO t DEFAULT VALUES", "COMMIT"] {
            let longest = if random.random_bool(0.2) { 120_000 } else { 30_000 };
            std::thread::sleep(Duration::from_micros(random.random_range(0..longest)));
            world.sql(step);
        }
        world.receiver.wait(before + round);
    }
}

#[test]
fn no_wake_up_is_lost_by_one_instance() {
    let world = World::new();
    let _engine = world.trigger("", "poll: 1h").start();
    race(&world, 150);
}

#[test]
fn no_wake_up_is_lost_while_an_instance_that_cannot_deliver_holds_the_lock() {
    let world = World::new();
    let bystander = world.configure("schedules: { s: { TO } }, delivery: { poll: 1h }").start();
    world.until(IS_ASLEEP, "1");
    world.trigger("", "poll: 1h");
    let _engines = [world.start(), world.start()];
    race(&world, 100);
    drop(bystander);
    race(&world, 20);
}

#[test]
fn writers_notify_only_as_the_mode_says() {
    for (mode, when_stopped, when_asleep) in
        [("auto", false, true), ("always", true, true), ("off", false, false)]
    {
        let world = World::new();
        world.trigger("", &format!("notify: {mode}")).once();
        let notifies = || {
            let mut listener = world.session();
            listener.sql("LISTEN graphpg_events");
            world.insert(1);
            world.sql("NOTIFY graphpg_events, 'end'");
            block_on(listener.0.notifications.recv()).unwrap().payload() != "end"
        };
        assert_eq!(notifies(), when_stopped, "{mode}");
        let _engine = world.start();
        world.settle();
        world.until(IS_ASLEEP, if mode == "off" { "0" } else { "1" });
        assert_eq!(notifies(), when_asleep, "{mode}");
    }
}

#[test]
fn an_event_that_commits_behind_later_ones_is_found() {
    let world = World::new();
    let _engine = world.trigger("", "poll: 1h").start();
    let slow_writer = world.session();
    slow_writer.sql("BEGIN; INSERT INTO t DEFAULT VALUES");
    world.insert(200);
    world.receiver.wait(200);
    slow_writer.sql("COMMIT");
    world.receiver.wait(201);
}

#[test]
fn an_instance_that_freezes_in_its_sleep_does_not_keep_writers_notifying() {
    let world = World::new();
    let engine = world.trigger("", "poll: 1h").start();
    world.until(IS_ASLEEP, "1");
    engine.process.signal(Signal::SIGSTOP);
    world.until(IS_ASLEEP, "0");
    world.insert(1);
    engine.process.signal(Signal::SIGCONT);
    world.receiver.wait(1);
    world.until(IS_ASLEEP, "1");
}

#[test]
fn a_transaction_can_be_prepared_however_long_the_engine_has_been_idle() {
    let server = own_server("max_prepared_transactions = 1");
    let world = World::on(&server, "", Receiver::ok());
    let _engine = world.trigger("", "poll: 1h").start();
    let has_tried_to_sleep = "SELECT count(*) > 0 FROM pg_stat_activity
        WHERE state = 'idle' AND query ~ 'pg_try_advisory_lock' AND state_change < now() - interval '50 ms'";
    for round in 1..=3 {
        world.until(has_tried_to_sleep, "t");
        world.sql("BEGIN; INSERT INTO t DEFAULT VALUES; PREPARE TRANSACTION 'two'");
        world.sql("COMMIT PREPARED 'two'");
        world.receiver.wait(round);
    }
}
