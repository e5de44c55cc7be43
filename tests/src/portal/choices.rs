//! An endpoint's filter, payload version and signature scheme, in the portal and the console.

use super::enter;
use crate::console::{TOKEN, sign_in, start};
use crate::support::*;

const SERVED: &str = "listen: '127.0.0.1:0', portal: {}";
pub(super) const VERSIONS: &str = r#"default_version: new, versions: { new: {},
    old: { transform: "SELECT jsonb_build_object('event', event -> 'type', 'object', event -> 'data')" } }"#;
const CHOICES: &str = "SELECT filter, version, signature FROM ge.endpoint";

fn both_sites(world: &World, engine: &Engine) -> [(Visitor, String); 2] {
    [enter(world, engine, "'acme'"), (sign_in(engine, TOKEN), "/console".into())]
}

fn update(world: &World, id: &str, patch: Value) {
    world.sql(&format!("SELECT ge.update_endpoint('acme', '{id}', '{patch}')"));
}

#[test]
fn the_choices_are_saved_and_a_bad_one_is_refused_beside_its_field() {
    let world = World::new();
    let engine = start(world.webhooks(&format!("{SERVED}, {VERSIONS}")));
    let id = world.endpoint("acme", "/");
    for (visitor, root) in both_sites(&world, &engine) {
        let path = format!("{root}/endpoints/{id}/settings");
        let form = visitor.get(&path);
        assert!(!form.text.contains("<details open"));
        let too_long = format!(r#"{{"a": "{}"}}"#, "x".repeat(5000));
        for (field, typed, cause) in [
            ("filter", r#"{"a": {"$like": 1}}"#, "$like"),
            ("filter", "{total", "JSON"),
            ("filter", "null", "object"),
            ("filter", r#"{"a": "\u0000"}"#, "cannot be stored"),
            ("filter", &too_long, "4 KiB"),
            ("payloadVersion", "newest", "unknown"),
            ("signature", "acme", "unknown"),
        ] {
            let refused = visitor.submit(&path, &form, &[(field, typed), ("description", "kept")]);
            assert_eq!(refused.status, 422, "{typed}");
            let (_, note) =
                refused.text.split_once(&format!("id=\"{field}-note\" role")).expect(typed);
            assert_has(note.split("</p>").next().unwrap(), &[cause]);
            assert_has(&refused.text, &["kept</textarea>"]);
            assert!(field != "filter" || refused.text.contains(&typed.replace('"', "&quot;")));
        }

        let filter = r#"{"total": {"$gte": 12345678901234567890.10}}"#;
        let typed = [("filter", filter), ("payloadVersion", "old"), ("signature", "stripe")];
        assert_eq!(visitor.submit(&path, &form, &typed).status, 303);
        assert_eq!(world.sql(CHOICES), format!("{filter}|old|stripe"));
        let page = visitor.get(&format!("{root}/endpoints/{id}"));
        assert_has(&page.text, &["12345678901234567890.10", "<dd>old</dd>", "<dd>stripe"]);

        // Neither a form from before that change undoes it, nor one that lacks the fields.
        let as_shown = [("payloadVersion", "new"), ("signature", "")];
        assert_eq!(visitor.submit(&path, &form, &as_shown).status, 303);
        assert_eq!(visitor.submit(&path, &visitor.get(&path), &[]).status, 303);
        assert_eq!(world.sql(CHOICES), format!("{filter}|old|stripe"));

        let cleared = [("filter", " "), ("payloadVersion", "new"), ("signature", "")];
        assert_eq!(visitor.submit(&path, &visitor.get(&path), &cleared).status, 303);
        assert_eq!(world.sql(CHOICES), "|new|");
    }

    let (tenant, root) = enter(&world, &engine, "'acme'");
    let path = format!("{root}/endpoints/new");
    let form = tenant.get(&path);
    assert_has(&form.text, &[r#"<option value="new" selected>"#]);
    for version in ["old", ""] {
        world.sql("DELETE FROM ge.endpoint");
        let typed = [
            ("url", "https://example.com"),
            ("payloadVersion", version),
            ("filter", r#"{"a": 1}"#),
        ];
        assert_eq!(tenant.submit(&path, &form, &typed).status, 303);
        assert_eq!(world.sql(CHOICES), format!(r#"{{"a": 1}}|{version}|"#));
    }
}

#[test]
fn a_secret_is_said_to_need_base64_only_where_the_examples_decode_it() {
    let world = World::new();
    let engine = start(world.webhooks(SERVED));
    let id = world.sql(
        "SELECT id FROM ge.create_endpoint('acme', 'https://example.com', secret => 'a secret of our old sender')",
    );
    let (tenant, root) = enter(&world, &engine, "'acme'");
    let revealed = || tenant.get(&format!("{root}/endpoints/{id}/secret?reveal=true")).text;
    assert_has(&revealed(), &["a secret of our old sender", "encoded as base64"]);

    update(&world, &id, json!({"signature": "github"}));
    assert_has(&revealed(), &["a secret of our old sender"]);
    assert!(!revealed().contains("encoded as base64"));
}

#[test]
fn an_endpoint_whose_choices_have_left_the_file_says_so_and_can_be_edited() {
    let world = World::new();
    let id = world.webhooks("").once().endpoint("acme", "/");
    world.sql("UPDATE ge.endpoint SET version = 'old', signature = 'acme'");
    let engine = start(world.webhooks(SERVED));
    world.sql("SELECT ge.send('acme', 'a', '1')");
    let message = world.sql("SELECT id FROM ge.message");

    let sites = both_sites(&world, &engine);
    for (visitor, root) in &sites {
        let page = visitor.get(&format!("{root}/endpoints/{id}"));
        assert_has(
            &page.text,
            &["payload version old", "signature scheme acme", "messages wait", ">on hold<"],
        );
        let path = format!("{root}/endpoints/{id}/settings");
        let form = visitor.get(&path);
        assert_has(
            &form.text,
            &["selected>old (no longer offered)", "selected>acme (no longer offered)"],
        );
        let typed =
            [("description", root.as_str()), ("payloadVersion", "old"), ("signature", "acme")];
        assert_eq!(visitor.submit(&path, &form, &typed).status, 303);
        assert_eq!(
            world.sql("SELECT description, version, signature FROM ge.endpoint"),
            format!("{root}|old|acme")
        );
    }
    let (tenant, root) = &sites[0];
    assert_has(&tenant.get(&format!("{root}/endpoints/{id}/rotate")).text, &["accept both"]);
    let page = tenant.get(&format!("{root}/messages/{message}"));
    assert_has(&page.text, &["no longer offer", "it is not available"]);

    let path = format!("{root}/endpoints/{id}/settings");
    tenant.submit(&path, &tenant.get(&path), &[("payloadVersion", ""), ("signature", "")]);
    assert_eq!(world.receiver.wait(1)[0].json()["data"], 1);
    let form = tenant.get(&path).text;
    assert!(!form.contains("payloadVersion") && !form.contains("messages wait"));
}

#[test]
fn a_trial_sees_only_what_the_tenant_is_sent_and_stores_nothing() {
    let world = World::new();
    world.sql("ALTER TABLE t ADD org text, ADD cost integer");
    let engine = start(world.configure(&format!(
        r#"webhooks: {{ {SERVED}, allow_networks: [127.0.0.1] }}, triggers: {{ t: {{ table: t, include: [id, cost],
            transform: "SELECT jsonb_build_object('n', event #> '{{new,id}}') WHERE event #>> '{{new,id}}' <> '3'",
            send: {{ tenant_column: org, event_type: 'row.{{op}}' }} }} }}"#
    )));
    let id = world.endpoint("acme", "/");
    update(&world, &id, json!({"event_patterns": ["row.*"], "filter": {"n": 2}}));
    world.sql("INSERT INTO t (id, org, cost) VALUES (1, 'acme', -7777777), (2, 'acme', -7777777), (3, 'acme', -7777777), (4, 'bolt', -7777777)");
    world.sql(r#"SELECT ge.send('acme', 'other', '{"n": 1}', channels => '{eu}') FROM generate_series(1, 12)"#);
    world.settle();

    for (visitor, root) in both_sites(&world, &engine) {
        let path = format!("{root}/endpoints/{id}/settings");
        let form = visitor.get(&path);
        let many = "x".repeat(3000);
        for (filter, patterns, channels, answer) in [
            (r#"{"n": {"$gte": 1}}"#, "row.*", "", "It matches 2 of 2 recent messages"),
            (r#"{"n": 1}"#, "row.*", "", "It matches 1 of 2 recent messages"),
            (r#"{"new": {"cost": -7777777}}"#, "row.*", "", "It matches 0 of 2 recent messages"),
            (r#"{"n": 1}"#, "", "eu", "It matches 10 of 10 recent messages"),
            (r#"{"n": 1}"#, "", "us", "There is no recent message"),
            (r#"{"n": {"$is": 1}}"#, "", "", r#"id="filter-note" role"#),
            ("", &many, "", r#"id="eventPatterns-note" role"#),
        ] {
            let typed = [
                ("try", "true"),
                ("filter", filter),
                ("eventPatterns", patterns),
                ("channels", channels),
            ];
            let page = visitor.submit(&path, &form, &typed);
            assert_has(&page.text, &[answer]);
            assert_eq!(page.text.contains("-7777777"), filter.contains("-7777777"));
        }
    }
    let (tenant, root) = enter(&world, &engine, "'acme'");
    let path = format!("{root}/endpoints/new");
    let page = tenant.submit(
        &path,
        &tenant.get(&path),
        &[("try", "true"), ("url", "https://example.com")],
    );
    assert_has(&page.text, &["It matches 10 of 10"]);
    assert_eq!(world.sql(CHOICES), r#"{"n": 2}||"#);

    let (reader, root) = enter(&world, &engine, "'acme', read_only => true");
    let path = reader.get(&format!("{root}/endpoints/{id}")).link("Try it on recent messages");
    assert_has(&reader.get(&path).text, &["It matches 1 of 2"]);
    assert_has(&reader.get(&format!("{path}?filter=%7B%22n%22:9%7D")).text, &["It matches 0 of 2"]);
    // The row that the transform drops is not even listed as filtered.
    assert_has(&reader.get(&format!("{root}/messages?type=row.insert")).text, &["2 messages"]);
}

#[test]
fn bodies_and_examples_are_in_the_endpoints_version() {
    let world = World::new();
    let engine = start(world.webhooks(&format!("{SERVED}, {VERSIONS}")));
    world.sql(r#"SELECT ge.define_event_type('paid', 'Paid.', example => '{"total": 5}')"#);
    let old = world.endpoint("acme", "/old");
    update(&world, &old, json!({"version": "old"}));
    let send = || {
        world.sql(r#"SELECT ge.send('acme', 'paid', '{"total": 9}')"#);
        world.sql("SELECT id FROM ge.message ORDER BY created_at DESC LIMIT 1")
    };
    let to_one = send();
    let sent = world.receiver.wait(1)[0].json();
    assert_eq!(sent, json!({"event": "paid", "object": {"total": 9}}));
    assert_eq!(world.json(&format!("show {to_one}"))["body"], sent);

    world.endpoint("acme", "/new");
    let to_both = send();
    let event = world.sql(&format!(
        "SELECT id FROM ge.event WHERE message_id = '{to_both}' AND endpoint_id = '{old}'"
    ));
    let shown = world.json(&format!("show {event}"));
    assert_eq!((&shown["body"], &shown["body_version"]), (&sent, &json!("old")));
    assert_has(&world.run(&format!("show {to_both}")).ok(), &["get different bodies"]);

    let [(tenant, root), (operator, _)] = both_sites(&world, &engine);
    for page in [
        tenant.get(&format!("{root}/messages/{to_both}")),
        operator.get(&format!("/console/events/{to_both}")),
    ] {
        for (version, field) in [("old", "&quot;object&quot;"), ("new", "&quot;data&quot;")] {
            let (_, body) = page.text.split_once(&format!("Body in version {version}")).unwrap();
            assert_has(
                body.split("</section>").next().unwrap(),
                &[&format!("/{version}</p>"), field],
            );
        }
    }

    let by_default = tenant.get(&format!("{root}/event-types"));
    assert_has(
        &without_tags(&by_default.text),
        &["Example body in version new", "&quot;data&quot;: {\n    &quot;total&quot;: 5"],
    );
    let own = tenant
        .get(&tenant.get(&format!("{root}/endpoints/{old}/test")).link("the examples of old"));
    assert_has(
        &without_tags(&own.text),
        &["Example body in version old", "&quot;object&quot;: {\n    &quot;total&quot;: 5"],
    );
    assert_eq!(tenant.get(&format!("{root}/event-types?version=newest")).status, 404);
}

#[test]
fn a_trial_reads_a_raw_body_and_leaves_out_what_is_too_much_work() {
    let world = World::new();
    let engine = start(world.webhooks(SERVED));
    world.sql(
        r#"SELECT ge.send('acme', 'large', jsonb_build_object('n', 1, 'text', repeat('x', 100000)));
        SELECT ge.create_message('acme', NULL, NULL, 'raw', '{}', NULL, NULL, '{"n": 1}', NULL)"#,
    );
    let (tenant, root) = enter(&world, &engine, "'acme'");
    let path = format!("{root}/endpoints/new");
    let trial = |filter: Value| {
        tenant.submit(
            &path,
            &tenant.get(&path),
            &[("try", "true"), ("filter", &filter.to_string())],
        )
    };
    assert_has(&trial(json!({"n": 1})).text, &["It matches 2 of 2"]);
    let long = json!({"n": {"$in": Vec::from_iter(0..900)}});
    assert_has(&trial(long).text, &["It matches 1 of 2", "too large to try"]);
}

#[test]
fn a_test_offers_first_the_types_that_the_endpoint_gets() {
    let world = World::new();
    let engine =
        start(world.configure(
            "webhooks: { listen: '127.0.0.1:0', portal: {}, allow_networks: [127.0.0.1] }",
        ));
    world.sql("SELECT ge.define_event_type(name, '') FROM unnest('{account.made,invoice.paid,invoice.sent,user.made}'::text[]) name");
    let id = world.endpoint("acme", "/");
    update(&world, &id, json!({"event_types": ["user.made"], "event_patterns": ["invoice.*"]}));
    let (tenant, root) = enter(&world, &engine, "'acme'");
    assert_eq!(
        tenant.get(&format!("{root}/endpoints/{id}/test")).attributes("<option value=\""),
        ["invoice.paid", "invoice.sent", "user.made", "account.made"]
    );
}
