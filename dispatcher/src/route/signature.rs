//! A route can sign its requests by a second scheme, beside that of Standard Webhooks.

use std::sync::Arc;

use graphpg_events_http::{Header, HeaderError};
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

    pub(super) fn write(
        &self,
        headers: &mut Vec<Header>,
        id: &str,
        timestamp: u64,
        body: &[u8],
    ) -> Result<(), HeaderError> {
        let secrets = self.secrets.iter().map(ExposeSecret::expose_secret);
        let value = self.scheme.sign(secrets, id, timestamp, body);
        headers.push(Header::new(self.scheme.header(), value)?);
        if let Some(name) = self.scheme.timestamp_header() {
            headers.push(Header::new(name, timestamp.to_string())?);
        }
        Ok(())
    }
}
