//! Signatures other than those of Standard Webhooks: an HMAC in a header, as most senders make one.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::{Sha256, Sha512};

use crate::template::{Part, Template, TemplateError};

/// A way to sign requests. Its key is the whole secret's own bytes, with any `whsec_`.
///
/// ```
/// use graphpg_events_signer::{Algorithm, Scheme};
///
/// let scheme = Scheme::new("Acme-Signature", "{timestamp}.{body}", "{timestamp} {hex}", Algorithm::Sha1)?;
/// let value = scheme.sign(["secret"], "msg_1", 1_800_000_000, b"{}");
/// assert!(value.starts_with("1800000000 "));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scheme {
    header: String,
    signed: Template<Signed>,
    value: Template<Sent>,
    algorithm: Algorithm,
    timestamp_header: Option<&'static str>,
    entry_prefix: Option<&'static str>,
}

/// The hash function of an HMAC.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// SHA-1.
    Sha1,
    /// SHA-256.
    #[default]
    Sha256,
    /// SHA-512.
    Sha512,
}

/// A placeholder in the text that is signed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signed {
    /// `{id}` is the value of `webhook-id`.
    Id,
    /// `{timestamp}` is the value of `webhook-timestamp`.
    Timestamp,
    /// `{body}` is the request's body.
    Body,
}

/// A placeholder in the header's value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sent {
    /// `{id}` is the value of `webhook-id`.
    Id,
    /// `{timestamp}` is the value of `webhook-timestamp`.
    Timestamp,
    /// `{hex}` is the HMAC in lower-case hexadecimal.
    Hex,
    /// `{base64}` is the HMAC in padded base64.
    Base64,
}

const SIGNED: [(&str, Signed); 3] =
    [("id", Signed::Id), ("timestamp", Signed::Timestamp), ("body", Signed::Body)];
const SENT: [(&str, Sent); 4] = [
    ("id", Sent::Id),
    ("timestamp", Sent::Timestamp),
    ("hex", Sent::Hex),
    ("base64", Sent::Base64),
];

/// Why there can be no such [`Scheme`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemeError {
    /// `signed` has a mistaken placeholder.
    #[error("in `signed`, {0}")]
    Signed(TemplateError),
    /// `value` has a mistaken placeholder.
    #[error("in `value`, {0}")]
    Value(TemplateError),
    /// `signed` has no `{body}`.
    #[error("`signed` has no {{body}}, so any body would pass: add it")]
    BodyNotSigned,
    /// `value` has neither `{hex}` nor `{base64}`.
    #[error("`value` does not hold the signature: add {{hex}} or {{base64}}")]
    SignatureNotSent,
    /// A receiver would not get `value` as it is written.
    #[error(
        "`value` has a character other than printable ASCII, or a space at one end: take it out"
    )]
    Unsendable,
}

impl Scheme {
    /// The names that [`Scheme::built_in`] knows.
    pub const BUILT_IN: [&str; 4] = ["github", "shopify", "slack", "stripe"];

