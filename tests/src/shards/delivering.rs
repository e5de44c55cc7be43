//! Row events go from each shard straight to their receivers.

use std::time::Instant;

use nix::sys::signal::Signal;

use super::*;

#[test]
fn each_shard_delivers_its_own_rows_and_the_home_has_the_schedules() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(
        "triggers: { t: { table: t, TO, transform: \"SELECT jsonb_build_object('in', current_database())\" } }, schedules: { s: { TO } }",
    );
    let engine = start(home);
    all.eu.insert(2);
    all.us.insert(1);
    all.settle();
    let mut expected = [all.eu.name.as_str(), &all.eu.name, &all.us.name];
    expected.sort_unstable();
    assert_eq!(arrived(home, "/in"), expected);
    assert_eq!(home.sql("SELECT count(*) FROM ge.event"), "0");
    eventually("the count", || {
        engine.metric("deliveries_total", r#"outcome="delivered",graphpg_event_shard="eu""#) == 2.0
    });

    home.sql("SELECT ge.schedule('s', now(), '\"home\"')");
    all.us.sql("SELECT ge.schedule('s', now(), '\"us\"')");
    all.settle();
    assert_eq!(arrived(home, "/payload"), ["home", "us"]);
    assert_has(
        &all.eu.refusal("SELECT ge.create_endpoint('acme', 'https://example.com/')"),
        &["this database is a shard"],
    );
    engine.stop();
}

#[test]
fn slots_and_rate_limits_hold_across_shards() {
    let full = Gate::default();
    let all = Sharded::new(Receiver::new(move |request| {
        if request.number >= 2 {
            full.open();
        }
        full.pass(200);
        Reply::after(20, 200)
    }));
    let home = all
        .configure(
            "triggers: { t: { table: t, TO, concurrency: 3 } }, delivery: { concurrency: 16 }",
        )
        .once();
    all.insert(60);
    let engine = home.start();
    all.settle();
    assert_eq!((home.receiver.take().len(), home.receiver.peak()), (120, 3));
    engine.stop();

    all.configure("triggers: { t: { table: t, TO, rate_limit: 10 } }");
    all.insert(20);
    let (began, _engine) = (Instant::now(), home.start());
    all.settle();
    // A bucket for each shard would let these through in one second. A slow machine only makes it longer.
    assert!(began.elapsed().as_secs_f64() > 2.8);
    assert_eq!(home.receiver.count(), 40);
}

#[test]
fn a_pause_at_the_home_holds_on_every_shard() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(TRIGGER).once();
    home.run("pause t").ok();
    all.insert(1);
    assert_eq!(home.once().receiver.count(), 0);

    let _engine = start(home);
    home.sql("SELECT ge.resume('t')");
    home.receiver.wait(2);
}

