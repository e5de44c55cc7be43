//! A destination of the file takes a `signature`.

use super::*;

#[test]
fn a_batch_is_signed_with_the_last_secret_of_the_list() {
    let world = World::new();
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, url: '{}', secret: [new, 'whsec_o!d'], signature: github, batch_size: 3, batch_wait: 10m }} }}",
        world.receiver.url
    ));
    let _engine = world.start();
    world.insert(3);
    let request = &world.receiver.wait(1)[0];
    assert_eq!(request.json().as_array().unwrap().len(), 3);
    assert!(has_githubs_signature(request, "whsec_o!d"));
    assert!(verifies_by_own_bytes(request, "new") && verifies_by_own_bytes(request, "whsec_o!d"));
}

#[test]
fn a_mapping_describes_a_scheme_of_ones_own() {
    let world = World::new();
    let scheme = "{ header: Authorization, signed: '{id}|{timestamp}|{body}', value: 'HMAC {id} {base64}', algorithm: sha512 }";
    world.trigger(&format!("signature: {scheme}"), "").once().insert(1);
    let request = &world.once().receiver.take()[0];
    let (id, timestamp) = (request.id(), request.header("webhook-timestamp"));
    let expected =
        digest(hmac::HMAC_SHA512, SECRET, &format!("{id}|{timestamp}|{}", request.body()));
    assert_eq!(request.header("authorization"), format!("HMAC {id} {}", base64(expected)));
    assert!(request.verifies(SECRET));
}
