//! The command line, as an operator uses it.

use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::support::*;

/// Two delivered and two dead row changes, and one delivered message.
fn busy_world() -> World {
    let world = World::with(Receiver::new(|request| match request.json()["new"]["id"].as_i64() {
        Some(3..) => Reply::with(500, "", b"\x1b[31mred\x07"),
        _ => Reply::Status(200),
    }));
    world.configure("triggers: { t: { table: t, TO, retry: { max_attempts: 1 } } }, webhooks: { allow_networks: [127.0.0.1] }").once();
    world.insert(4);
    world.endpoint("acme", "/");
    world.run("send acme invoice.paid {\"n\":1}").ok();
    world.once();
    world
}

#[test]
fn status_list_and_show_tell_what_failed_and_why() {
    let world = busy_world();
    let status = &world.json("status")["destinations"][0];
    assert_eq!(
        (&status["name"], &status["dead"]["count"], &status["delivered_last_hour"]),
        (&json!("t"), &json!(2), &json!(2))
    );
    assert_has(&world.run("status").ok(), &["HTTP 500", "0 instances running"]);

    let (endpoint, message) =
        (world.sql("SELECT id FROM ge.endpoint"), world.sql("SELECT id FROM ge.message"));
    for (filter, count) in [
        ("", 5),
        ("--limit 2", 2),
        ("--status dead", 2),
        ("--status pending", 0),
        ("--status delivered --trigger t", 2),
        ("--trigger _webhooks", 1),
        ("--tenant acme", 1),
        ("--tenant acme --trigger t", 0),
        (&format!("--endpoint {endpoint}"), 1),
        (&format!("--message {message} --status dead"), 0),
        ("--since 1h", 5),
        ("--since 2999-01-01", 0),
    ] {
        assert_eq!(
            world.json(&format!("list {filter}")).as_array().unwrap().len(),
            count,
            "{filter}"
        );
    }

    let dead = world.json("list --status dead")[0]["id"].as_str().unwrap().to_owned();
    let sent = world.receiver.requests().into_iter().find(|request| request.id() == dead).unwrap();
    let shown = world.run(&format!("show {dead}")).ok();
    assert_has(&shown, &[sent.body(), "HTTP 500", "\\u001b[31mred"]);
    assert!(!shown.contains(['\x1b', '\x07']));
    assert_eq!(world.json(&format!("show {dead}"))["history"][0]["response"], "\x1b[31mred\x07");
    let shown = world.json(&format!("show {message}"));
    assert_eq!(
        (&shown["body"]["data"], &shown["events"][0]["status"]),
        (&json!({ "n": 1 }), &json!("delivered"))
    );
}

#[test]
fn old_events_are_listed_from_under_many_newer_ones() {
    let world = busy_world();
    world.sql("SELECT ge.schedule('later', now() + '1 day'), ge.send('acme', 'e', '1')");
    world.insert(21_000);
    world.sql(
        "UPDATE ge.event SET status = 'delivered' WHERE status = 'pending' AND trigger_name = 't'",
    );
    for (filter, count) in [
        ("--status dead", 2),
        ("--status pending", 2),
        ("--trigger later", 1),
        ("--trigger _webhooks", 2),
        ("--tenant acme", 2),
    ] {
        assert_eq!(
            world.json(&format!("list {filter}")).as_array().unwrap().len(),
            count,
            "{filter}"
        );
    }
}

#[test]
fn replay_and_discard_take_ids_or_filters_and_say_how_many() {
    let world = busy_world();
    world.run("replay").fails(2, &["--status dead"]);
    world.run("discard").fails(2, &["give ids"]);
    assert_eq!(world.run("replay --status dead").ok(), "Replayed 2 events.\n");
    assert_eq!(
        world.run(&format!("replay {}", world.sql("SELECT id FROM ge.message"))).ok(),
        "Replayed 1 event.\n"
    );
    assert_eq!(world.once().receiver.count(), 8);
    world.insert(2500);
    assert_eq!(world.json("discard --status pending --trigger t"), json!({ "discarded": 2500 }));
    assert_eq!(world.json("discard --tenant acme --status any"), json!({ "discarded": 1 }));

    world.run("uninstall").fails(1, &["2 undelivered events", "--force"]);
    world
        .run(&format!("discard {}", world.sql("SELECT id FROM ge.event WHERE status = 'dead'")))
        .ok();
    world.run("uninstall").ok();
    assert_eq!(
        world.sql("SELECT count(*), to_regnamespace('graphpg_events') FROM pg_trigger"),
        "0|"
    );
    world.run("status").fails(1, &["not installed"]);
}

