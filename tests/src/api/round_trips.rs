//! What the API shows can be sent back, and loses nothing on the way.

use crate::support::*;

#[test]
fn whatever_get_gives_put_takes() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let id = world.endpoint("acme", "/");
    let path = format!("/app/acme/endpoint/{id}");
    let settings = r#"{"event_types": ["a"], "rate_limit": 0.5, "metadata": {"n": [1]}, "headers": {"x-a": "1"}}"#;
    world.sql(&format!("SELECT ge.update_endpoint('acme', '{id}', '{settings}')"));
    let put = |path: &str, field: &str, value: Value| {
        let mut shown = api.get(path);
        shown[field] = value;
        api.expect(200, &format!("PUT {path}"), &shown);
        shown
    };
    let stored =
        || world.sql("SELECT event_types, rate_limit, metadata, description FROM ge.endpoint");
    for (field, value, expected) in [
        ("eventTypes", json!(["b"]), "{b}|0.5"),
        ("filterTypes", json!(["c"]), "{c}|0.5"),
        ("throttleRate", json!(7), "{c}|7"),
        ("eventTypes", json!(null), "|7"),
        ("rateLimit", json!(null), "|"),
    ] {
        let sent = put(&path, field, value);
        // A repeat no longer tells which name was edited, and must not undo the edit.
        api.expect(422, &format!("PUT {path}"), sent);
        assert_eq!(stored(), format!(r#"{expected}|{{"n": [1]}}|"#));
    }

    let mut headers = api.get(&format!("{path}/headers"));
    headers["headers"]["x-b"] = json!("2");
    api.expect(204, &format!("PUT {path}/headers"), headers);
    assert_eq!(world.sql("SELECT headers FROM ge.endpoint"), r#"{"x-a": "1", "x-b": "2"}"#);
    put("/app/acme", "name", json!("Acme"));
    world.sql("SELECT ge.define_event_type('e', '', '{}', '{\"n\": 1}')");
    put("/event-type/e", "description", json!("New"));
    assert_eq!(world.sql("SELECT description, example FROM ge.event_type"), r#"New|{"n": 1}"#);
}

#[test]
fn a_rate_is_shown_as_a_number_that_every_sdk_can_hold() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let path = format!("/app/acme/endpoint/{}", world.endpoint("acme", "/"));
    api.expect(200, &format!("PATCH {path}"), json!({"throttleRate": 50_000}));
    let shown = &api.get("/app/acme/endpoint")["data"][0];
    assert_eq!([&shown["throttleRate"], &shown["rateLimit"]], [32_767; 2]);
    api.expect(200, &format!("PUT {path}"), shown);
    assert_eq!(world.sql("SELECT rate_limit FROM ge.endpoint"), "50000");
}

#[test]
fn a_new_description_leaves_even_an_example_that_is_too_deep_to_show() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let deep = "[".repeat(200) + &"]".repeat(200);
    world.sql(&format!("SELECT ge.define_event_type('e', '', example => '{deep}')"));
    api.expect(200, "PATCH /event-type/e", json!({"description": "New"}));
    api.expect(204, "DELETE /event-type/e", "");
    assert_eq!(
        world.sql("SELECT description, archived, example FROM ge.event_type"),
        format!("New|t|{deep}")
    );
}
