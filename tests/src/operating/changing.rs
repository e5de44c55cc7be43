//! Replaying, discarding and pausing.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

const STATES: &str = "SELECT string_agg(status, ',' ORDER BY id) FROM ge.event";

#[test]
fn a_dry_run_counts_and_changes_nothing() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.json()["new"]["v"] == "bad" { 500 } else { 200 })
    }));
    world.configure("triggers: { t: { table: t, TO, ordered_by: [id], retry: { max_attempts: 1 } } }, schedules: { s: { TO } }").once();
    world.sql("INSERT INTO t VALUES (1, 'bad'), (2, 'bad'); UPDATE t SET v = 'good' WHERE id = 1; SELECT ge.schedule('s', now() + '1 day')");
    assert_eq!(world.once().sql(STATES), "dead,dead,delivered,pending");

    let groups = json!([
        {"destination": "s", "status": "future", "events": 1},
        {"destination": "t", "status": "dead", "events": 2},
        {"destination": "t", "status": "delivered", "events": 1},
    ]);
    for (command, events) in [("replay --skip-superseded=false", 3), ("discard", 4)] {
        let preview = world.json(&format!("{command} --status any --dry-run"));
        assert_eq!((&preview["groups"], &preview["events"]), (&groups, &json!(events)));
    }
    assert_eq!(world.json("replay --status dead --dry-run")["left_out"], json!({"superseded": 1}));
    assert_eq!(world.sql(STATES), "dead,dead,delivered,pending");
}

#[test]
fn a_filter_reaches_delivered_events_only_if_its_status_says_so() {
    let world = World::new();
    world.trigger("", "").once().insert(1);
    world.once().insert(1);
    for command in ["replay --trigger t", "discard --since 1h"] {
        world.run(command).fails(1, &["1 delivered event", "--status"]);
    }
    assert_eq!(world.sql(STATES), "delivered,pending");
    assert_eq!(world.json("discard --key id=2")["discarded"], 1);
    assert_eq!(world.json("replay --trigger t --status any")["replayed"], 1);
}

#[test]
fn a_replay_that_could_send_nothing_says_why_and_changes_nothing() {
    let world = World::new();
    world
        .configure(
            "schedules: { gone: { TO }, held: { TO } }, webhooks: { allow_networks: [127.0.0.1] }",
        )
        .once();
    let [disabled, deleted] = ["/a", "/b"].map(|path| world.endpoint("acme", path));
    world.sql(
        "SELECT ge.send('acme', 'e', '1'), ge.schedule('gone', now()), ge.schedule('held', now())",
    );
    world.once().sql(&format!(
        r#"SELECT ge.update_endpoint('acme', '{disabled}', '{{"enabled": false}}'), ge.delete_endpoint('acme', '{deleted}'), ge.pause('held')"#
    ));
    assert_eq!(
        world.sql("SELECT ge.replay(ARRAY(SELECT id FROM ge.event WHERE endpoint_id IS NOT NULL))"),
        "0"
    );
    let replay = world
        .configure("schedules: { held: { TO } }, webhooks: {}")
        .run("replay --status delivered");
    assert_has(
        &replay.stderr,
        &["endpoint is disabled", "endpoint was deleted", "no longer in the file", "is paused"],
    );
    assert_eq!(replay.ok(), "Replayed 1 event.\n");
    assert_eq!(
        world.sql("SELECT trigger_name, status FROM ge.event WHERE status <> 'delivered'"),
        "held|pending"
    );
}

#[test]
fn discard_asks_first_on_a_terminal() {
    let world = World::new();
    world.trigger("", "").once().insert(3);
    for (answer, code, left) in [("no\n", 1, "3"), ("yes\n", 0, "0")] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut command = world.command("discard --status pending");
        let child = command
            .stdin(terminal.slave.try_clone().unwrap())
            .stdout(terminal.slave)
            .stderr(Stdio::null())
            .spawn();
        let mut screen = std::fs::File::from(terminal.master);
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(screen.try_clone().unwrap()));
        assert!(lines.any(|line| line.unwrap().contains("deletes 3 events")));
        screen.write_all(answer.as_bytes()).unwrap();
        assert_eq!(child.unwrap().wait().unwrap().code(), Some(code));
        assert_eq!(world.sql("SELECT count(*) FROM ge.event"), left);
    }
}

#[test]
fn all_tenants_or_everything_can_be_paused_at_once() {
    let world = World::new();
    world.configure("triggers: { t: { table: t, TO } }, webhooks: { allow_networks: [127.0.0.1] }, delivery: { poll: 1h }").once();
    world.endpoint("acme", "/");
    let delivered = "SELECT string_agg(trigger_name, ',' ORDER BY trigger_name) FROM ge.event WHERE status = 'delivered'";
    for command in ["pause --all", "pause _webhooks"] {
        world.run(command).ok();
    }
    world.sql("INSERT INTO t DEFAULT VALUES; SELECT ge.send('acme', 'e', '1')");
    assert_eq!(world.once().sql(delivered), "");
    assert_has(&world.run("status").ok(), &["Everything is paused"]);
    assert_has(&world.run("resume --all").ok(), &["Still paused by name: _webhooks"]);
    assert_eq!(world.once().sql(delivered), "t");

    let _engine = world.start();
    world.run("resume _webhooks").ok();
    world.until(delivered, "_webhooks,t");
    world.run("pause").fails(2, &["--all"]);
}
