//! Cron slots and one-off events.

use std::time::SystemTime;

use chrono::{DateTime, Utc};

use crate::support::*;

const YEAR: &str = "to_char(now() AT TIME ZONE 'UTC', 'YYYY-01-01\"T\"00:00:00\"Z\"')";

fn slot(request: &Request) -> SystemTime {
    request.json()["scheduledFor"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap().into()
}

#[test]
fn three_instances_send_one_event_for_a_real_minute() {
    let world = World::new();
    world.configure(
        "schedules: { tick: { TO, cron: '* * * * *', catch_up: none, payload: { kind: tick } } }",
    );
    let engines = [(); 3].map(|()| world.start());
    assert_eq!(world.sql("SELECT name FROM ge.schedule_state"), "tick");
    let first = world.receiver.wait(1).remove(0);
    engines.into_iter().for_each(|engine| drop(engine.stop()));

    assert!(first.at >= slot(&first) && first.verifies(SECRET));
    assert_eq!(
        (&first.json()["schedule"], &first.json()["payload"]),
        (&json!("tick"), &json!({ "kind": "tick" }))
    );
    assert_eq!(
        world.receiver.requests().iter().filter(|request| slot(request) == slot(&first)).count(),
        1
    );
}

#[test]
fn downtime_sends_the_latest_slot_once_in_any_time_zone_even_after_retention() {
    let world = World::new();
    world.sql(&format!("ALTER DATABASE {} SET TimeZone = 'Pacific/Auckland'", world.name));
    world.configure("schedules: { late: { TO, cron: '@yearly' }, never: { TO, cron: '@yearly', catch_up: none } }, delivery: { retention: 0s }");
    let once = || Finished::run(world.command("run --once").env("TZ", "America/Los_Angeles")).ok();
    once();
    assert_eq!(world.receiver.count(), 0, "a new schedule has missed nothing");

    world.sql("UPDATE ge.schedule_state SET last_slot = now() - interval '5 years'");
    once();
    assert_eq!(world.sql("SELECT count(*) FROM ge.event"), "0");
    once();
    let sent: Vec<_> = world
        .bodies()
        .iter()
        .map(|body| (body["schedule"].clone(), body["scheduledFor"].clone()))
        .collect();
    assert_eq!(sent, [(json!("late"), json!(world.sql(&format!("SELECT {YEAR}"))))]);
}

/// Runs once with these schedules, of which the last occurrence was long ago. Returns the names of
/// those that fired.
fn fired_after_years(world: &World, schedules: &str) -> Vec<Value> {
    world.sql(
        "UPDATE ge.schedule_state SET last_slot = now() - interval '5 years'; DELETE FROM ge.event",
    );
    world.configure(&format!("schedules: {{ {schedules} }}")).once();
    world.bodies().iter().map(|body| body["schedule"].clone()).collect()
}

#[test]
fn a_schedule_whose_times_have_changed_has_missed_nothing() {
    let world = World::new();
    let yearly =
        ["hour", "zone", "spelling"].map(|name| format!("{name}: {{ TO, cron: '@yearly' }}"));
    world.configure(&format!("schedules: {{ {} }}", yearly.join(", "))).once();
    let changed =
        "hour: { TO, cron: '0 9 1 1 *' }, zone: { TO, cron: '@yearly', timezone: Asia/Tokyo },
        spelling: { TO, cron: '0 0 1 JAN *', payload: new }";
    assert_eq!(fired_after_years(&world, changed), ["spelling"]);
    assert_eq!(fired_after_years(&world, changed).len(), 3, "from now on, downtime counts");
}

#[test]
fn a_schedule_that_is_put_back_has_missed_nothing() {
    let (world, yearly) = (World::new(), "s: { TO, cron: '@yearly' }");
    world.configure(&format!("schedules: {{ {yearly} }}")).once();
    for without in ["other: { TO, cron: '@yearly' }", "other: { TO }", "s: { TO }"] {
        fired_after_years(&world, without);
        assert_eq!(fired_after_years(&world, yearly), [""; 0], "{without}");
        assert_eq!(fired_after_years(&world, yearly), ["s"], "{without}");
    }
}

#[test]
fn a_schedule_that_was_stored_without_a_definition_still_catches_up() {
    let world = World::new();
    world.trigger("", "").once().sql("INSERT INTO ge.schedule_state SELECT 's', now()");
    assert_eq!(fired_after_years(&world, "s: { TO, cron: '@yearly' }"), ["s"]);
}

#[test]
fn a_running_instance_catches_up_though_another_lacks_its_schedule() {
    let world = World::new();
    let _engine = world.configure("schedules: { s: { TO, cron: '@yearly' } }").start();
    world.trigger("", "").once();
    world.sql("UPDATE ge.schedule_state SET last_slot = now() - interval '5 years'");
    assert_eq!(world.receiver.wait(1)[0].json()["schedule"], "s");
}

/// Vancouver stopped changing its clocks in 2026. `CET` is also the abbreviation of a fixed offset.
#[test]
fn a_zone_has_the_rules_of_the_database() {
    for (zone, same_zone, month) in
        [("America/Vancouver", "America/Vancouver", 12), ("CET", "Europe/Brussels", 7)]
    {
        let world = World::new();
        let schedule = format!("s: {{ TO, cron: '0 9 15 {month} *', timezone: {zone} }}");
        let occurrence = |aggregate: &str, side: &str| {
            world.sql(&format!(
                "SELECT {aggregate}(at) AT TIME ZONE 'UTC' FROM generate_series(2020, 2099) y,
                    make_timestamptz(y, {month}, 15, 9, 0, 0, '{same_zone}') at WHERE at {side} now()"
            ))
        };
        world.configure(&format!("schedules: {{ {schedule} }}"));
        let next = format!("fires next at {}", occurrence("min", ">"));
        assert_has(&world.run("check").ok().replace('T', " "), &[&next]);

        assert_eq!(fired_after_years(world.once(), &schedule), ["s"]);
        let fired = world.sql("SELECT scheduled_for AT TIME ZONE 'UTC' FROM ge.event");
        assert_eq!(fired, occurrence("max", "<"));
    }
}

#[test]
fn a_slot_is_caught_up_when_the_database_comes_back() {
    let server = own_server("");
    let world = World::on(&server, "", Receiver::ok());
    let _engine = world.configure("schedules: { tick: { TO, cron: '* * * * *' } }").start();
    server.control(&["stop", "--mode=immediate"]).unwrap();
    let minute = || Utc::now().timestamp() / 60;
    let missed = minute() + 1;
    eventually("a minute boundary", || minute() >= missed);
    server.control(&["start"]).unwrap();
    eventually("the slot", || {
        world
            .receiver
            .requests()
            .iter()
            .any(|request| DateTime::<Utc>::from(slot(request)).timestamp() == missed * 60)
    });
}

#[test]
fn one_off_events_arrive_when_due_unless_cancelled() {
    let world = World::new();
    let _engine = world
        .configure("schedules: { s: { TO, payload: configured } }, delivery: { poll: 1h }")
        .start();
    let far = world.sql("SELECT ge.schedule('s', now() + '1 day')");
    world.sql("BEGIN; SELECT ge.schedule('s', now()); ROLLBACK");
    let own = world.sql("SELECT ge.schedule('s', now() + '1 s', payload) FROM unnest('{NULL, 9007199254740993, \"null\"}'::jsonb[]) payload");

    assert!(world.receiver.wait(3).iter().all(|request| request.at >= slot(request)));
    assert_eq!(
        world.sql(&format!(
            "SELECT ge.cancel('{far}'), ge.cancel('{far}'), ge.cancel('{}')",
            &own[..36]
        )),
        "t|f|f"
    );
    let payloads: Vec<_> = world.bodies().iter().map(|body| body["payload"].to_string()).collect();
    assert_eq!(payloads, ["\"configured\"", "9007199254740993", "null"]);
}

#[test]
fn a_bad_call_fails_and_an_unknown_name_waits() {
    let world = World::new();
    world.trigger("", "").once();
    for (arguments, refusal) in [
        ("'s', NULL", "22004 at"),
        ("'s', 'infinity'", "22023 at"),
        ("'t', now()", "is a trigger"),
        ("'Bad Name', now()", "22023 name"),
        ("NULL, now()", "22023 name"),
        ("'ep_' || md5(''), now()", "an endpoint's id"),
    ] {
        assert_has(&world.refusal(&format!("SELECT ge.schedule({arguments})")), &[refusal]);
    }
    world.sql("SELECT ge.schedule('later', now())");
    assert_has(&world.once().run("status").ok(), &["later", "unknown"]);
    assert_eq!(world.configure("schedules: { later: { TO } }").once().bodies().len(), 1);
}
