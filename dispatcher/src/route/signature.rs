//! A route can sign its requests by a second scheme, beside that of Standard Webhooks.

use std::io::Write;
use std::sync::Arc;

use graphpg_events_signer::Scheme;
use secrecy::{ExposeSecret, SecretString};

/// A scheme, and the secrets that it signs with.
#[derive(Clone)]
pub struct Signature {
    pub(super) scheme: Arc<Scheme>,
    secrets: Vec<SecretString>,
}

impl Signature {
    /// The secrets are spelled as the user gave them, and the newest comes first.
    pub fn new<'a>(scheme: Arc<Scheme>, secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self { scheme, secrets: secrets.into_iter().map(SecretString::from).collect() }
    }

    pub(super) fn write(&self, request: &mut Vec<u8>, id: &str, timestamp: u64, body: &[u8]) {
        let secrets = self.secrets.iter().map(ExposeSecret::expose_secret);
        let value = self.scheme.sign(secrets, id, timestamp, body);
        write!(request, "{}: {value}\r\n", self.scheme.header()).ok();
        if let Some(name) = self.scheme.timestamp_header() {
            write!(request, "{name}: {timestamp}\r\n").ok();
        }
    }
}
