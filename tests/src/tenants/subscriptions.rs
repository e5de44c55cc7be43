//! Types, patterns and channels decide which endpoints get a message. The catalogue only describes it.

use crate::support::*;

/// The descriptions of the endpoints that a message is queued for.
fn receivers(world: &World, arguments: &str) -> String {
    let message = world.sql(&format!("SELECT message_id FROM ge.send('acme', {arguments})"));
    world.sql(&format!("SELECT coalesce(string_agg(p.description, ' ' ORDER BY p.id), '') FROM ge.event e JOIN ge.endpoint p ON p.id = e.endpoint_id WHERE message_id = '{message}'"))
}

fn add(world: &World, name: &str, arguments: &str) {
    world.sql(&format!(
        "SELECT ge.create_endpoint('acme', '{}', description => '{name}', {arguments})",
        world.receiver.url
    ));
}

#[test]
fn only_a_star_is_special_in_a_pattern_and_types_stay_exact() {
    let world = World::new();
    world.webhooks("").once();
    add(&world, "all", "event_types => NULL");
    add(&world, "exact", "event_types => '{invoice.*}'");
    add(&world, "both", "event_types => '{user.made}', event_patterns => '{invoice.*}'");
    add(&world, "odd", r"event_patterns => ARRAY['a_%!\*z']");
    add(&world, "stars", "event_patterns => ARRAY[repeat('*a', 250) || 'b']");
    for (event_type, expected) in [
        ("'invoice.paid.late'", "all both"),
        ("'invoice.'", "all both"),
        ("'invoice.*'", "all exact both"),
        ("'Invoice.paid'", "all"),
        ("'user.made'", "all both"),
        (r"'a_%!\z'", "all odd"),
        (r"'abc!\z'", "all"),
        // Matching that goes back on its steps would never finish this one.
        ("repeat('a', 512)", "all"),
    ] {
        assert_eq!(receivers(&world, &format!("{event_type}, '{{}}'")), expected, "{event_type}");
    }
}

#[test]
fn an_endpoint_with_channels_gets_only_messages_that_share_one() {
    let world = World::new();
    world.webhooks("").once();
    add(&world, "all", "channels => '{}'");
    add(&world, "west", "channels => '{eu,us}'");
    assert_eq!(receivers(&world, "'e', '{}'"), "all");
    assert_eq!(receivers(&world, "'e', '{}', NULL"), "all");
    assert_eq!(receivers(&world, "'e', '{}', channels => '{asia}'"), "all");
    assert_eq!(receivers(&world, "'e', '{}', 'key', '{asia,eu}'"), "all west");

    let made = world.json(&format!(
        "endpoint create other {} --channel eu --event-pattern a.*",
        world.receiver.url
    ));
    let deliveries =
        |arguments: &str| world.json(&format!("send other {arguments}"))["delivery_count"].clone();
    assert_eq!(
        [deliveries("a.b {} --channel eu"), deliveries("a.b {}"), deliveries("b {} --channel eu")],
        [1, 0, 0]
    );
    world
        .run(&format!("endpoint update other {} --all-channels", made["id"].as_str().unwrap()))
        .ok();
    assert_eq!(deliveries("a.b {}"), 1);
}

#[test]
fn the_tenants_document_has_the_catalogue_and_nothing_internal() {
    let world = World::new();
    let internal = "webhooks: {}, schedules: { payroll: { cron: '@daily', TO } }, triggers: { audit: { table: t, TO }";
    world.configure(&format!("{internal}, rows: {{ table: t, operations: [insert], include: [id], send: {{ tenant_column: v, event_type: row.made }} }} }}")).once();
    world.run(r#"event-type define invoice.paid Paid --schema {"type":"object"} --example {"total":5}"#).ok();
    assert_has(&world.run("event-type list").ok(), &["invoice.paid", "Paid", "row.made"]);
    let text = world.run("openapi --tenants").ok();
    let document: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(
        Vec::from_iter(document["webhooks"].as_object().unwrap().keys()),
        ["invoice.paid", "row.made"]
    );
    assert!(!text.contains("payroll") && !text.contains("audit"), "{text}");
    oas3::from_json(&text).unwrap();

    world.configure(&format!("{internal} }}")).once();
    world.sql("SELECT ge.drop_capture('rows')");
    assert_eq!(world.sql("SELECT name FROM ge.event_type"), "invoice.paid");
    assert_has(
        &world.refusal("SELECT ge.define_event_type('e', '', '[]')"),
        &["schema is not a JSON Schema"],
    );
}

#[test]
fn what_could_match_nothing_or_slow_down_send_is_refused_by_name_unless_it_is_stored() {
    let world = World::new();
    let id = world.webhooks("").once().endpoint("acme", "/");
    let url = &world.receiver.url;
    let long = |count: usize| json!(Vec::from_iter((0..count).map(|n| format!("{n:*<512}"))));
    for (key, value, expected) in [
        ("url", json!(format!("{url}/a\u{200b}")), "22023 url has the invisible character U+200B"),
        ("url", json!(format!("{url}/\u{a0}")), "22023 url has the invisible character U+00A0"),
        ("url", json!(format!("{url}/\u{e0041}")), "22023 url has the invisible character U+E0041"),
        (
            "event_patterns",
            json!(["a.*, b.*"]),
            "22023 an entry of event_patterns is several in one, 'a.*, b.*'",
        ),
        (
            "event_patterns",
            json!(["a.* b.*"]),
            "22023 an entry of event_patterns is several in one",
        ),
        ("event_types", json!(["a,b"]), "22023 an entry of event_types is several in one"),
        (
            "event_types",
            json!(["\u{feff}a"]),
            "22023 an entry of event_types has the invisible character U+FEFF",
        ),
        ("channels", json!(["eu "]), "22023 an entry of channels starts or ends with a space"),
        ("event_types", long(65), "54000 event_types has 33280 bytes"),
        ("event_patterns", long(5), "54000 event_patterns has 2560 bytes"),
        ("channels", long(9), "54000 channels has 4608 bytes"),
    ] {
        let patch = json!({ key: value });
        let create = format!(
            "SELECT ge.create_endpoint('acme', coalesce(e.url, '{url}'), e.event_types, event_patterns => o.event_patterns, channels => o.channels)
            FROM jsonb_populate_record(NULL::graphpg_events.endpoint, $${patch}$$) e, jsonb_populate_record(NULL::graphpg_events.endpoint_options, $${patch}$$) o"
        );
        for call in [create, format!("SELECT ge.update_endpoint('acme', '{id}', $${patch}$$)")] {
            let refusal = world.refusal(&call);
            assert!(refusal.starts_with(expected), "{refusal}");
        }
    }

    add(&world, "old", "event_types => '{Order Paid, é}', event_patterns => '{Order *}'");
    world.sql(
        "UPDATE ge.endpoint SET url = url || U&'/\\200B' WHERE description = 'old';
        UPDATE ge.endpoint_options SET event_patterns = ARRAY['a, \"b\"*', 'NULL'] || array_fill(repeat('z', 512), '{98}');
        SELECT ge.update_endpoint('acme', id, '{\"description\": \"edited\"}') FROM ge.endpoint WHERE description = 'old'",
    );
    for event_type in ["'a, \"b\".c'", "'NULL'"] {
        assert_eq!(receivers(&world, &format!("{event_type}, '{{}}'")), "edited");
    }
}