    /// A scheme that sends the HMAC of `signed` in `header`, written as `value`.
    pub fn new(
        header: &str,
        signed: &str,
        value: &str,
        algorithm: Algorithm,
    ) -> Result<Self, SchemeError> {
        if value != value.trim() || !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(SchemeError::Unsendable);
        }
        let signed = Template::parse(signed, &SIGNED).map_err(SchemeError::Signed)?;
        let value = Template::parse(value, &SENT).map_err(SchemeError::Value)?;
        if !signed.has(Signed::Body) {
            return Err(SchemeError::BodyNotSigned);
        }
        if !value.has(Sent::Hex) && !value.has(Sent::Base64) {
            return Err(SchemeError::SignatureNotSent);
        }
        let header = header.into();
        Ok(Self { header, signed, value, algorithm, timestamp_header: None, entry_prefix: None })
    }

    /// The scheme of the company with this name.
    pub fn built_in(name: &str) -> Option<Self> {
        let new = |header, signed, value| Self::new(header, signed, value, Algorithm::Sha256).ok();
        match name {
            "github" => new("X-Hub-Signature-256", "{body}", "sha256={hex}"),
            "shopify" => new("X-Shopify-Hmac-Sha256", "{body}", "{base64}"),
            "slack" => Some(Self {
                timestamp_header: Some("X-Slack-Request-Timestamp"),
                ..new("X-Slack-Signature", "v0:{timestamp}:{body}", "v0={hex}")?
            }),
            "stripe" => Some(Self {
                entry_prefix: Some("v1="),
                ..new("Stripe-Signature", "{timestamp}.{body}", "t={timestamp},v1={hex}")?
            }),
            _ => None,
        }
    }

    /// The name of the header that holds the signature.
    pub fn header(&self) -> &str {
        &self.header
    }

    /// The name of the header that must hold the timestamp, if the scheme has one for that.
    pub fn timestamp_header(&self) -> Option<&str> {
        self.timestamp_header
    }

    /// The names of all its headers.
    pub fn header_names(&self) -> impl Iterator<Item = &str> {
        [self.header()].into_iter().chain(self.timestamp_header())
    }

    /// The text that is signed.
    pub fn signed(&self) -> &Template<Signed> {
        &self.signed
    }

    /// The header's value, when there is one secret.
    pub fn value(&self) -> &Template<Sent> {
        &self.value
    }

    /// The hash function.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// If the header is a comma-separated list with an entry for each secret, this comes before the hexadecimal
    /// signature in each.
    pub fn entry_prefix(&self) -> Option<&str> {
        self.entry_prefix
    }

    /// Makes the header's value from the secrets, newest first. It is empty if there are none.
    ///
    /// A scheme with room for one signature uses the oldest secret, since a receiver can check only that
    /// one until the rotation is over. `timestamp` counts seconds since the Unix epoch.
    pub fn sign<'a>(
        &self,
        secrets: impl IntoIterator<Item = &'a str>,
        id: &str,
        timestamp: u64,
        body: &[u8],
    ) -> String {
        let timestamp = timestamp.to_string();
        let digest = |secret: &str| match self.algorithm {
            Algorithm::Sha1 => self.digest::<Hmac<Sha1>>(secret, id, &timestamp, body),
            Algorithm::Sha256 => self.digest::<Hmac<Sha256>>(secret, id, &timestamp, body),
            Algorithm::Sha512 => self.digest::<Hmac<Sha512>>(secret, id, &timestamp, body),
        };
        let mut secrets = secrets.into_iter();
        let first =
            if self.entry_prefix.is_some() { secrets.next() } else { secrets.by_ref().last() };
        let Some(first) = first.map(digest) else { return String::new() };

        let mut value = String::new();
        for part in self.value.parts() {
            match part {
                Part::Text(text) => value.push_str(text),
                Part::Placeholder(Sent::Id) => value.push_str(id),
                Part::Placeholder(Sent::Timestamp) => value.push_str(&timestamp),
                Part::Placeholder(Sent::Hex) => value.push_str(&hex::encode(&first)),
                Part::Placeholder(Sent::Base64) => STANDARD.encode_string(&first, &mut value),
            }
        }
        if let Some(prefix) = self.entry_prefix {
            for secret in secrets {
                value.extend([",", prefix, &hex::encode(digest(secret))]);
            }
        }
        value
    }

    fn digest<M: Mac + KeyInit>(
        &self,
        secret: &str,
        id: &str,
        timestamp: &str,
        body: &[u8],
    ) -> Vec<u8> {
        let mut mac = M::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        for part in self.signed.parts() {
            mac.update(match part {
                Part::Text(text) => text.as_bytes(),
                Part::Placeholder(Signed::Id) => id.as_bytes(),
                Part::Placeholder(Signed::Timestamp) => timestamp.as_bytes(),
                Part::Placeholder(Signed::Body) => body,
            });
        }
        mac.finalize().into_bytes().to_vec()
    }
}
