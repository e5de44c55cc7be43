//! A bad scheme or header is refused when the file is read, with its cause.

use crate::support::*;

#[test]
fn a_bad_scheme_is_refused() {
    let world = World::new();
    for (name, header, signed, value, cause) in [
        (
            "a",
            "X",
            "{body}{type}",
            "{hex}",
            "signatures.a: in `signed`, {type} is not a placeholder",
        ),
        ("a", "X", "{body}", "{hex}{body}", "in `value`, {body} is not a placeholder"),
        ("a", "X", "{body", "{hex}", "a { starts no placeholder"),
        ("a", "X", "{timestamp}", "{hex}", "`signed` has no {body}"),
        ("a", "X", "{body}", "v1={id}", "add {hex} or {base64}"),
        ("a", "X", "{body}", "{hex}\r\nx: y", "`value` has a character"),
        ("a", "a b", "{body}", "{hex}", "signatures.a.header: this is not a header name"),
        ("a", "Webhook-Signature", "{body}", "{hex}", "belongs to the sender"),
        ("a", "Content-Length", "{body}", "{hex}", "belongs to the sender"),
        ("a", "Content-Type", "{body}", "{hex}", "has another use"),
        ("a", "Svix-Signature", "{body}", "{hex}", "has another use"),
        ("a", "x-shared", "{body}", "{hex}", "headers.X-Shared: a signature has this header"),
        ("Stripe", "X", "{body}", "{hex}", "a built-in scheme has this name"),
        ("a b", "X", "{body}", "{hex}", "a name starts with a letter"),
    ] {
        let schemes = json!({ name: { "header": header, "signed": signed, "value": value } });
        world.webhooks(&format!(
            "svix_headers: true, headers: {{ X-Shared: x }}, signatures: {schemes}"
        ));
        world.run("sql").fails(2, &["events.webhooks.", cause]);
    }
}

#[test]
fn a_bad_shared_header_is_refused() {
    let world = World::new();
    for (headers, cause) in [
        ("A: '{body}'", "headers.A: {body} is not a placeholder here: use {id}, {type}"),
        ("A: \"a\\nb\"", "line break"),
        ("Host: x", "belongs to the sender"),
        ("svix-id: x", "belongs to the sender"),
        ("X-Slack-Request-Timestamp: x", "a signature has this header"),
        ("A: x, a: y", "another header has this name"),
    ] {
        world.webhooks(&format!("svix_headers: true, headers: {{ {headers} }}"));
        world.run("sql").fails(2, &["events.webhooks.headers.", cause]);
    }
}

#[test]
fn a_destinations_bad_signature_is_refused() {
    let world = World::new();
    let scheme = "header: Authorization, signed: '{body}', value: '{hex}'";
    let oauth2 = "oauth2: { token_url: 'http://127.0.0.1:1', client_id: a, client_secret: b }";
    for (keys, cause) in [
        ("signature: github", "signature: this needs a `secret`"),
        ("secret: s, signature: acme", "use one of github, shopify, slack, stripe"),
        ("secret: s, signature: ~", "t.signature"),
        ("secret: s, signature: { header: X, signed: '{body}' }", "value"),
        (&format!("secret: s, signature: {{ {scheme}, algorithm: md5 }}"), "sha512"),
        (&format!("secret: s, signature: {{ {scheme} }}, {oauth2}"), "Authorization header"),
        ("secret: s, signature: stripe, headers: { stripe-signature: x }", "a signature has this"),
        ("secret: 'whsec_!'", "is not base64"),
    ] {
        world.configure(&format!(
            "triggers: {{ t: {{ table: t, url: 'http://127.0.0.1:1', {keys} }} }}"
        ));
        world.run("sql").fails(2, &["events.triggers.t.", cause]);
    }
}
