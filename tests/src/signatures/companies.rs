//! The built-in schemes are those of the companies that they are named after.

use super::*;

/// For each request before, during and after two rotations, the secrets that the company's library accepts.
fn accepted_through_rotations(company: &str) -> Vec<String> {
    let world = World::new();
    let _engine = world.webhooks("").start();
    let id = endpoint(&world, company, SECRET);
    let mut requests = send(&world);
    assert!(requests[0].verifies(SECRET));
    for secret in ["second", "whsec_third!"] {
        world.sql(&format!("SELECT ge.rotate_endpoint_secret('acme', '{id}', '1h', '{secret}')"));
        requests.extend(send(&world));
    }
    for ended in [1, 0] {
        world.sql(&format!(
            r#"UPDATE ge.endpoint SET retired_secrets = jsonb_set(retired_secrets, '{{{ended},until}}', '"2000-01-01"')"#
        ));
        requests.extend(send(&world));
    }
    let mut script = python();
    script.arg(project_path("tests/signatures/companies.py")).arg(company);
    script.arg(Value::from_iter(requests.iter().map(as_json)).to_string());
    let accepted = Finished::run(script.args([SECRET, "second", "whsec_third!"])).ok();
    accepted.lines().map(|line| line.replace(SECRET, "first")).collect()
}

#[test]
fn stripes_library_accepts_each_secret_that_still_signs() {
    assert_eq!(
        accepted_through_rotations("stripe"),
        [
            "first",
            "first second",
            "first second whsec_third!",
            "second whsec_third!",
            "whsec_third!"
        ]
    );
}

#[test]
fn slacks_library_accepts_the_oldest_secret_that_still_signs() {
    assert_eq!(
        accepted_through_rotations("slack"),
        ["first", "first", "first", "second", "whsec_third!"]
    );
}

#[test]
fn githubs_published_vector_arrives_and_shopifys_signature_is_base64() {
    let world = World::new();
    let (_engine, api) = world.start_api("format: bare");
    let secret = "It's a Secret to Everybody";
    endpoint(&world, "github", secret);
    endpoint(&world, "shopify", secret);
    let raw = json!({"rawPayload": "Hello, World!"});
    let message = json!({"eventType": "ping", "payload": {}, "transformationsParams": raw});
    api.expect(202, "POST /app/acme/msg", message);

    let mut requests = world.receiver.wait(2);
    requests.sort_by_key(|request| request.path.clone());
    let vector = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    assert_eq!(requests[0].header("x-hub-signature-256"), format!("sha256={vector}"));
    assert_eq!(requests[1].header("x-shopify-hmac-sha256"), base64(hex::decode(vector).unwrap()));
}
