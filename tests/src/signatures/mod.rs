//! Signatures beside that of Standard Webhooks, and the headers that every endpoint gets.

mod companies;
mod destinations;
mod examples;
mod headers;
mod home_made;
mod refusals;
mod secrets;

use std::process::Command;

use base64::Engine as _;
use ring::hmac;

use crate::support::*;

fn python() -> Command {
    let programs = Finished::run(&mut Command::new(project_path("scripts/python-tools"))).ok();
    let mut python = Command::new(format!("{}/python", programs.trim()));
    python.arg("-B");
    python
}

/// Makes an endpoint for the tenant `acme`, and returns its id.
fn endpoint(world: &World, signature: &str, secret: &str) -> String {
    world.sql(&format!(
        "SELECT id FROM ge.create_endpoint('acme', '{}/{signature}', secret => $${secret}$$, signature => '{signature}')",
        world.receiver.url
    ))
}

/// Sends a message to `acme` through a running engine, and returns its requests.
fn send(world: &World) -> Vec<Request> {
    world.sql(r#"SELECT ge.send('acme', 'invoice.paid', '{"city": "Zürich"}')"#);
    world.settle();
    world.receiver.take()
}

/// A request as the scripts of these tests read it.
fn as_json(request: &Request) -> Value {
    let names = request.headers.keys().map(http::HeaderName::as_str);
    let headers = Value::from_iter(names.map(|name| (name, request.header(name))));
    json!({ "headers": headers, "body": request.body() })
}

/// An HMAC by another library than the signer's.
fn digest(algorithm: hmac::Algorithm, secret: &str, signed: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(algorithm, secret.as_bytes()), signed.as_bytes())
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

fn has_githubs_signature(request: &Request, secret: &str) -> bool {
    let expected = hex::encode(digest(hmac::HMAC_SHA256, secret, request.body()));
    request.header("x-hub-signature-256") == format!("sha256={expected}")
}

/// Whether `webhook-signature` was made with the secret's own bytes.
fn verifies_by_own_bytes(request: &Request, secret: &str) -> bool {
    request.verifies(&format!("whsec_{}", base64(secret)))
}
