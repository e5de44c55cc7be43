//! `webhooks.headers` go to every endpoint.

use super::*;

fn all<'a>(request: &'a Request, name: &str) -> Vec<&'a str> {
    request.headers.get_all(name).iter().map(|value| value.to_str().unwrap()).collect()
}

#[test]
fn placeholders_are_filled_in_for_each_attempt() {
    let world = World::with(Receiver::new(|request| {
        Reply::Status(if request.number == 0 { 500 } else { 200 })
    }));
    let _engine = world
        .webhooks(
            "retry: { backoff: 0s }, versions: { v1: {} }, default_version: v1,
            headers: { X-All: '{id} {type} {tenant} {timestamp} {attempt} {version} {{x}}' }",
        )
        .start();
    world.endpoint("acme", "/");
    let requests = send(&world);
    assert_eq!(requests.len(), 2);
    for (request, attempt) in requests.iter().zip(1..) {
        let (id, timestamp) = (request.id(), request.header("webhook-timestamp"));
        let expected = format!("{id} invoice.paid acme {timestamp} {attempt} v1 {{x}}");
        assert_eq!(request.header("x-all"), expected);
    }
}

#[test]
fn what_a_header_cannot_hold_is_percent_encoded() {
    let world = World::new();
    world.webhooks("headers: { X-Tenant: '{tenant}', X-Type: '{type}', X-Version: '{version}' }");
    let tenant = "Zoë 1%\r\nx-injected: 1";
    world.once().endpoint(tenant, "/");
    world.sql(&format!("SELECT ge.send('{tenant}', 'größe', '{{}}')"));
    let request = &world.once().receiver.take()[0];
    assert_eq!(all(request, "x-tenant"), ["Zo%C3%AB%201%25%0D%0Ax-injected:%201"]);
    assert_eq!(all(request, "x-type"), ["gr%C3%B6%C3%9Fe"]);
    assert_eq!(all(request, "x-version"), [""]);
}

#[test]
fn an_endpoints_own_headers_replace_neither_these_nor_a_signatures() {
    let world = World::new();
    let (_engine, api) = world.start_api(
        "format: bare, headers: { X-Event: '{type}', User-Agent: Acme/1, Content-Type: 'application/json; charset=utf-8' }",
    );
    let id = endpoint(&world, "slack", "s");
    let own = json!({"headers": {"x-event": "own", "user-agent": "own", "X-SLACK-SIGNATURE": "own",
        "x-slack-request-timestamp": "own", "x-other": "own"}});
    world.sql(&format!("SELECT ge.update_endpoint('acme', '{id}', '{own}')"));
    let request = &send(&world)[0];
    assert_eq!(all(request, "x-event"), ["invoice.paid"]);
    assert_eq!(all(request, "user-agent"), ["Acme/1"]);
    assert_eq!(all(request, "content-type"), ["application/json; charset=utf-8"]);
    assert_eq!(all(request, "x-slack-request-timestamp"), [request.header("webhook-timestamp")]);
    assert!(matches!(all(request, "x-slack-signature")[..], [ours] if ours.starts_with("v0=")));
    assert_eq!(all(request, "x-other"), ["own"]);

    // A raw payload keeps its own content type.
    let raw = json!({"rawPayload": "<a/>", "headers": {"content-type": "text/xml"}});
    let message = json!({"eventType": "raw", "payload": {}, "transformationsParams": raw});
    api.expect(202, "POST /app/acme/msg", message);
    let request = &world.receiver.wait(1)[0];
    assert_eq!(
        (all(request, "content-type"), request.header("x-event")),
        (vec!["text/xml"], "raw")
    );
}
