//! The API makes only names that a path can carry.

use crate::support::*;

#[test]
fn a_new_name_must_survive_a_path_and_a_stored_one_keeps_working() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let endpoint = format!("PATCH /app/shop/endpoint/{}", world.endpoint("shop", "/"));
    for name in ["shop#eu", "a/b", "a?b", "a%41", r"a\b", "..", "a\n", "a "] {
        for (route, body, field) in [
            ("POST /app", json!({"name": "n", "uid": name}), "uid"),
            ("POST /app/shop/endpoint", json!({"url": world.receiver.url, "uid": name}), "uid"),
            (&endpoint, json!({"uid": name}), "uid"),
            (
                "POST /app/shop/msg",
                json!({"eventType": "e", "payload": {}, "eventId": name}),
                "eventId",
            ),
            ("POST /event-type", json!({"name": name, "description": ""}), "name"),
        ] {
            assert_eq!(api.expect(422, route, body)["detail"][0]["loc"], json!(["body", field]));
        }
    }
    let (application, message) = (
        json!({"name": "n"}),
        json!({"eventType": "e", "payload": {}, "application": {"name": "n"}}),
    );
    api.expect(422, "PUT /event-type/a%2Fb", json!({"description": ""}));
    api.expect(422, "PUT /app/a%2Fb", &application);
    api.expect(422, "POST /app/a%2Fb/msg", &message);
    api.expect(422, "POST /auth/app-portal-access/a%2Fb", json!({"application": application}));

    world.endpoint("a/b", "/");
    api.expect(200, "PUT /app/a%2Fb", &application);
    api.expect(202, "POST /app/a%2Fb/msg", &message);
    api.expect(201, "POST /app", json!({"name": "n", "uid": "org:1 zoë@example.com"}));
}
