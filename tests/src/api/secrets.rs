//! A secret that is given to the API signs as Svix's verifiers expect.

use crate::support::*;

#[test]
fn one_with_no_prefix_is_base64_and_is_shown_as_it_was_given() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    api.expect(201, "PUT /app/acme", json!({"name": "Acme"}));
    let (first, second) = (&SECRET["whsec_".len()..], "B".repeat(40));
    let path = "/app/acme/endpoint/main";
    let signs_with = |key: &str, shown: &str| {
        world.sql("SELECT ge.send('acme', 'e', '{}')");
        world.settle();
        assert!(world.receiver.take()[0].verifies(key));
        assert_eq!(api.get(&format!("{path}/secret"))["key"], shown);
    };
    api.expect(201, &format!("PUT {path}"), json!({"url": world.receiver.url, "secret": first}));
    signs_with(SECRET, first);
    let rotated = api.expect(200, &format!("POST {path}/secret/rotate"), json!({"key": second}));
    assert_eq!(rotated["key"], second);
    signs_with(&format!("whsec_{second}"), &second);

    // In SQL, a secret with no prefix is still its own bytes.
    let own = "x".repeat(24);
    world.sql(&format!(
        "SELECT ge.rotate_endpoint_secret('acme', id, '0', '{own}') FROM ge.endpoint"
    ));
    signs_with(&format!("whsec_{}", "eHh4".repeat(8)), &own);
    api.expect(200, &format!("POST {path}/secret/rotate"), json!({"key": SECRET}));
    signs_with(SECRET, SECRET);
}

#[test]
fn one_that_no_receiver_could_check_is_refused() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = world.endpoint("acme", "/");
    let key = &SECRET["whsec_".len()..];
    for prefix in ["v1,whsec_", "v1,", "whpk_", "whsk_", " whsec_"] {
        let secret = format!("{prefix}{key}");
        let new = json!({"url": world.receiver.url, "secret": secret});
        let refusal = api.expect(422, "POST /app/acme/endpoint", new);
        assert_eq!(refusal["detail"][0]["loc"], json!(["body", "secret"]));
        let rotate = format!("POST /app/acme/endpoint/{endpoint}/secret/rotate");
        let refusal = api.expect(422, &rotate, json!({"key": secret}));
        assert_eq!(refusal["detail"][0]["loc"], json!(["body", "key"]));
        let in_sql =
            format!("SELECT ge.rotate_endpoint_secret('acme', '{endpoint}', secret => '{secret}')");
        assert!(world.refusal(&in_sql).starts_with("22023 secret"));
    }
}

#[test]
fn a_rotation_answers_as_each_sdk_expects() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let route = format!("POST /app/acme/endpoint/{}/secret/rotate", world.endpoint("acme", "/"));
    for (agent, status) in [
        ("svix-libs/1.99.1/java jre/21", 204),
        ("svix-libs/2.6.2/csharp", 204),
        ("svix-libs/2.7.0/python", 200),
        ("svix-libs/2.10.0/go", 200),
        ("curl/8.0.0", 200),
    ] {
        let response = api.request(&route).header("user-agent", agent).send().unwrap();
        assert_eq!(response.status(), status, "{agent}");
    }
}