#[test]
fn a_database_that_is_away_delays_only_its_own_events() {
    let servers = [(); 3].map(|()| own_server(""));
    let mut all = Sharded::on(servers.each_ref(), Receiver::ok());
    servers[2].control(&["stop"]).unwrap();
    let engine = all.configure(TRIGGER).start();
    until_up(&engine, 1);
    all.eu.insert(1);
    all.home.receiver.wait(1);
    assert_eq!(engine.metric("shard_up", r#""us""#), 0.0);
    engine.assert_ready();
    for command in [
        "status",
        "list",
        "replay --status dead",
        "check",
        "run --once",
        "backfill t",
        "uninstall",
        "adopt --keep",
    ] {
        all.home.run(command).fails(1, &["on some shards", "us: "]);
    }
    let status = all.home.run("status").stdout;
    assert_has(&status, &["eu  ", "up", "not reached"]);

    servers[2].control(&["start"]).unwrap();
    until_up(&engine, 2);
    servers[0].control(&["stop", "--mode=immediate"]).unwrap();
    all.us.reconnect();
    all.us.insert(1);
    all.home.receiver.wait(2);
    eventually("readiness to follow the home", || engine.get("/ready").0 == 503);

    // An instance that starts while the home is away delivers too.
    engine.stop();
    let _engine = Engine::spawn(&mut all.home.command(""));
    all.eu.insert(1);
    all.home.receiver.wait(3);
}

#[test]
fn an_instance_that_never_reached_the_home_still_finishes_its_requests_when_it_stops() {
    let gate = Gate::default();
    let (may_answer, opener) = (gate.clone(), gate.open_on_drop());
    let all = Sharded::new(Receiver::new(move |_| may_answer.pass(200)));
    let home = all.configure(TRIGGER).once();
    let engine =
        Engine::spawn(home.command("").env("DATABASE_URL", "postgres://nobody@127.0.0.1:1/away"));
    all.eu.insert(1);
    home.receiver.wait(1);
    engine.process.signal(Signal::SIGTERM);
    drop(opener);
    engine.stop();
    assert_eq!(all.eu.sql("SELECT status FROM ge.event"), "delivered");
}

#[test]
fn a_shard_that_is_locked_holds_no_slot_of_another() {
    let all = Sharded::new(Receiver::ok());
    let home = all.configure(&format!("{TRIGGER}, delivery: {{ concurrency: 1 }}"));
    let _engine = start(home);
    all.us.insert(500);
    let locker = all.us.session();
    locker.sql("BEGIN; LOCK ge.event");
    all.eu.insert(50);
    all.eu.settle();
    locker.sql("COMMIT");
    all.settle();
}

#[test]
fn an_instance_is_not_ready_until_every_shard_that_answers_captures() {
    let all = Sharded::new(Receiver::ok());
    let locker = all.us.session();
    locker.sql("BEGIN; LOCK t");
    let engine = Engine::spawn(&mut all.configure(TRIGGER).command(""));
    until_up(&engine, 1);
    engine.process.says("cannot change trigger t yet");
    // The home has been ready for a while when its instance renews its registration.
    let has_renewed = "SELECT seen_at > started_at + interval '4 s' FROM ge.instance";
    eventually("the home", || all.home.try_sql(has_renewed).is_ok_and(|answer| answer == "t"));
    assert_eq!(engine.get("/ready").0, 503);

    locker.sql("COMMIT");
    let _engine = engine.ready();
    all.insert(1);
    all.home.receiver.wait(2);
}

#[test]
fn a_reload_adds_a_shard_and_changes_the_triggers_on_all() {
    let all = Sharded::new(Receiver::ok());
    let home = all.home.configure(&format!("shards: {{ eu: '{}' }}, {TRIGGER}", all.eu.url));
    let engine = home.start();
    until_up(&engine, 1);
    all.configure("triggers: { renamed: { table: t, TO } }");
    engine.process.signal(Signal::SIGHUP);
    until_up(&engine, 2);
    for shard in all.shards() {
        shard.until("SELECT name FROM ge.capture", "renamed");
        shard.insert(1);
    }
    home.receiver.wait(2);

    all.home.configure(&format!("shards: {{ us: '{}' }}, {TRIGGER}", all.us.url));
    engine.process.signal(Signal::SIGHUP);
    eventually("the gauge to be cleared", || engine.metric("shard_up", r#""eu""#).is_nan());
    assert_eq!(engine.get("/live").0, 200);
    engine.stop();
}

#[test]
fn a_shard_that_the_file_does_not_fit_yet_joins_later_but_a_second_name_never_does() {
    let all = Sharded::new(Receiver::ok());
    all.configure("triggers: { t: { table: mistyped, TO } }")
        .run("run")
        .fails(1, &["eu: ", "us: ", "mistyped"]);
    all.us.sql("ALTER TABLE t RENAME TO old");
    let engine = Engine::spawn(&mut all.configure(TRIGGER).command(""));
    until_up(&engine, 1);
    engine.process.says("does not fit");
    all.us.sql("ALTER TABLE old RENAME TO t");
    until_up(&engine, 2);
    engine.ready().stop();

    let role = format!("late_{}", all.eu.name);
    let alias = all.eu.url_of(&role).replace("127.0.0.1", "localhost");
    let engine = all
        .home
        .configure(&format!("shards: {{ a: '{}', b: '{alias}' }}, {TRIGGER}", all.eu.url))
        .start();
    until_up(&engine, 1);
    all.eu.sql(&format!("CREATE ROLE {role} LOGIN SUPERUSER"));
    let tries = || engine.metric("database_errors_total", r#""b""#);
    engine.process.says("the same database");
    let refused_at = tries();
    eventually("another try", || tries() > refused_at);
    assert_eq!(engine.metric("shard_up", r#""b""#), 0.0);
}

#[test]
fn two_names_for_one_database_and_a_shard_as_home_are_refused() {
    let all = Sharded::new(Receiver::ok());
    let (eu, home) = (&all.eu.url, &all.home);
    for (second, says) in [
        (eu.replace("127.0.0.1", "localhost"), "shard a and shard b"),
        (home.url.clone(), "the home and shard b"),
    ] {
        home.configure(&format!("shards: {{ a: '{eu}', b: '{second}' }}, {TRIGGER}"));
        for command in ["run", "run --once", "check"] {
            home.run(command).fails(2, &[says, "the same database"]);
        }
    }
    home.configure(&format!("shards: {{ home: '{eu}' }}, {TRIGGER}"))
        .run("check")
        .fails(2, &["not `home`"]);
    home.configure(&format!("shards: citrus, {TRIGGER}"))
        .run("check")
        .fails(2, &["the word citus"]);
    home.configure(&format!("shards: citus, {TRIGGER}"))
        .run("run")
        .fails(1, &["not a coordinator of Citus"]);

    all.configure(TRIGGER).once();
    all.eu.configure(TRIGGER).run("run --once").fails(1, &["this database is a shard"]);
}
