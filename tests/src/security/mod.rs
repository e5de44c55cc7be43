//! Sealed secrets, who may do what, and the audit trail.

mod audit;
mod keys;
mod rights;
mod sealing;
mod sign_in;

use crate::support::*;

pub(crate) const KEY: &str = "whsec_dGhlIGZpcnN0IGtleSBvZiB0aGVzZSB0ZXN0cyEhISE=";
const NEW_KEY: &str = "whsec_dGhlIHNlY29uZCBrZXkgb2YgdGhlc2UgdGVzdHMhISE=";

fn keys(keys: &[&str]) -> String {
    format!("encryption_keys: {keys:?}")
}

/// The token of the operator or the program with this name.
fn token(name: &str) -> String {
    format!("the-token-of-{name}-is-long-enough-to-use")
}

/// A file with an operator of each role, and an API token of each access. Each is named after what it may do.
fn with_everybody(world: &World) -> &World {
    let named = |key: &str, grants: [&str; 3]| {
        grants
            .map(|grant| format!("{grant}: {{ token: {}, {key}: {grant} }}", token(grant)))
            .join(", ")
    };
    world.configure(&format!(
        "triggers: {{ t: {{ table: t, TO, retry: {{ max_attempts: 1 }} }} }}, console: {{ operators: {{ {} }} }},
        webhooks: {{ allow_networks: [127.0.0.0/8], listen: '127.0.0.1:0', retry: {{ max_attempts: 1 }}, api_tokens: {{ {} }} }}",
        named("role", ["view", "operate", "admin"]),
        named("access", ["send", "read", "manage"])
    ))
}

impl World {
    /// Waits until every endpoint is wholly under the key that seals.
    #[track_caller]
    pub(crate) fn until_sealed(&self) {
        self.until("SELECT count(*) FROM ge.endpoint WHERE key_ids <> ARRAY(SELECT id FROM ge.sealing_key)", "0");
    }
}
