//! Each token reaches what it should, and nothing else.

use crate::support::*;

/// What a portal token may not do even in its own tenant.
const ONLY_FOR_THE_APPLICATION: [&str; 13] = [
    "create_application",
    "list_applications",
    "put_application",
    "patch_application",
    "delete_application",
    "create_message",
    "cancel_message",
    "create_event_type",
    "put_event_type",
    "patch_event_type",
    "delete_event_type",
    "create_portal_access",
    "expire_portal_access",
];

/// The routes come from the document, which is derived from the handlers, so a new one is walked too.
#[test]
fn every_route_refuses_the_wrong_token() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    world.endpoint("other", "/");
    let message = world
        .sql("SELECT message_id FROM ge.send('acme', 'e', '{}'), ge.define_event_type('e', '')");
    world.settle();
    let attempt = api.get(&format!("/app/acme/attempt/msg/{message}"))["data"][0]["id"].clone();
    let token = |arguments: &str| {
        api.with_token(&world.sql(&format!("SELECT ge.portal_token({arguments})")))
    };
    let (own, other, read_only) =
        (token("'acme'"), token("'other'"), token("'acme', read_only => true"));
    let expired = token("'acme', '1 microsecond'");
    let stored = || {
        world.sql("SELECT t::text FROM ge.endpoint t UNION ALL SELECT t::text FROM ge.message t UNION ALL SELECT t::text FROM ge.event_type t UNION ALL SELECT t::text FROM ge.tenant t ORDER BY 1")
    };
    let before = stored();
    let missing = api.expect(404, "GET /app/nobody", "");

    let mut walked = 0;
    for (pattern, methods) in api.get("/openapi.json")["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let name = operation["operationId"].as_str().unwrap();
            let route_of = |tenant: &str| {
                let parts = [
                    ("/api/v1", ""),
                    ("{app_id}", tenant),
                    ("{endpoint_id}", &endpoint),
                    ("{msg_id}", &message),
                    ("{attempt_id}", attempt.as_str().unwrap()),
                    ("{name}", "e"),
                ];
                parts
                    .iter()
                    .fold(format!("{} {pattern}", method.to_uppercase()), |route, (part, value)| {
                        route.replace(part, value)
                    })
            };
            let (route, body) = (route_of("acme"), json!({"url": world.receiver.url}));
            assert!(!route.contains('{'), "give this test a value for the new part of {route}");
            if name == "health" {
                api.without_token().expect(204, &route, "");
                continue;
            }
            for stranger in [
                api.without_token(),
                api.with_token("portal_wrong"),
                api.with_token(&API_TOKEN[1..]),
                expired.clone(),
            ] {
                stranger.expect(401, &route, &body);
            }
            if pattern == "/api/v1/poll/{endpoint_id}" {
                for holder in [&api, &own, &read_only] {
                    holder.expect(401, &route, &body);
                }
                continue;
            }
            if pattern.contains("{app_id}") {
                assert_eq!(other.expect(404, &route, &body), missing);
            }
            let is_forbidden = ONLY_FOR_THE_APPLICATION.contains(&name);
            if pattern.contains("{endpoint_id}") || pattern.contains("{msg_id}") {
                if !is_forbidden {
                    assert_eq!(other.expect(404, &route_of("other"), &body), missing);
                }
                assert_eq!(api.expect(404, &route_of("other"), &body), missing);
            }
            if is_forbidden {
                own.expect(403, &route, &body);
            }
            let may_read = method == "get" && name != "get_secret" && !is_forbidden;
            assert!(
                !read_only
                    .expect(if may_read { 200 } else { 403 }, &route, &body)
                    .to_string()
                    .contains(SECRET)
            );
            walked += 1;
        }
    }
    assert!(walked >= 38, "{walked}");
    assert_eq!(stored(), before);
}

