//! The audit trail has one row for each action, under the name of whoever did it.

use super::{token, with_everybody};
use crate::console::sign_in;
use crate::portal::enter;
use crate::support::*;

/// Runs an action, and returns the rows that it has added.
fn rows_of<T>(world: &World, action: impl FnOnce() -> T) -> String {
    let since = world.sql("SELECT clock_timestamp()");
    action();
    world.sql(&format!(
        "SELECT concat_ws(' ', actor, via, action, tenant_id, detail -> 'changed', detail -> 'events') FROM ge.audit WHERE at > '{since}' ORDER BY at"
    ))
}

#[test]
fn sql_adds_one_row_for_each_change_and_none_for_sending_or_for_no_change() {
    let world = World::with(Receiver::new(|_| Reply::Status(500)));
    with_everybody(&world).once();
    let id = world.endpoint("acme", "/hunter2?token=hunter2");
    let sending = "INSERT INTO t (v) VALUES ('hunter2'), ('hunter2'); SELECT ge.send('acme', 'e', '\"hunter2\"')";
    assert_eq!(rows_of(&world, || (world.sql(sending), world.once())), "");
    let message = world.sql("SELECT id FROM ge.message");
    for (statement, expected) in [
        ("SELECT ge.send_test(OWN, 'e')", ""),
        (
            r#"SELECT ge.update_endpoint(OWN, '{"headers": {"a": "hunter2"}, "channels": ["c"], "enabled": true}')"#,
            r#"endpoint.update acme ["headers", "channels"]"#,
        ),
        (r#"SELECT ge.update_endpoint(OWN, '{"headers": {"a": null}, "channels": ["c"]}')"#, ""),
        (
            r#"SELECT ge.update_endpoint(OWN, '{"url": "https://a:hunter2@example.com/", "channels": null}')"#,
            r#"endpoint.update acme ["url", "channels"]"#,
        ),
        (r#"SELECT ge.update_endpoint(OWN, '{"url": "https://a:hunter2@example.com/"}')"#, ""),
        ("BEGIN; SELECT ge.delete_endpoint(OWN); ROLLBACK", ""),
        ("SELECT ge.rotate_endpoint_secret(OWN)", "secret.rotate acme"),
        ("SELECT ge.recover_endpoint(OWN, '-infinity')", "endpoint.recover acme 1"),
        ("SELECT ge.resend(OWN, 'MESSAGE')", "message.resend acme"),
        (
            "SELECT ge.replay(ARRAY(SELECT id FROM ge.event WHERE status = 'dead'))",
            "event.replay 2",
        ),
        ("SELECT ge.replay('{}')", ""),
        ("UPDATE ge.event SET status = 'dead'", ""),
        ("UPDATE ge.event SET status = 'pending'", "event.replay"),
        ("DELETE FROM ge.event WHERE message_id IS NOT NULL", "event.discard acme 2"),
        ("DELETE FROM ge.event WHERE false", ""),
        ("DELETE FROM ge.message WHERE id = 'MESSAGE'", "message.delete acme"),
        ("SELECT ge.pause('t'), ge.pause('t')", "destination.pause"),
        ("SELECT ge.resume('t'), ge.resume('t')", "destination.resume"),
        ("INSERT INTO ge.paused VALUES ('ID')", "destination.pause acme"),
        (
            "UPDATE ge.endpoint SET description = 'by hand'",
            r#"endpoint.update acme ["description"]"#,
        ),
        (
            "SELECT ge.define_event_type('e', 'd'), ge.define_event_type('e', 'd')",
            "event_type.define",
        ),
        ("SELECT ge.define_event_type('e', 'other')", r#"event_type.update ["description"]"#),
        ("DELETE FROM ge.event_type", "event_type.delete"),
        ("SELECT ge.portal_token('acme', actor => 'a user')", "token.create acme"),
        (
            "SELECT ge.revoke_portal_tokens('acme'), ge.revoke_portal_tokens('acme')",
            "token.revoke acme",
        ),
        ("SELECT ge.delete_endpoint(OWN)", "endpoint.delete acme"),
        ("SELECT ge.erase_tenant('acme'), ge.erase_tenant('nobody')", "tenant.erase acme"),
    ] {
        let statement = statement
            .replace("OWN", "'acme', 'ID'")
            .replace("ID", &id)
            .replace("MESSAGE", &message);
        let rows = rows_of(&world, || world.sql(&statement));
        assert_eq!(rows.trim_start_matches("postgres sql "), expected, "{statement}");
    }
    let trail = world.sql("SELECT a::text FROM ge.audit a");
    assert!(
        ["hunter2", "whsec_", "portal_"].iter().all(|secret| !trail.contains(secret)),
        "{trail}"
    );
}

#[test]
fn each_way_in_names_its_actor_and_each_row_is_logged_once() {
    let world = World::with(Receiver::new(|_| Reply::Status(500)));
    let engine = with_everybody(&world).start();
    let quiet = Daemon::spawn(world.command("").env("RUST_LOG", "warn"));
    world.until("SELECT count(*) FROM ge.instance", "2");
    let api = Api::of(&engine).with_token(&token("manage"));
    let endpoint = json!({"uid": "main", "url": world.receiver.url, "headers": {"a": "b"}, "secret": &SECRET[6..]});
    for (route, body, expected) in [
        ("POST /app", json!({"name": "Acme", "uid": "acme"}), "tenant.create acme"),
        ("PATCH /app/acme", json!({"name": "ACME"}), r#"tenant.update acme ["name"]"#),
        ("POST /app/acme/endpoint", endpoint, "endpoint.create acme"),
        (
            "PATCH /app/acme/endpoint/main",
            json!({"uid": "own", "description": "d"}),
            r#"endpoint.update acme ["description", "uid"]"#,
        ),
        ("GET /app/acme/endpoint/own/secret", json!({}), "secret.reveal acme"),
        (
            "POST /app/acme/endpoint/own/secret/rotate",
            json!({"key": &SECRET[6..]}),
            "secret.rotate acme",
        ),
        (
            "POST /event-type",
            json!({"name": "e", "description": "d", "groupName": "g"}),
            "event_type.define",
        ),
        ("POST /app/acme/msg", json!({"eventType": "e", "payload": {}, "eventId": "m"}), ""),
        ("POST /app/acme/msg/m/cancel", json!({}), "message.cancel acme"),
        ("DELETE /app/acme/msg/m/content", json!({}), "message.expunge acme"),
        ("POST /auth/app-portal-access/acme", json!({}), "token.create acme"),
        ("POST /auth/app/acme/expire-all", json!({}), "token.revoke acme"),
    ] {
        let rows = rows_of(&world, || assert!(api.call(route, &body).0 < 300, "{route}"));
        assert_eq!(rows.trim_start_matches("manage api "), expected, "{route}");
    }

    world.insert(2);
    world.settle();
    let user = Finished::run(std::process::Command::new("id").arg("-un")).ok();
    let command = rows_of(&world, || world.run("replay --trigger t --status dead").ok());
    assert_eq!(command, format!("{} command event.replay 2", user.trim()));
    world.settle();
    let operator = sign_in(&engine, &token("operate"));
    let page = operator.get("/console/discard?trigger=t&status=dead");
    assert_eq!(
        rows_of(&world, || operator.submit("/console/discard", &page, &[])),
        "operate console event.discard 2"
    );

    let access =
        api.expect(200, "POST /auth/app-portal-access/acme", json!({"actor": "line\none"}));
    let tenant = api.with_token(access["token"].as_str().unwrap());
    assert_eq!(
        rows_of(&world, || tenant.get("/app/acme/endpoint/own/secret")),
        "line\none api secret.reveal acme"
    );

    let listed = world.json("audit --via api --tenant acme --action secret --since 1h");
    assert_eq!(
        Vec::from_iter(listed.as_array().unwrap().iter().map(|row| &row["actor"])),
        ["line\none", "manage", "manage"]
    );
    assert_has(&world.run("audit --limit 1").ok(), &["line\\u000aone", "secret.reveal"]);
    world.until("SELECT count(*) FROM ge.unlogged_audit", "0");
    let first = engine.stop();
    world.sql("SELECT ge.pause('t')");
    quiet.says("destination.pause");
    let log = first + &quiet.log();
    assert_eq!(
        log.matches(" audit ").count().to_string(),
        world.sql("SELECT count(*) FROM ge.audit")
    );
    assert_has(&log, &[r#"actor="line\none" via="api" login="postgres" action="secret.reveal""#]);
}

#[test]
fn a_flood_of_refusals_is_counted_in_few_rows() {
    let world = World::new();
    let engine = with_everybody(&world).start();
    let api = Api::of(&engine);
    let started = std::time::Instant::now();
    for number in 0..200 {
        api.with_token(&format!("portal_hunter2{number}")).expect(401, "GET /app", "");
        api.with_token(&token("read")).expect(403, &format!("DELETE /app/{number}"), "");
    }
    sign_in(&engine, "hunter2");
    api.with_token(&world.sql("SELECT ge.portal_token('acme')")).expect(404, "GET /app/other", "");
    sign_in(&engine, &token("admin")).post("/console/pause", &[("name", "t")]);
    Visitor::stranger(&api.url).get("/portal?token=hunter2");
    let counts = "SELECT actor, via, target, sum((detail -> 'count')::int) FROM ge.audit WHERE action = 'refusal' GROUP BY 1, 2, 3 ORDER BY 1, 2";
    world.until("SELECT count(*) > 0 FROM ge.audit", "t");
    engine.stop();
    assert_eq!(
        world.sql(counts),
        "acme|api||1\nadmin|console||1\nread|api|DELETE /api/v1/app/{app_id}|200\nunknown|api||200\nunknown|console||1\nunknown|portal||1"
    );
    let rows: u64 = world
        .sql("SELECT count(*) FROM ge.audit WHERE via = 'api' AND actor = 'unknown'")
        .parse()
        .unwrap();
    assert!(rows <= 2 + started.elapsed().as_secs(), "{rows}");
    assert!(!world.sql("SELECT a::text FROM ge.audit a").contains("hunter2"));
}

#[test]
fn no_level_changes_the_trail_or_signs_with_anothers_name() {
    let mut world = World::new();
    let file = |retention: &str| {
        format!("install: manual, webhooks: {{}}, delivery: {{ audit_retention: {retention} }}")
    };
    let apply =
        |world: &World| world.psql(&world.url_of("postgres"), &world.run("sql --pending").ok());
    apply(world.configure(&file("30d")));
    let levels = ["send", "endpoints", "read", "manage"].map(|level| {
        let role = world.role(level);
        world.sql(&format!("SELECT ge.grant_access('{role}', '{level}')"));
        (world.session_of(&role), role)
    });
    for (session, role) in &levels {
        let writes = [
            "DELETE FROM ge.audit",
            "UPDATE ge.audit SET actor = ''",
            "TRUNCATE ge.audit",
            "INSERT INTO ge.audit TABLE ge.audit",
        ];
        for statement in writes
            .into_iter()
            .chain(["SELECT ge.store_audit_retention(0)", "DELETE FROM ge.audit_retention"])
        {
            assert_has(&session.refusal(statement), &["42501"]);
        }
        assert_eq!(session.try_sql("TABLE ge.audit").is_ok(), role.starts_with("manage"));
    }
    let [_, (endpoints, role), _, (manage, manager)] = &levels;
    endpoints.sql(r#"SET graphpg.actor = '{"name": "somebody else", "via": "console"}'; SELECT ge.portal_token('acme')"#);
    assert_eq!(
        world.sql("SELECT actor, via FROM ge.audit WHERE action = 'token.create'"),
        format!("{role}|sql")
    );
    assert_eq!(manage.sql("SELECT ge.sweep_audit(0, 100)"), "0");

    // The engine has only that level, and deletes what the owner's DDL has let it.
    world.sql("UPDATE ge.audit SET at = at - CASE action WHEN 'token.create' THEN interval '20 days' ELSE '40 days' END");
    world.url = world.url_of(manager);
    assert_eq!(world.once().sql("SELECT action FROM ge.audit"), "token.create");
    assert_has(&world.configure(&file("10d")).run("check").stderr, &["audit_retention"]);
    assert_eq!(world.once().sql("SELECT action FROM ge.audit"), "token.create");
    apply(&world);
    assert_eq!(world.once().sql("SELECT action FROM ge.audit"), "");
}

#[test]
fn a_tenant_sees_its_own_activity_and_nothing_of_our_side() {
    let world = World::new();
    let engine = with_everybody(&world).start();
    world.sql(
        "SELECT ge.create_endpoint('acme', 'https://erased.example/'), ge.erase_tenant('acme')",
    );
    world.sql("SELECT ge.create_endpoint('other', 'https://other.example/')");
    let id = world.endpoint("acme", "/");
    let api = Api::of(&engine).with_token(&token("manage"));
    api.get(&format!("/app/acme/endpoint/{id}/secret"));
    world.sql(&format!("SELECT ge.pause('{id}')"));
    let (tenant, root) = enter(&world, &engine, &format!("'acme', actor => '{MARKUP}'"));
    tenant.get(&format!("{root}/endpoints/{id}/secret?reveal=true"));

    let page = tenant.get(&format!("{root}/activity")).text;
    let counts =
        ["Revealed a secret", "Added an endpoint", "Opened the portal", "Our side", "&lt;img"]
            .map(|text| page.matches(text).count());
    assert_eq!(counts, [2, 1, 1, 2, 2]);
    for hidden in [MARKUP, "manage", "postgres", "pause", "erased.example", "other.example"] {
        assert!(!page.contains(hidden), "{hidden}");
    }

    // The date keeps the minute from ending, however slow the machine is.
    let flood = |row: &str| {
        world.sql("INSERT INTO ge.audit SELECT gen_random_uuid(), now() + '1 day', actor, 'api', action, NULL, 'acme', '{}', '', true FROM generate_series(1, 300), (VALUES ROW) given (actor, action)".replace("ROW", row).as_str())
    };
    flood("('b', 'sign_in')");
    enter(&world, &engine, "'acme'");
    assert_has(&tenant.get(&format!("{root}/endpoints/{id}/secret?reveal=true")).text, &[SECRET]);
    flood("('a', 'secret.reveal')");
    let refused = tenant.get(&format!("{root}/endpoints/{id}/secret?reveal=true"));
    assert!(refused.status == 429 && !refused.text.contains(SECRET));
    api.get(&format!("/app/acme/endpoint/{id}/secret"));

    let operator = sign_in(&engine, &token("view"));
    let (mut rows, mut next) = (0, Some("/console/audit?actor=a".to_owned()));
    while let Some(page) = next.map(|address| operator.get(&address)) {
        rows += page.text.matches("via api").count();
        next = page.attributes("rel=\"next\" href=\"").pop();
    }
    assert_eq!(rows, 300);
    assert_eq!(operator.get("/console/audit?since=never").status, 422);
}

#[test]
fn text_that_is_not_unicode_keeps_no_row_from_being_read() {
    let world = World::on(server(), "ENCODING SQL_ASCII LOCALE 'C'", Receiver::ok());
    world.webhooks("").once().sql(
        r"SELECT ge.portal_token(convert_from('\x636166e9', 'SQL_ASCII')), ge.portal_token('café')",
    );
    assert_has(&world.run("run --once").stderr, &["caf?", "café"]);
    assert_has(&world.run("audit").ok(), &["caf?", "café"]);
}
