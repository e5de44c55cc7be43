//! Svix's verifiers decode a secret from base64, whether or not it starts with `whsec_`. Our SQL functions take
//! a secret with no prefix for its own bytes. So the API stores such a secret with the prefix, and shows it without.

use graphpg_events_admin::{Admin, SelfService};
use graphpg_events_outbox::EndpointId;
use graphpg_events_signer::Secret;

use crate::public::Error;

const PREFIX: &str = "whsec_";

pub(super) struct GivenSecret {
    pub stored: String,
    is_unprefixed: bool,
}

impl GivenSecret {
    /// An endpoint with a `signature` takes any text. What Svix would not take is then its own bytes.
    pub(super) fn read(given: String, has_signature: bool) -> Result<Self, Error> {
        if given.starts_with(PREFIX) || (has_signature && !is_standard_key(&given)) {
            return Ok(Self { stored: given, is_unprefixed: false });
        }
        if !given.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)) {
            return Err(Error::invalid(
                "secret",
                "is not base64, with or without whsec_ before it: leave out any `v1,`, and give no whpk_ or whsk_ key, since requests are signed with HMAC",
            ));
        }
        Ok(Self { stored: format!("{PREFIX}{given}"), is_unprefixed: true })
    }

    /// This must follow in the transaction that has stored the secret.
    pub(super) async fn keep_spelling(
        &self,
        admin: &Admin<SelfService>,
        id: &EndpointId,
    ) -> Result<(), Error> {
        if self.is_unprefixed {
            admin.hide_secret_prefix(id).await?;
        }
        Ok(())
    }
}

/// Whether this is the base64 of 24 to 75 bytes.
fn is_standard_key(text: &str) -> bool {
    (32..=100).contains(&text.trim_end_matches('=').len())
        && format!("{PREFIX}{text}").parse::<Secret>().is_ok()
}
