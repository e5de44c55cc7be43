//! A raw payload is sent as it was given.

use crate::support::*;

const JSON: &str = "{ \"z\": 1.10,\n\t\"a\": \"\\u00e9 é\", \"z\": 2e2 }\n";
const XML: &str = "<paid  total=\"5\"/>\r\n";

/// Sends a message as `Message.create` of Svix's Java SDK does, with an empty object in place of the payload.
fn send_as_java(api: &Api, params: Value) -> String {
    let body = json!({"eventType": "invoice.paid", "payload": {}, "transformationsParams": params});
    let response = api
        .with_key(&format!("auto_{}", rand::random::<u64>()))
        .request("POST /app/acme/msg?with_content=false")
        .header("user-agent", "svix-libs/2.0.0/java jre/21")
        .header("svix-req-id", "1")
        .header("content-type", "application/json; charset=utf-8")
        .body(body.to_string())
        .send()
        .unwrap();
    let (status, text) = (response.status(), response.text().unwrap());
    assert_eq!(status, 202, "{text}");
    serde_json::from_str::<Value>(&text).unwrap()["id"].as_str().unwrap().into()
}

#[test]
fn under_the_bare_format_it_arrives_byte_for_byte_and_can_be_read_back() {
    let world = World::new();
    let (_engine, api) = world.start_api("format: bare");
    let endpoint = world.endpoint("acme", "/");
    let with_nul = r#"{"a": "\u0000"}"#;
    for (text, content_type, shown) in [
        (JSON, None, json!({"a": "é é", "z": 200})),
        (XML, Some("application/xml"), json!({"value": XML})),
        (with_nul, None, json!({"value": with_nul})),
        ("", None, json!({"value": ""})),
    ] {
        let headers = content_type.map(|value| json!({"content-type": value}));
        let id = send_as_java(&api, json!({"rawPayload": text, "headers": headers}));
        world.settle();
        api.expect(202, &format!("POST /app/acme/msg/{id}/endpoint/{endpoint}/resend"), "");
        world.settle();
        let requests = world.receiver.take();
        assert_eq!(requests.len(), 2);
        for request in requests {
            assert_eq!(request.body(), text);
            assert_eq!(request.header("content-type"), content_type.unwrap_or("application/json"));
            assert!(request.verifies(SECRET));
        }
        assert_eq!(api.get(&format!("/app/acme/msg/{id}"))["payload"], shown);
        let body = serde_json::from_str(text).unwrap_or(json!(text));
        assert_eq!(world.json(&format!("show {id}"))["body"], body);
    }
    assert_eq!(world.json("list --key z=200").as_array().unwrap().len(), 1);
    world.sql("SELECT ge.erase_tenant('acme')");
    assert_eq!(world.sql("SELECT count(*) FROM ge.raw_content_type"), "0");
}

#[test]
fn under_another_format_it_is_the_data() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    world.endpoint("acme", "/");
    send_as_java(&api, json!({"rawPayload": "{\"n\": 1}"}));
    send_as_java(&api, json!({"rawPayload": XML, "headers": {"Content-Type": "application/xml"}}));
    let requests = world.receiver.wait(2);
    assert!(requests.iter().all(|request| request.header("content-type") == "application/json"));
    let data = Vec::from_iter(world.bodies().iter().map(|body| body["data"].clone()));
    assert_eq!(data, [json!({"n": 1}), json!(XML)]);
}
