//! An endpoint with a `signature` keeps whatever secret its customer has.

use super::*;

#[test]
fn any_text_of_up_to_256_bytes_signs_both_ways() {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let id = endpoint(&world, "github", "first");
    let rotate =
        |secret: &str| format!("SELECT ge.rotate_endpoint_secret('acme', '{id}', '0', '{secret}')");
    for secret in ["x", " a\nb ", "whsec_", "whsec_no base64", "v1,whsk_x", &"é".repeat(128)] {
        world.sql(&rotate(secret));
        let request = &send(&world)[0];
        assert!(has_githubs_signature(request, secret), "{secret}");
        assert!(verifies_by_own_bytes(request, secret), "{secret}");
    }
    assert_has(&world.refusal(&rotate("")), &["22023 secret", "1 to 256"]);
    assert_has(&world.refusal(&rotate(&"x".repeat(257))), &["22023 secret", "1 to 256"]);
}

#[test]
fn a_signature_stays_while_the_secret_needs_it() {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let id = endpoint(&world, "stripe", "whsec_hunter2!");
    let update = |scheme: Value| {
        format!("SELECT ge.update_endpoint('acme', '{id}', '{}')", json!({"signature": scheme}))
    };
    let refusal = world.refusal(&update(Value::Null));
    assert!(refusal.starts_with("22023 signature") && !refusal.contains("hunter2"), "{refusal}");
    world.sql(&update(json!("github")));
    assert!(has_githubs_signature(&send(&world)[0], "whsec_hunter2!"));

    world.sql(&format!("SELECT ge.rotate_endpoint_secret('acme', '{id}', '1h', '{SECRET}')"));
    world.sql(&update(Value::Null));
    let request = &send(&world)[0];
    assert_eq!(request.header("x-hub-signature-256"), "");
    assert!(request.verifies(SECRET) && verifies_by_own_bytes(request, "whsec_hunter2!"));
}

#[test]
fn the_key_is_spelled_as_the_api_was_given_it() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    api.expect(201, "PUT /app/acme", json!({"name": "Acme"}));
    let path = "/app/acme/endpoint/main";
    let rotate = |key: &str, grace: u32| {
        let rotation = json!({"key": key, "gracePeriodSeconds": grace});
        assert_eq!(api.expect(200, &format!("POST {path}/secret/rotate"), rotation)["key"], key);
        send(&world).remove(0)
    };
    let new = json!({"url": world.receiver.url, "secret": "an old-one", "signature": "github"});
    api.expect(201, &format!("PUT {path}"), new);
    assert!(has_githubs_signature(&send(&world)[0], "an old-one"));

    // This one is stored with a prefix, and must lose it again, also once it is rotated out.
    let unprefixed = &SECRET["whsec_".len()..];
    let request = rotate(unprefixed, 0);
    assert!(has_githubs_signature(&request, unprefixed) && request.verifies(SECRET));
    for later in [SECRET, "hush"] {
        assert!(has_githubs_signature(&rotate(later, 3600), unprefixed));
    }
    for key in [SECRET, "hush", &"A".repeat(256)] {
        let request = rotate(key, 0);
        assert!(has_githubs_signature(&request, key), "{key}");
        assert!(key == SECRET || verifies_by_own_bytes(&request, key), "{key}");
    }
    api.expect(422, &format!("PATCH {path}"), json!({"signature": null}));
}

#[test]
fn secrets_and_the_credentials_in_shared_headers_are_masked_in_a_reply() {
    let world = World::with(Receiver::new(|request| {
        let [key, once] = ["x-key", "x-idempotency-key"].map(|name| request.header(name));
        Reply::with(401, "", format!("not hush or whsec_my secret: {key}, {once}").as_bytes())
    }));
    let _engine = world
        .webhooks("retry: { max_attempts: 1 }, headers: { X-Key: hunter2, X-Idempotency-Key: '{tenant}:{attempt}' }")
        .start();
    let id = endpoint(&world, "github", "hush");
    world
        .sql(&format!("SELECT ge.rotate_endpoint_secret('acme', '{id}', '1h', 'whsec_my secret')"));
    send(&world);
    assert_eq!(
        world.sql("SELECT response FROM ge.attempt"),
        "not ******** or whsec_********: ********, acme:1"
    );
}