#[test]
fn the_address_is_served_only_when_asked_for_and_takes_several_tokens() {
    let world = World::new();
    assert!(!world.webhooks("listen: '127.0.0.1:0'").start().stop().contains("portal"));
    Finished::run(world.command("").env("GRAPHPG_API_TOKEN", format!("{API_TOKEN} short")))
        .fails(2, &["GRAPHPG_API_TOKEN", "32 characters"]);

    let newer = API_TOKEN.to_uppercase();
    let engine =
        Engine::spawn(world.command("").env("GRAPHPG_API_TOKEN", format!("{API_TOKEN}  {newer}")))
            .ready();
    let api = Api::of(&engine);
    assert_eq!(api.get("/app/"), api.with_token(&newer).get("/app"));
    for private in ["/metrics", "/console", "/ready", "/openapi.json"] {
        assert_eq!(get(&format!("{}{private}", api.url)).0, 404);
    }
    assert_eq!(engine.get("/api/v1/health").0, 404);

    let api = Api::of(&engine).with_token(&world.sql("SELECT ge.portal_token('new')"));
    assert_eq!(api.get("/app/new/endpoint")["data"], json!([]));
    let only_portal = world.webhooks("listen: '127.0.0.1:0', portal: {}").start();
    Api::of(&only_portal).expect(401, "GET /app", "");
}

#[test]
fn a_tenant_has_limits_that_the_application_has_not() {
    let world = World::new();
    let (_engine, api) = world.start_api("max_endpoints: 2");
    let (_second, elsewhere) = world.start_with_api_token();
    let token = world.sql("SELECT ge.portal_token('acme')");
    let (tenant, new) = (api.with_token(&token), json!({"url": world.receiver.url}));

    let refused = tenant
        .expect(422, "POST /app/acme/endpoint", json!({"url": "http://[::1]:1/"}))
        .to_string();
    assert!(refused.contains("no public address") && !refused.contains("allow_networks"));
    let statuses = std::thread::scope(|scope| {
        let threads =
            [(); 6].map(|()| scope.spawn(|| tenant.call("POST /app/acme/endpoint", &new).0));
        threads.map(|thread| thread.join().unwrap())
    });
    assert_eq!(statuses.iter().filter(|status| **status == 201).count(), 2, "{statuses:?}");
    tenant.expect(409, "PUT /app/acme/endpoint/main", &new);
    api.expect(201, "PUT /app/acme/endpoint/main", &new);

    let (route, example) = ("POST /app/acme/endpoint/main/send-example", json!({"eventType": "e"}));
    tenant.expect(403, route, json!({"eventType": "e", "payload": {"forged": true}}));
    for _ in 0..30 {
        // This keeps the minute from ending, however slow the machine is.
        world.sql("UPDATE ge.tenant_actions SET since = now() + interval '1 day'");
        tenant.expect(200, route, &example);
    }
    elsewhere.with_token(&token).expect(429, route, &example);
    tenant.expect(
        429,
        "POST /app/acme/endpoint/main/recover",
        json!({"since": "2020-01-01T00:00:00"}),
    );
    api.expect(200, route, &example);
    world.sql("UPDATE ge.tenant_actions SET since = now() - interval '1 minute'");
    tenant.expect(200, route, &example);
    assert_eq!(world.sql("SELECT count(*) FROM ge.message"), "32");
}

#[test]
fn requests_that_hang_hold_up_no_other_tenant_no_probe_and_no_delivery() {
    let world = World::new();
    let (engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    world.endpoint("other", "/");
    let token =
        |tenant: &str| api.with_token(&world.sql(&format!("SELECT ge.portal_token('{tenant}')")));
    let (flooder, other, route) =
        (token("acme"), token("other"), format!("PATCH /app/acme/endpoint/{endpoint}"));
    let holder = world.session();
    holder.sql("BEGIN; SELECT FROM ge.endpoint WHERE tenant_id = 'acme' FOR UPDATE");
    std::thread::scope(|scope| {
        for (client, blocked) in [(&api, 6), (&flooder, 6 + 2)] {
            for _ in 0..20 {
                scope.spawn(|| client.call(&route, "{}"));
            }
            world.until_blocked(blocked);
        }
        other.get("/app/other/endpoint");
        eventually("the engine to be ready", || engine.get("/ready").0 == 200);
        world.sql("SELECT ge.send('other', 'e', '{}')");
        world.receiver.wait(1);
        holder.sql("COMMIT");
    });
}