#[test]
fn a_slip_gets_one_line_that_says_what_is_valid() {
    let world = busy_world();
    for (arguments, code, says) in [
        ("show nonsense", 2, "`nonsense` is not an id"),
        ("show 00000000-0000-0000-0000-000000000000", 1, "there is no event"),
        ("replay msg_0", 1, "there is no message msg_0"),
        ("list --trigger tt", 1, "there are _webhooks, t"),
        ("list --endpoint ep_0", 1, "there is no endpoint ep_0"),
        ("pause tt", 1, "there are _webhooks, t"),
        ("backfill tt", 2, "it has [t]"),
        ("send acme e {", 2, "not JSON"),
        ("endpoint create acme nowhere", 1, "url is not an http(s) URL"),
        ("endpoint delete rival ep_0", 1, "not an endpoint of tenant rival"),
        ("status --config nowhere.yaml", 2, "nowhere.yaml does not exist"),
    ] {
        assert_eq!(world.run(arguments).fails(code, &[says]).lines().count(), 1, "{arguments}");
    }
    world.run("list --status gone").fails(2, &["pending, delivered or dead"]);
    world.run("list --since whenever").fails(2, &["`whenever` is not a time"]);
    world
        .run(&format!("--listen 127.0.0.1:{}", world.receiver.port))
        .fails(1, &["in use", "--listen"]);
    Finished::run(world.command("").env_remove("DATABASE_URL")).fails(2, &["DATABASE_URL"]);
    Finished::run(world.command("").env("GRAPHPG_CONSOLE_TOKEN", "short"))
        .fails(2, &["32 characters"]);
    world.write("graphpg.yaml", "events:\n  trigers: {}");
    world.run("").fails(2, &["graphpg.yaml:2: events.trigers", "`triggers`"]);
    world.write("graphpg.yaml", "#".repeat(5 << 20));
    world.run("").fails(2, &["limit of 4 MiB"]);
}

#[test]
fn endpoints_are_managed_from_the_shell() {
    let world = World::new();
    world.webhooks("").once();
    let created = world.json(&format!(
        "endpoint create acme {} --event-type a --header x-own:1 --description d",
        world.receiver.url
    ));
    let own = format!("acme {}", created["id"].as_str().unwrap());
    assert_eq!(
        world.json(&format!(
            "endpoint update {own} --enabled false --rate-limit 5 --all-event-types"
        ))[0]["rate_limit"],
        5.0
    );
    assert_eq!(world.json("send acme b -1 --idempotency-key k")["delivery_count"], 0);
    assert_has(&world.run("send acme b 2 --idempotency-key k").ok(), &["nothing was sent"]);
    assert_has(&world.run("endpoint list acme").ok(), &["disabled: by request"]);
    world.run(&format!("endpoint update {own} --enabled true")).ok();
    assert_eq!(
        world.json(&format!("endpoint recover {own} --since 1h")),
        json!({ "queued": 1, "superseded": 0, "unsubscribed": 0 })
    );
    let rotated = world.json(&format!("endpoint rotate {own} --grace 1h"));

    let request = &world.once().receiver.wait(1)[0];
    assert!(
        [&created, &rotated]
            .iter()
            .all(|shown| request.verifies(shown["secret"].as_str().unwrap()))
            && request.header("x-own") == "1"
    );
    world.run(&format!("endpoint delete {own}")).ok();
    assert_eq!(world.json("endpoint list"), json!([]));
}

#[test]
fn a_newcomer_gets_from_init_to_a_verified_event_however_the_files_are_saved() {
    let world = World::new();
    world.sql("CREATE TABLE orders (note text)");
    world.run("").fails(2, &["graphpg-events init"]);
    world.run("init").ok();
    world.run("init").fails(1, &["exists already"]);
    world.run("check").fails(2, &["WEBHOOK_SECRET"]);
    let secret = world.run("secret").ok();
    world.write(
        ".env",
        format!(
            "\u{feff}# café\r\nexport DATABASE_URL=\"{}\"\r\nWEBHOOK_SECRET={}\r\n",
            world.url,
            secret.trim()
        ),
    );
    let mut listener = Daemon::spawn(&mut world.command("listen --listen 127.0.0.1:0"));
    let file = std::fs::read_to_string(world.directory.path().join("graphpg.yaml"))
        .unwrap()
        .replace("http://127.0.0.1:9000", &listener.address());
    let file = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    world.write("graphpg.yaml", file.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());

    let _engine =
        Engine::spawn(world.command("--listen 127.0.0.1:0").env_remove("DATABASE_URL")).ready();
    world.sql("INSERT INTO orders VALUES ('hello')");
    listener.says("signature verified");
    listener.says(r#""new":{"note":"hello"}"#);
    world.write("graphpg.yaml", b"# caf\xe9");
    world.run("check").fails(2, &["save it as UTF-8"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let world = busy_world();
    for arguments in ["sql", "list", "status --json", "config-schema", "completions bash", "secret"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let finished = Finished::run(world.command(arguments).stdout(Stdio::from(writer)));
        assert_eq!((finished.code, &*finished.stderr), (Some(0), ""), "{arguments}");
    }
}

#[test]
fn the_demo_passes_and_leaves_nothing_behind_however_it_ends() {
    let (world, temporary) = (World::new(), tempfile::tempdir().unwrap());
    std::fs::set_permissions(&temporary, std::os::unix::fs::PermissionsExt::from_mode(0o1777))
        .unwrap();
    let is_clean = || temporary.path().read_dir().unwrap().count() == 0;
    assert_has(
        &Finished::run(world.command("demo --once").env("TMPDIR", temporary.path())).ok(),
        &["All 8 requests arrived"],
    );
    assert!(is_clean());
    for (signal, code) in [(Signal::SIGINT, Some(0)), (Signal::SIGKILL, None)] {
        let mut demo = Daemon::spawn(world.command("demo").env("TMPDIR", temporary.path()));
        demo.says("psql '");
        if code.is_some() {
            let log = demo.log();
            let link = |to: &str| log.split_whitespace().find(|word| word.contains(to)).unwrap();
            let browser = Browser::open(link("/portal#"));
            browser.shows("/no-such-page");
            browser.go(link("/console#"));
            browser.shows("HTTP 404");
        }
        demo.signal(signal);
        assert_eq!(demo.exit_code(), code);
        eventually("the server to be removed", is_clean);
    }
}
