//! A tenant learns nothing that the operator has kept from it.

use crate::support::*;

#[test]
fn a_private_name_and_a_missing_one_look_alike() {
    let world = World::new();
    let (_engine, api) = world
        .configure("webhooks: { listen: '127.0.0.1:0', timeout: 1h, retry: { max_attempts: 1 } }")
        .start_with_api_token();
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    tenant.expect(422, "POST /app/acme/endpoint", json!({"url": world.receiver.url}));
    // DNS has no label this long, so its lookup fails without a query.
    for host in ["localhost", &"a".repeat(70)] {
        let url = world.receiver.url.replace("127.0.0.1", host);
        tenant.expect(201, "POST /app/acme/endpoint", json!({ "url": url }));
    }
    let message = world.sql("SELECT message_id FROM ge.send('acme', 'e', '{}')");
    world.settle();
    world.sql("UPDATE ge.event SET duration_ms = 5");
    let path = format!("/app/acme/attempt/msg/{message}?");
    assert_eq!(
        tenant.all(&path, "response"),
        ["cannot connect: the host has no public address"; 2]
    );
    assert_eq!(tenant.all(&path, "responseDurationMs"), [0; 2]);
}

#[test]
fn a_row_that_its_transform_skips_is_not_there_for_the_tenant() {
    let world = World::new();
    world.configure(
        "webhooks: { listen: '127.0.0.1:0', allow_networks: [127.0.0.0/8] },
        triggers: { t: { table: t, operations: [insert], include: [id], send: { tenant_column: tenant, event_type: row },
            transform: \"SELECT event FROM t WHERE id = (event -> 'new' ->> 'id')::int AND v = 'public'\" } }",
    );
    world.sql("ALTER TABLE t ADD tenant text DEFAULT 'acme'");
    let (_engine, api) = world.start_with_api_token();
    let token = world.sql("SELECT ge.portal_token('acme')");
    let tenant = api.with_token(&token);
    // With no endpoint yet, no transform runs for the first two.
    world.sql("INSERT INTO t VALUES (1, 'draft'); INSERT INTO t VALUES (2, 'public')");
    let endpoint = world.endpoint("acme", "/");
    world.sql("INSERT INTO t VALUES (3, 'draft'); INSERT INTO t VALUES (4, 'public')");
    world.settle();
    // What has been skipped stays so, and what has been sent stays listed.
    world.sql("UPDATE t SET v = 'public' WHERE id = 3; DELETE FROM t WHERE id = 4");

    let ids = world.sql("SELECT id FROM ge.message ORDER BY created_at");
    let ids = Vec::from_iter(ids.lines());
    let path = format!("/app/acme/endpoint/{endpoint}");
    assert_eq!(tenant.all("/app/acme/msg?limit=1&with_content=false", "id"), [ids[3], ids[1]]);
    assert_eq!(tenant.all(&format!("{path}/msg?"), "id"), [ids[3]]);
    assert_eq!(tenant.get(&format!("{path}/stats"))["success"], 1);
    for hidden in [ids[0], ids[2]] {
        tenant.expect(404, &format!("GET /app/acme/msg/{hidden}"), "");
    }
}
