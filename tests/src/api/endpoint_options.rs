//! An endpoint's filter, version and signature.

use graphpg_events_signer::Scheme;

use crate::support::*;

const VERSIONS: &str = "default_version: new, versions: { old: {}, new: {} }";
const FILTER: &str = r#"{"id": {"$gt": 12345678901234567890.123456789}}"#;

fn stored(world: &World) -> String {
    world.sql("SELECT filter, version, signature FROM ge.endpoint")
}

#[test]
fn they_stay_until_a_request_names_them() {
    let world = World::new();
    let (_engine, api) = world.start_api(VERSIONS);
    api.expect(201, "PUT /app/acme", json!({"name": "Acme"}));
    let (url, path) = (&world.receiver.url, "/app/acme/endpoint/main");
    let [put, patch] = ["PUT", "PATCH"].map(|method| format!("{method} {path}"));
    let new = format!(
        r#"{{"url": "{url}", "uid": "main", "filter": {FILTER}, "payloadVersion": "old", "signature": "stripe"}}"#
    );
    let made = api.expect(201, "POST /app/acme/endpoint", new);
    assert_eq!([&made["payloadVersion"], &made["signature"]], ["old", "stripe"]);
    let all_three = format!("{FILTER}|old|stripe");
    assert_eq!(stored(&world), all_three);

    let shown = api.request(&format!("GET {path}")).send().unwrap().text().unwrap();
    assert_has(&shown, &[FILTER]);
    // The second is what Svix's SDKs send.
    for body in [shown, json!({"url": url, "uid": "main", "version": 1}).to_string()] {
        api.expect(200, &put, body);
        assert_eq!(stored(&world), all_three);
    }

    api.expect(
        200,
        &patch,
        json!({"filter": {"paid": true}, "payloadVersion": "new", "signature": "github"}),
    );
    assert_eq!(stored(&world), r#"{"paid": true}|new|github"#);
    api.expect(
        200,
        &put,
        json!({"url": url, "filter": null, "payloadVersion": null, "signature": null}),
    );
    assert_eq!(stored(&world), "||");
    api.expect(200, &put, api.get(path));
    assert_eq!(stored(&world), "||");
}

#[test]
fn a_new_endpoint_gets_the_default_version_and_keeps_one_that_has_left_the_file() {
    let world = World::new();
    let (engine, api) = world.start_api(VERSIONS);
    api.expect(201, "PUT /app/acme", json!({"name": "Acme"}));
    let (url, path) = (&world.receiver.url, "/app/acme/endpoint/main");
    let made = api.expect(201, &format!("PUT {path}"), json!({"url": url, "payloadVersion": null}));
    assert_eq!(made["payloadVersion"], "new");
    engine.stop();
    let (_engine, api) = world.start_api("");
    assert_eq!(api.expect(200, &format!("PUT {path}"), api.get(path))["payloadVersion"], "new");
}

#[test]
fn a_bad_one_is_refused_with_its_cause() {
    let world = World::new();
    let (_engine, api) = world.start_api(VERSIONS);
    let patch = format!("PATCH /app/acme/endpoint/{}", world.endpoint("acme", "/"));
    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    let deep = r#"{"a":"#.repeat(9) + "1" + &"}".repeat(9);
    for (field, value, cause) in [
        ("filter", r#"{"a": {"$like": "b"}}"#, "$like"),
        ("filter", r#"{"a": {"$in": 1}}"#, "a list"),
        ("filter", "[1]", "JSON object"),
        ("filter", &json!({"a": "x".repeat(5000)}).to_string(), "4 KiB"),
        ("filter", &deep, "8 levels"),
        ("filter", r#"{"a": 1e999999}"#, "number"),
        ("payloadVersion", r#""older""#, "use one of"),
        ("signature", r#""paypal""#, "stripe"),
    ] {
        let body = format!(r#"{{"url": "{}", "{field}": {value}}}"#, world.receiver.url);
        for route in ["POST /app/acme/endpoint", &patch] {
            let refusal = &tenant.expect(422, route, &body)["detail"][0];
            assert_eq!(refusal["loc"], json!(["body", field]), "{refusal}");
            assert_has(refusal["msg"].as_str().unwrap(), &[cause]);
        }
    }
    assert_eq!(stored(&world), "|new|");
}

#[test]
fn an_endpoint_with_a_signature_is_created_with_any_secret() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    api.expect(201, "PUT /app/acme", json!({"name": "Acme"}));
    let create = |secret: &str, signature: Option<&str>| {
        let new = json!({"url": world.receiver.url, "secret": secret, "signature": signature});
        api.call("POST /app/acme/endpoint", new)
    };
    for secret in ["x", "It's a Secret to Everybody", &"a".repeat(40), &"é".repeat(128), SECRET] {
        let (status, made) = create(secret, Some("github"));
        assert_eq!(status, 201, "{secret}: {made}");
        let path = format!("/app/acme/endpoint/{}", made["id"].as_str().unwrap());
        assert_eq!(api.get(&format!("{path}/secret"))["key"], secret);
        api.expect(200, &format!("POST {path}/send-example"), json!({"eventType": "e"}));
        world.settle();
        let request = world.receiver.take().remove(0);
        let expected =
            Scheme::built_in("github").unwrap().sign([secret], "", 0, request.body().as_bytes());
        assert_eq!(request.header("x-hub-signature-256"), expected);
    }
    for (secret, signature) in
        [("x", None), ("", Some("github")), (&"!".repeat(257), Some("github"))]
    {
        let (status, refusal) = create(secret, signature);
        assert_eq!((status, &refusal["detail"][0]["loc"]), (422, &json!(["body", "secret"])));
    }
}
