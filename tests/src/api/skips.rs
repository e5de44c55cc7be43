//! A tenant sees that a message was filtered or merged, unless its trigger's transform drops it.

use crate::support::*;

/// Ends the wait of every debounced event.
const MAKE_DUE: &str = "UPDATE ge.event SET deliver_at = now() WHERE status = 'pending'";

#[test]
fn filtered_and_merged_messages_say_so() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    let path = format!("/app/acme/endpoint/{endpoint}");
    api.expect(200, &format!("PATCH {path}"), json!({"filter": {"n": {"$gt": 0}}}));
    let [filtered, merged, sent] = [(0, "a"), (1, "b"), (2, "b")].map(|(n, key)| {
        let message = json!({"eventType": "e", "payload": {"n": n}, "orderingKey": key, "debounceSeconds": 3600});
        api.expect(202, "POST /app/acme/msg", message)["id"].as_str().unwrap().to_owned()
    });
    world.sql(MAKE_DUE);
    assert_eq!(world.bodies()[0]["data"], json!({"n": 2}));

    let listed = |field| json!(api.all(&format!("{path}/msg?"), field));
    assert_eq!(listed("id"), json!([sent, merged, filtered]));
    assert_eq!(listed("skipReason"), json!([null, "merged", "filtered"]));
    assert_eq!(listed("mergedInto"), json!([null, sent, null]));
    assert_eq!(
        api.all(&format!("/app/acme/msg/{merged}/endpoint?"), "mergedInto"),
        [sent.as_str()]
    );
    let stats = api.get(&format!("{path}/stats"));
    assert_eq!([&stats["success"], &stats["canceled"]], [1, 2]);

    assert_has(&world.run("list").ok(), &["delivered", "skipped: merged", "skipped: filtered"]);
    assert_has(
        &world.run(&format!("show {merged}")).ok(),
        &["Merged into", &sent, "Debounce", "1h"],
    );
    let shown = world.json(&format!("show {filtered}"));
    assert_eq!([&shown["events"][0]["skip_reason"], &shown["ordering_key"]], ["filtered", "a"]);
}

#[test]
fn they_tell_nothing_of_what_a_transform_drops() {
    let world = World::new();
    world.sql(
        "ALTER TABLE t ADD tenant text DEFAULT 'acme'; INSERT INTO t VALUES (1), (2), (3), (4)",
    );
    world.configure(
        "webhooks: { listen: '127.0.0.1:0', allow_networks: [127.0.0.0/8] },
        triggers: { t: { table: t, operations: [update], include: [id, v], ordered_by: [id], debounce: 1h,
            send: { tenant_column: tenant, event_type: row }, transform: \"SELECT event WHERE event -> 'new' ->> 'v' <> 'draft'\" } }",
    );
    let (_engine, api) = world.start_with_api_token();
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    let path = format!("/app/acme/endpoint/{}", world.endpoint("acme", "/"));
    tenant.expect(
        200,
        &format!("PATCH {path}"),
        json!({"filter": {"new": {"v": {"$neq": "dull"}}}}),
    );
    let changes = [
        (1, "draft"),
        (1, "early"),
        (1, "late"),
        (2, "open"),
        (2, "draft"),
        (3, "dull"),
        (4, "draft"),
    ];
    for (id, value) in changes {
        world.sql(&format!("UPDATE t SET v = '{value}' WHERE id = {id}"));
    }
    world.sql(MAKE_DUE);
    world.settle();

    let hidden = world.sql("SELECT id FROM ge.change WHERE new ->> 'v' = 'draft'");
    assert_eq!(hidden.lines().count(), 3);
    let lists = [tenant.get("/app/acme/msg"), tenant.get(&format!("{path}/msg"))];
    for list in &lists {
        let values =
            list["data"].as_array().unwrap().iter().map(|item| &item["payload"]["new"]["v"]);
        assert_eq!(Vec::from_iter(values), ["dull", "open", "late", "early"]);
    }
    for id in hidden.lines() {
        tenant.expect(404, &format!("GET /app/acme/msg/{id}"), "");
        assert!(!json!(lists).to_string().contains(id));
    }
    let deliveries = &lists[1]["data"];
    assert_eq!(deliveries[0]["skipReason"], "filtered");
    assert_eq!(deliveries[3]["mergedInto"], deliveries[2]["id"]);
    assert_eq!(tenant.get(&format!("{path}/stats"))["canceled"], 1);
}
