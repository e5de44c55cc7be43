//! Finding events, and why they wait.

use crate::support::*;

/// What `list` says that each match is about.
fn found_by(world: &World, arguments: &[&str]) -> Vec<String> {
    let listed = Finished::run(world.command("list --json").args(arguments)).ok();
    let events: Vec<Value> = serde_json::from_str(&listed).unwrap();
    let about = |event: &Value| {
        event["key"]["id"].as_str().or(event["event_type"].as_str()).unwrap_or("one-off").to_owned()
    };
    events.iter().map(about).collect()
}

#[test]
fn a_row_or_a_payload_is_found_by_any_value_or_text() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD customerid int, ADD j json; ALTER TABLE t RENAME customerid TO customer_id");
    world
        .configure("triggers: { t: { table: t, TO } }, schedules: { s: { TO } }, webhooks: {}")
        .once();
    world.sql(
        r#"INSERT INTO t VALUES (1, '100%', 7, '"\u0000 \ud800"'), (12, 'say "hi": x', 70, NULL), (123, E'it''s \\u0000 É', 7, NULL);
        UPDATE t SET customer_id = 8 WHERE id = 123; SELECT ge.create_endpoint('acme', 'https://example.com');
        SELECT ge.send('acme', 'invoice.paid', '{"invoice": "in_9", "n": {"id": 12}}', 'once-only'), ge.schedule('s', now(), '{"id": 12}')"#,
    );
    for (arguments, expected) in [
        (&["--key", "id=12"][..], &["one-off", "12"][..]),
        (&["--key", "id=1"], &["1"]),
        (&["--key", "customerId=7"], &["123", "123", "1"]),
        (&["--key", "customer_id=7", "--key", "customer_id=8"], &["123"]),
        (&["--key", r"v=it's \u0000 É"], &["123", "123"]),
        (&["--key", "invoice=in_9"], &["invoice.paid"]),
        (&["--key", "id=99"], &[]),
        (&["--contains", "%"], &["1"]),
        (&["--contains", "update"], &[]),
        (&["--contains", "hi\": x"], &["12"]),
        (&["--contains", "n_9"], &["invoice.paid"]),
        (&["--contains", "1_0"], &[]),
        (&["--contains", "\""], &["12"]),
        (&["--contains", "IT'S"], &["123", "123"]),
        (&["--contains", "\"customer_id\": 70"], &["12"]),
        (&["--contains", "once-only"], &["invoice.paid"]),
        (&["--type", "invoice.paid"], &["invoice.paid"]),
        (&["--until", "1h"], &[]),
    ] {
        assert_eq!(found_by(&world, arguments), expected, "{arguments:?}");
    }
    assert_has(&world.run("list").ok(), &["update id=123", "invoice.paid"]);
    for (filter, problem) in [
        ("--key nope=1", "column `nope`"),
        ("--type nope", "type `nope`"),
        ("--tenant nope", "tenant `nope`"),
    ] {
        for command in ["list", "replay", "discard"] {
            world.run(&format!("{command} {filter}")).fails(1, &[problem]);
        }
    }
    world.run("list --key id").fails(2, &["id=123"]);

    world.configure("triggers: { t: { table: t, TO } } --- entities: { t: { columns: { id: { omit: true } } } }");
    assert!(!world.run("list").ok().contains("id="));
}

