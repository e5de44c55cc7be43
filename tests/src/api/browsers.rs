//! A page on another origin can call the API with a portal token.

use crate::support::*;

#[test]
fn the_api_allows_any_origin_without_cookies_and_the_portal_allows_none() {
    let world = World::new();
    let (_engine, api) = world.start_api("");
    let origin = &world.receiver.url;
    let preflight = api
        .without_token()
        .request("OPTIONS /app/acme/endpoint/main")
        .header("origin", origin)
        .header("access-control-request-method", "PATCH")
        .header("access-control-request-headers", "authorization,content-type,svix-req-id")
        .send()
        .unwrap();
    assert_eq!(preflight.status(), 204);
    let allowed =
        |name: &str| preflight.headers()[format!("access-control-allow-{name}")].to_str().unwrap();
    assert_eq!(
        (allowed("origin"), allowed("headers")),
        ("*", "authorization,content-type,svix-req-id")
    );
    assert_has(allowed("methods"), &["PUT", "PATCH", "DELETE"]);

    let tenant = api.with_token(&world.sql("SELECT ge.portal_token('acme')"));
    for (client, route, status) in [
        (&tenant, "GET /app/acme/endpoint", 200),
        (&tenant, "GET /stream", 404),
        (&api.without_token(), "GET /app/acme/endpoint", 401),
    ] {
        let response = client.request(route).header("origin", origin).send().unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(response.headers()["access-control-allow-origin"], "*");
        assert!(!response.headers().contains_key("access-control-allow-credentials"));
    }
    let portal = http().get(format!("{}/portal", api.url)).header("origin", origin).send().unwrap();
    assert!(!portal.headers().contains_key("access-control-allow-origin"));
}
