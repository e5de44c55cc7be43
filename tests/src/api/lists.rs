//! What the API shows of what SQL and triggers have stored.

use crate::support::*;

#[test]
fn lists_are_paged_and_filtered_without_gaps_or_repeats() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.body().contains("odd") { 503 } else { 200 })
    }));
    let (_engine, api) = world.start_api("retry: { max_attempts: 2, backoff: 10ms }");
    let endpoint = world.endpoint("acme", "/");
    world.sql("SELECT ge.send('acme', CASE n % 2 WHEN 1 THEN 'odd' ELSE 'even' END, jsonb_build_object('n', n), n::text, ARRAY['c' || n % 3]) FROM generate_series(1, 6) n");
    world.settle();
    let keys = |path: &str| {
        String::from_iter(
            api.all(&format!("/app/acme{path}"), "eventId").iter().map(|key| key.as_str().unwrap()),
        )
    };
    assert_eq!(keys("/msg?limit=4&unknown=1"), "654321");
    assert_eq!(keys("/msg?limit=1&event_types=odd&event_types=none"), "531");
    assert_eq!(keys("/msg?channel=c0"), "63");
    let third = api.get("/app/acme/msg/3")["timestamp"].as_str().unwrap().replace('Z', "");
    assert_eq!(keys(&format!("/msg?before={third}")), "21");
    assert_eq!(keys(&format!("/endpoint/{endpoint}/msg?limit=1&status=2&after={third}")), "53");

    let attempts = |query: &str| {
        api.all(
            &format!("/app/acme/attempt/endpoint/{endpoint}?limit=1&{query}"),
            "responseStatusCode",
        )
    };
    assert_eq!(attempts(""), [200, 503, 503].repeat(3));
    assert_eq!(attempts("status=0"), [200; 3]);
    assert_eq!(attempts("status_code_class=500&channel=c0"), [503; 2]);
    let stats = api.get(&format!("/app/acme/endpoint/{endpoint}/stats"));
    assert_eq!(stats, json!({"success": 3, "pending": 0, "sending": 0, "fail": 3, "canceled": 0}));

    // A page reads only so far, and says where to go on.
    world.sql("SELECT count(ge.send('other', CASE n WHEN 1 THEN 'rare' ELSE 'usual' END, '{}')) FROM generate_series(1, 4100) n");
    assert_eq!(api.get("/app/other/msg?event_types=rare")["done"], false);
    assert_eq!(api.all("/app/other/msg?event_types=rare", "eventType"), ["rare"]);
    assert_eq!(api.all("/app?limit=1&order=descending", "id"), ["other", "acme"]);
}

#[test]
fn what_sql_allows_is_shown_as_the_sdks_need_it() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let url = world.receiver.url.replace("//", "//user:password@");
    let id = world.sql(&format!("SELECT id FROM ge.create_endpoint('acme', '{url}', metadata => '{{\"n\": [1]}}', event_patterns => '{{a.*}}')"));
    world.sql("SELECT ge.send('acme', 'e', '[1]', 'one')");
    assert_eq!(api.get("/app/acme/msg/one")["payload"], json!({"value": [1]}));

    let mut shown = api.get(&format!("/app/acme/endpoint/{id}"));
    assert_eq!((&shown["metadata"], &shown["description"]), (&json!({"n": "[1]"}), &json!("")));
    shown.as_object_mut().unwrap().remove("eventPatterns");
    api.expect(200, &format!("PUT /app/acme/endpoint/{id}"), shown);
    assert_eq!(
        world.sql("SELECT replace(url, '***', url_userinfo), event_patterns FROM ge.endpoint, ge.endpoint_options"),
        format!("{url}|{{a.*}}")
    );
}

#[test]
fn a_row_is_listed_as_its_endpoint_gets_it_and_errors_tell_nothing_of_our_side() {
    let world = World::new();
    world.sql("CREATE TABLE orders (id int PRIMARY KEY, tenant text, cost text)");
    world.configure(
        "webhooks: { listen: '127.0.0.1:0', retry: { max_attempts: 1 } },
        triggers: { orders: { table: orders, operations: [insert], include: [id, tenant, cost], send: { tenant_column: tenant, event_type: 'order.{op}' } } }
        --- entities: { public.orders: { columns: { cost: { omit: true } } } }",
    );
    let (_engine, api) = world.start_with_api_token();
    let endpoint = world.endpoint("acme", "/");
    world.sql("INSERT INTO orders VALUES (1, 'acme', 'confidential')");
    world.settle();
    let attempts = api.get(&format!("/app/acme/attempt/endpoint/{endpoint}?with_msg=true"));
    assert_eq!(attempts["data"][0]["response"], "cannot connect: the host has no public address");
    assert_eq!(attempts["data"][0]["msg"]["payload"]["new"], json!({"id": 1, "tenant": "acme"}));
    let catalogue = api.get("/event-type?with_content=true");
    assert_eq!(api.all("/event-type?", "name"), ["order.backfill", "order.insert"]);
    assert_has(&catalogue.to_string(), &["\"tenant\""]);
    for shown in [attempts, catalogue, api.get("/app/acme/msg")].map(|shown| shown.to_string()) {
        assert!(!shown.contains("confidential") && !shown.contains("\"cost\""), "{shown}");
    }
}

#[test]
fn a_filter_of_svix_is_applied_or_refused() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    api.expect(201, "PUT /app/none", json!({"name": "None"}));
    let [disabled, _] = ["disabled", "working"].map(|tenant| world.endpoint(tenant, "/"));
    api.expect(200, &format!("PATCH /app/disabled/endpoint/{disabled}"), json!({"disabled": true}));
    let apps = |query: &str| api.all(&format!("/app?limit=1&{query}"), "id");
    let [no_endpoints, all_disabled] =
        ["no", "disabled"].map(|word| format!("exclude_apps_with_{word}_endpoints=true"));
    assert_eq!(apps(&format!("{no_endpoints}&order=descending")), ["working", "disabled"]);
    assert_eq!(apps(&all_disabled), ["none", "working"]);
    assert_eq!(apps(&format!("{no_endpoints}&{all_disabled}")), ["working"]);
    assert_eq!(apps("exclude_apps_with_svix_play_endpoints=false").len(), 3);
    api.expect(422, "GET /app?exclude_apps_with_svix_play_endpoints=true", "");
}

#[test]
fn a_message_that_a_shard_forwards_late_is_found_by_its_own_time() {
    let (home, shard) = (World::new(), World::new());
    home.configure(&format!(
        "shards: {{ eu: '{}' }}, webhooks: {{ listen: '127.0.0.1:0', allow_networks: [127.0.0.1] }}",
        shard.url
    ));
    let path = format!("/app/acme/endpoint/{}", home.once().endpoint("acme", "/"));
    let sent = chrono::Utc::now() - chrono::TimeDelta::minutes(1);
    shard.sql(&format!(
        "SELECT ge.send('acme', 'e', '{{}}'); UPDATE ge.outbound SET created_at = '{sent}'"
    ));
    let (_engine, api) = home.start_with_api_token();
    home.until("SELECT status FROM ge.event", "delivered");
    let [start, end] =
        [-1, 1].map(|seconds| (sent + chrono::TimeDelta::seconds(seconds)).format("%FT%T%.fZ"));
    assert_eq!(api.all(&format!("{path}/msg?after={start}&before={end}"), "eventType"), ["e"]);
    assert_eq!(api.get(&format!("{path}/stats?since={start}&until={end}"))["success"], 1);
}