#[test]
fn whatever_a_body_shows_is_found() {
    let world = World::new();
    world.sql(
        "CREATE TYPE state AS ENUM ('in-progress', 'closed');
        ALTER TABLE t ADD state state, ADD paid_at timestamptz, ADD cust_ref bigint, ADD scan bytea",
    );
    world
        .configure(
            "triggers: { t: { table: t, TO } }, webhooks: {} ---
            entities: { t: { columns: { cust_ref: { field_name: buyer } } } }, types: { state: { values: { closed: DONE } } }",
        )
        .once();
    let message = world.sql(
        r#"INSERT INTO t VALUES (1, 'Éva', 'in-progress', '2026-12-01 08:30:00.125Z', 77, '\x00ff'), (2, NULL, 'closed', NULL, 770, NULL);
        SELECT ge.create_endpoint('org_1', 'https://example.com');
        INSERT INTO ge.tenant (id, has_uid, name, metadata) VALUES ('org_1', true, 'Acme Ltd', '{}');
        SELECT message_id FROM ge.send('org_1', 'paid', '{"invoiceId": "in_9A"}')"#,
    );
    let created_at = world.json(&format!("show {message}"))["body"]["timestamp"].take();
    let mut missed = Vec::new();
    for (option, text, expected) in [
        ("--key", "state=IN_PROGRESS", "1"),
        ("--key", "state=DONE", "2"),
        ("--key", "paidAt=2026-12-01T08:30:00.125Z", "1"),
        ("--key", "buyer=77", "1"),
        ("--key", r#"buyer="77""#, "1"),
        ("--key", r#""buyer": "77","#, "1"),
        ("--key", "scan=AP8=", "1"),
        ("--key", "V=éVA", "1"),
        ("--key", r#"v="éva""#, ""),
        ("--key", "v=null", "2"),
        ("--key", "invoiceid=IN_9a", "paid"),
        ("--contains", "IN_PROGRESS", "1"),
        ("--contains", r#""state": "DONE""#, "2"),
        ("--contains", "2026-12-01T08:30:00.125Z", "1"),
        ("--contains", r#""buyer": "77","#, "1"),
        ("--contains", "buyer", "2 1"),
        ("--contains", r#""Éva""#, "1"),
        ("--contains", "éVA", "1"),
        ("--contains", &message, "paid"),
        ("--tenant", "acme ltd", "paid"),
    ] {
        let listed = Finished::run(world.command("list").args([option, text]));
        if listed.code != Some(0) || found_by(&world, &[option, text]).join(" ") != expected {
            missed.push((option, text, listed.stdout, listed.stderr));
        }
    }
    assert_eq!(missed, []);
    assert_eq!(found_by(&world, &["--contains", created_at.as_str().unwrap()])[0], "paid");
}

#[test]
fn pages_follow_each_other_exactly_however_deep_their_events_lie() {
    let world = World::new();
    world.trigger("", "").once().insert(33_000);
    world.sql(
        "UPDATE ge.event SET status = 'dead', settled_at = now() - random() * interval '1 hour' WHERE (content::json -> 'new' ->> 'id')::int % 1500 = 1",
    );
    for (filter, limit, condition) in [
        ("--status dead", 7, "status = 'dead'"),
        ("--status pending --contains 999", 20, "status = 'pending' AND content LIKE '%999%'"),
    ] {
        let (mut ids, mut before) = (Vec::new(), String::new());
        while let Some(page @ [.., last]) = world
            .json(&format!("list {filter} --limit {limit} {before}"))
            .as_array()
            .map(Vec::as_slice)
        {
            ids.extend(page.iter().map(|event| event["id"].as_str().unwrap().to_owned()));
            before = format!("--before {}", last["id"].as_str().unwrap());
        }
        assert_eq!(
            ids.join("\n"),
            world.sql(&format!("SELECT id FROM ge.event WHERE {condition} ORDER BY id DESC"))
        );
    }
    assert_eq!(world.json("discard --status pending --dry-run")["events"], 32_978);
}

#[test]
fn many_dead_events_are_found_behind_many_newer_ones() {
    let world = World::new();
    world.trigger("", "").once().insert(65_000);
    world.sql(
        "UPDATE ge.event SET status = 'dead', settled_at = now() WHERE id IN (SELECT id FROM ge.event ORDER BY id LIMIT 32000)",
    );
    assert_eq!(
        world.json("list --status dead --limit 1")[0]["id"],
        world.sql("SELECT id FROM ge.event WHERE status = 'dead' ORDER BY id DESC LIMIT 1")
    );
    assert_eq!(world.json("discard --status dead --dry-run")["events"], 32_000);

    let oldest_pending =
        world.sql("SELECT id FROM ge.event WHERE status = 'pending' ORDER BY id LIMIT 1");
    assert_eq!(world.json(&format!("list --status pending --before {oldest_pending}")), json!([]));
}

#[test]
fn show_says_why_an_event_waits() {
    let gate = Gate::default();
    let (may_answer, _opener) = (gate.clone(), gate.open_on_drop());
    let world = World::with(Receiver::new(move |request| {
        if request.body().contains("hang") { may_answer.pass(200) } else { Reply::Status(200) }
    }));
    let _engine = world
        .configure("triggers: { t: { table: t, TO, ordered_by: [v], timeout: 1h } }, schedules: { held: { TO }, slow: { TO, rate_limit: 0.001 } }")
        .start();
    world.sql(
        "INSERT INTO t (v) VALUES ('hang'), ('hang'); SELECT ge.pause('held'), ge.schedule('held', now()), ge.schedule('nobody', now()),
            ge.schedule('slow', now()), ge.schedule('slow', now()), ge.schedule('slow', now() + '1 day')",
    );
    world.receiver.wait(2);
    world.until("SELECT count(*) FROM ge.event WHERE status = 'delivered'", "1");
    let pending = world.sql("SELECT id FROM ge.event WHERE status = 'pending' ORDER BY trigger_name, deliver_at, order_seq");
    let reasons = Vec::from_iter(
        pending.lines().map(|id| world.json(&format!("show {id}"))["waits"]["reason"].clone()),
    );
    assert_eq!(
        reasons,
        [
            "paused",
            "known_to_no_instance",
            "rate_limited",
            "due_later",
            "in_flight",
            "behind_its_key"
        ]
    );
    assert_has(
        &world.run(&format!("show {}", pending.lines().last().unwrap())).ok(),
        &["behind its key"],
    );
}

#[test]
fn one_destinations_retries_hide_nothing_of_the_others() {
    let world = World::new();
    let many = Vec::from_iter((0..12).map(|n| format!("a{n}: {{ TO }}"))).join(", ");
    world
        .configure(&format!(
            "schedules: {{ {many}, flood: {{ TO }}, quiet: {{ TO }} }}, webhooks: {{}},
            triggers: {{ rows: {{ table: t, include: [id], send: {{ tenant_column: v, event_type: row }} }} }}"
        ))
        .once();
    world.sql(
        "SELECT ge.schedule('flood', now() + '1 hour') FROM generate_series(1, 25000); SELECT ge.schedule('quiet', now() + '2 hours');
        UPDATE ge.event SET attempts = 1, last_error = trigger_name || ' failed';
        SELECT ge.pause('rows'), ge.create_endpoint('acme', 'https://example.com'); INSERT INTO t (v) VALUES ('acme'), ('acme')",
    );
    let status = world.json("status");
    let all = status["destinations"].as_array().unwrap();
    let exactly = |count| json!({"count": count, "or_more": false});
    assert_eq!([&all[0]["name"], &all[0]["retrying"]], [&json!("flood"), &exactly(25_000)]);
    assert_eq!([&all[1]["last_error"], &all[1]["retrying"]], [&json!("quiet failed"), &exactly(1)]);
    let table = world.run("status").ok();
    let row = table.lines().find(|line| line.trim_start().starts_with("rows")).unwrap();
    let words = Vec::from_iter(row.split_whitespace()).join(" ");
    assert_has(&words, &["0 - - paused"]);
    for name in ["rows", "_webhooks"] {
        assert_eq!(all.iter().find(|one| one["name"] == name).unwrap()["pending"], exactly(2));
        assert_eq!(found_by(&world, &["--trigger", name, "--status", "pending"]), ["2", "1"]);
    }
}
