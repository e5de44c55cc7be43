//! The forms that the portal and the console share.

use super::enter;
use crate::console::{TOKEN, sign_in, start};
use crate::support::*;

/// Runs a check on each site, with an endpoint of its own and the path of that endpoint's page.
fn on_both_sites(receiver: Receiver, check: impl Fn(&World, &Visitor, &str, &str)) {
    let world = World::with(receiver);
    let engine =
        start(world.webhooks("listen: '127.0.0.1:0', portal: {}, retry: { max_attempts: 1 }"));
    for (visitor, root) in
        [enter(&world, &engine, "'acme'"), (sign_in(&engine, TOKEN), "/console".into())]
    {
        let id = world.endpoint("acme", "/");
        check(&world, &visitor, &id, &format!("{root}/endpoints/{id}"));
        world.sql(&format!("SELECT ge.delete_endpoint('acme', '{id}'); DELETE FROM ge.message"));
    }
}

const SETTINGS: &str = "SELECT url, description, event_types, event_patterns, channels, rate_limit
    FROM ge.endpoint JOIN ge.endpoint_options ON endpoint_id = id";

#[test]
fn saving_the_settings_changes_only_what_was_edited() {
    on_both_sites(Receiver::ok(), |world, visitor, id, path| {
        let update = |patch: Value| {
            world.sql(&format!("SELECT ge.update_endpoint('acme', '{id}', '{patch}')"))
        };
        update(
            json!({"description": "\n old\r\n", "event_types": ["a"], "event_patterns": ["b.*", "c.*"]}),
        );
        let path = format!("{path}/settings");
        let form = visitor.get(&path);
        update(json!({
            "url": "https://example.com/moved", "event_types": ["z"], "event_patterns": ["b.*", "c.*", "d.*"],
            "channels": ["eu"], "rate_limit": 5,
        }));

        assert_eq!(visitor.submit(&path, &form, &[("eventPatterns", "b.*\r\ne.*")]).status, 303);
        assert_eq!(
            world.sql(SETTINGS),
            "https://example.com/moved|\n old\r\n|{z}|{b.*,d.*,e.*}|{eu}|5"
        );
        // The form that comes back with a mistake still knows what it first showed.
        let refused =
            visitor.submit(&path, &form, &[("description", "new"), ("throttleRate", "ten")]);
        assert_eq!(visitor.submit(&path, &refused, &[("throttleRate", "")]).status, 303);
        assert_eq!(world.sql(SETTINGS), "https://example.com/moved|new|{z}|{b.*,d.*,e.*}|{eu}|5");
    });
}

#[test]
fn what_is_pasted_or_typed_is_cleaned() {
    on_both_sites(Receiver::ok(), |world, visitor, _, path| {
        let path = format!("{path}/settings");
        let typed = [
            ("url", "\u{feff}https://example.com/web\u{ad}hooks\u{200b}"),
            ("eventPatterns", "a.*, b.*\u{200b},"),
            ("channels", "eu,\u{a0}us"),
            ("headers", "\u{200b}X-Key: 123\u{200b}"),
        ];
        assert_eq!(visitor.submit(&path, &visitor.get(&path), &typed).status, 303);
        assert_eq!(world.sql(SETTINGS), "https://example.com/webhooks|||{a.*,b.*}|{eu,us}|");
        assert_eq!(world.sql("SELECT headers FROM ge.endpoint"), r#"{"X-Key": "123"}"#);
    });
}

#[test]
fn a_recovery_keeps_to_the_typed_time_and_says_what_is_gone() {
    on_both_sites(Receiver::new(|_| Reply::Status(500)), |world, visitor, id, path| {
        world.sql("SELECT ge.send('acme', 'old', '1')");
        world.sql("UPDATE ge.event SET created_at = now() - interval '2 days'; SELECT ge.send('acme', 'new', '2')");
        world.settle();
        world.sql(&format!("SELECT ge.pause('{id}')"));
        let pending = "SELECT event_type FROM ge.event JOIN ge.message m ON m.id = message_id WHERE status = 'pending'";

        let path = format!("{path}/recover");
        let everything = visitor.get(&path);
        let recounted = visitor.submit(&path, &everything, &[("since", "1d")]);
        assert_eq!(world.sql(pending), "");
        assert_has(
            &everything.text,
            &["Send 2 messages", "kept for 7 days and failed ones for 30 days"],
        );
        assert_has(&recounted.text, &["Send 1 message", "Nothing was sent yet"]);
        assert!(!recounted.text.contains("kept for"));
        assert_has(&visitor.submit(&path, &recounted, &[]).receipt(), &["Queued 1 message."]);
        assert_eq!(world.sql(pending), "new");
    });
}

#[test]
fn a_test_of_a_triggers_type_fits_its_schema_and_is_marked() {
    let world = World::new();
    world.sql(
        "CREATE TYPE state AS ENUM ('in-progress'); CREATE TYPE place AS (city text);
        ALTER TABLE t ADD org text, ADD state state, ADD total numeric NOT NULL, ADD paid_at timestamptz, ADD scan bytea,
            ADD places place[], ADD is_gift boolean, ADD share real, ADD extra jsonb",
    );
    let engine = start(world.configure(
        "webhooks: { listen: '127.0.0.1:0', portal: {}, allow_networks: [127.0.0.1] }, triggers: { t: { table: t,
            include: [id, v, state, total, paid_at, scan, places, is_gift, share, extra], send: { tenant_column: org, event_type: 'row.{op}' } } }",
    ));
    let id = world.endpoint("acme", "/");
    let (tenant, root) = enter(&world, &engine, "'acme'");
    let path = format!("{root}/endpoints/{id}/test");
    let sent = tenant.submit(&path, &tenant.get(&path), &[("eventType", "row.insert")]);
    world.run(&format!("endpoint test acme {id} row.delete")).ok();

    let document: Value = serde_json::from_str(&world.run("openapi --tenants").ok()).unwrap();
    let bodies = world.bodies();
    for (body, present, absent) in [(&bodies[0], "new", "old"), (&bodies[1], "old", "new")] {
        let content =
            &document["webhooks"][body["type"].as_str().unwrap()]["post"]["requestBody"]["content"];
        let schema = &content["application/json"]["schema"];
        assert!(
            jsonschema::options()
                .should_validate_formats(true)
                .build(schema)
                .unwrap()
                .is_valid(body),
            "{body}"
        );
        assert_eq!(
            (&body["data"][present]["state"], &body["data"][absent]),
            (&json!("IN_PROGRESS"), &Value::Null)
        );
    }
    let operator = sign_in(&engine, TOKEN);
    for page in [
        tenant.get(sent.header("location")),
        tenant.get(&format!("{root}/messages")),
        tenant.get(&format!("{root}/endpoints/{id}")),
        operator.get("/console/messages"),
    ] {
        assert_has(&page.text, &[">test</span>"]);
    }
    assert_has(&operator.get("/console/events").text, &["row.insert (test)"]);
}
