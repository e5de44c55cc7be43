//! SIGHUP, and secrets from files.

use std::collections::HashSet;

use nix::sys::signal::Signal;

use crate::support::*;

/// Returns the line of the log that says how it went.
#[track_caller]
fn reload(engine: &Engine) -> String {
    let results = || {
        let log = engine.process.log();
        Vec::from_iter(
            log.lines()
                .filter(|line| line.ends_with("reloaded") || line.contains("cannot reload"))
                .map(String::from),
        )
    };
    let before = results().len();
    engine.process.signal(Signal::SIGHUP);
    found("the reload", || results().get(before).cloned())
}

#[test]
fn twenty_reloads_under_load_lose_and_repeat_nothing() {
    let world = World::with(Receiver::new(|request| {
        Reply::after(if request.id().ends_with('0') { 150 } else { 0 }, 200)
    }));
    let file = |round: usize| {
        let columns = ["id", "id, v"][round % 2];
        let extra = if round % 3 == 2 { "extra: { table: t, TO }," } else { "" };
        world.configure(&format!(
            "triggers: {{ {extra} t: {{ table: t, TO, include: [{columns}] }} }}, delivery: {{ concurrency: 32, shutdown_grace: 0s }}"
        ))
    };
    let engine = file(0).start();
    let threads = || engine.process.proc().join("task").read_dir().unwrap().count();
    let (done, threads_at_first) = (Gate::default(), threads());
    std::thread::scope(|scope| {
        let _opener = done.open_on_drop();
        scope.spawn(|| {
            let writer = world.session();
            while !done.is_open() {
                writer.sql("INSERT INTO t (v) VALUES ('a'), ('b'); SELECT pg_sleep(0.01)");
                assert_eq!(engine.get("/live").0, 200);
                engine.assert_ready();
            }
        });
        for round in 1..=20 {
            file(round);
            assert_has(&reload(&engine), &["reloaded"]);
            // Every other reload follows at once, while the triggers may still be changing.
            if round % 2 == 0 {
                let installed = "SELECT count(*), bool_and(triggers ->> name = fingerprint) FROM ge.capture, ge.instance";
                world.until(installed, if round % 3 == 2 { "2|t" } else { "1|t" });
            }
        }
    });
    world.settle();
    let requests = world.receiver.take();
    let ids = HashSet::<_>::from_iter(requests.iter().map(Request::id));
    assert_eq!(ids.len(), requests.len());
    assert_eq!(world.sql("SELECT count(*) FROM ge.event"), ids.len().to_string());
    assert_eq!(
        world.sql("SELECT count(*) FROM ge.event WHERE trigger_name = 't'"),
        world.sql("SELECT count(*) FROM t")
    );
    eventually("the old engines' threads to end", || threads() < threads_at_first + 8);
    engine.stop();
}

#[test]
fn a_reload_takes_new_secrets_and_refuses_what_it_cannot_follow() {
    let world = World::new();
    let new_secret = world.run("secret").ok();
    let good = |more: &str| {
        let keys = format!("url: '{}/${{PLACE}}', secret: ${{file:secret}}", world.receiver.url);
        world.configure(&format!("triggers: {{ t: {{ table: t, {keys} }} }}, {more}"))
    };
    let dotenv = |more: &str| world.write(".env", format!("DATABASE_URL=${{file:url}}\n{more}"));
    dotenv("PLACE=one");
    world.write("url", &world.url);
    good("").run("check").fails(2, &["secret: it does not exist"]);
    world.run("sql").ok();
    world.write("secret", format!("{SECRET}\r\n"));
    let engine = Engine::spawn(world.command("").env_remove("DATABASE_URL")).ready();
    let next_request = || {
        world.insert(1);
        world.settle();
        world.receiver.take().remove(0)
    };

    dotenv("PLACE=two");
    world.write("secret", &new_secret);
    let refused = |problem: &str| {
        assert_has(&reload(&engine), &["old settings stay", problem]);
        assert_eq!(engine.metric("config_valid", ""), 0.0);
        let request = next_request();
        assert!(request.path == "/one" && request.verifies(SECRET), "{problem}");
    };
    for (keys, problem) in [("shedules: {}", "shedules"), ("schema: other", "events.schema")] {
        good(keys);
        refused(problem);
    }
    world.configure("triggers: { t: { table: nowhere, TO } }");
    refused("does not fit");
    world.write("graphpg.yaml", "events: { listen: '127.0.0.1:1' }");
    refused("events.listen");
    good("").write("url", world.url.replace(&world.name, "postgres"));
    refused("the database");

    world.write("url", &world.url);
    dotenv(&format!("PLACE=two\nGRAPHPG_API_TOKEN={API_TOKEN}\nGRAPHPG_CONSOLE_TOKEN={API_TOKEN}"));
    good("webhooks: { listen: '127.0.0.1:0' }");
    assert_has(&reload(&engine), &["reloaded"]);
    world.until("SELECT count(*) FROM ge.instance", "1");
    let request = next_request();
    assert!(request.path == "/two" && request.verifies(new_secret.trim()));
    assert_eq!((engine.metric("config_valid", ""), engine.get("/console").0), (1.0, 200));
    Api::of(&engine).get("/app");

    good("enabled: false");
    assert_has(&reload(&engine), &["reloaded"]);
    world.until("SELECT count(*) FROM ge.instance", "0");
    eventually("the API to be off", || get(&engine.public_url()).0 == 0);
}
