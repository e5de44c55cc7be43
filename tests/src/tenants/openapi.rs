//! The document for tenants describes the requests that an endpoint with that version and signature gets.

use crate::support::*;

const FILE: &str = r#"default_version: old, headers: { X-Event: '{type}', X-Key: not-for-print },
    versions: { old: { transform: "SELECT jsonb_build_object('object', event -> 'data')" }, new: {} }"#;

#[test]
fn it_follows_the_version_and_the_signature() {
    let world = World::new();
    world.webhooks(FILE).once();
    world
        .run(r#"event-type define paid Paid --schema {"required":["total"]} --example {"total":5}"#)
        .ok();
    let compare = |options: &str| {
        let id = world.endpoint("acme", "/");
        world.run(&format!("endpoint update acme {id} {options}")).ok();
        world.run(&format!("endpoint test acme {id} paid")).ok();
        let request = world.once().receiver.take().remove(0);
        let text = world.run(&format!("openapi --tenants {options}")).ok();
        oas3::from_json(&text).unwrap();
        assert!(!text.contains("not-for-print"));
        let document: Value = serde_json::from_str(&text).unwrap();
        let operation = &document["webhooks"]["paid"]["post"];
        let schema = operation["requestBody"]["content"]["application/json"]["schema"].clone();
        assert!(jsonschema::is_valid(&schema, &request.json()), "{schema}");
        let headers = operation["parameters"].as_array().unwrap().iter();
        let names =
            Vec::from_iter(headers.map(|header| header["name"].as_str().unwrap().to_lowercase()));
        assert!(names.iter().all(|name| !request.header(name).is_empty()));
        (document["info"]["version"].clone(), schema, names[3..].join(" "))
    };

    let (version, schema, headers) = compare("");
    assert_eq!((version, &schema["examples"]), (json!("old"), &json!([{"object": {"total": 5}}])));
    assert_eq!(headers, "x-event x-key");
    let (version, schema, headers) = compare("--payload-version new --signature slack");
    assert_eq!(
        (version, &schema["properties"]["data"]["required"]),
        (json!("new"), &json!(["total"]))
    );
    assert_eq!(headers, "x-slack-signature x-slack-request-timestamp x-event x-key");
    assert_eq!(compare("--no-payload-version").1, schema);

    world.run("openapi --tenants --payload-version older").fails(2, &["no version `older`", "new"]);
    world.run("openapi --tenants --signature paypal").fails(2, &["`paypal`", "stripe"]);
    world.run("openapi --signature stripe").fails(2, &["--tenants"]);
}

#[test]
fn the_operators_document_has_the_signature_of_a_destination() {
    let world = World::new();
    assert_has(
        &world.trigger("signature: github", "").run("openapi").ok().to_lowercase(),
        &["x-hub-signature-256"],
    );
}
