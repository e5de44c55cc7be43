//! [Standard Webhooks](https://www.standardwebhooks.com) signing and verification.
//!
//! A receiver checks each request before it parses the body, then deduplicates on `webhook-id`:
//!
//! ```
//! use graphpg_events_signer::{Secret, sign, verify};
//! # use std::time::{SystemTime, UNIX_EPOCH};
//!
//! let secret: Secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw".parse()?;
//! # let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
//! # let (id, timestamp, body) = ("msg_1", &now.to_string(), b"{}");
//! # let signature = &sign([&secret], id, now, body);
//! // The headers `webhook-id`, `webhook-timestamp` and `webhook-signature`, and the raw body.
//! verify(&secret, id, timestamp, signature, body)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A [`Scheme`] makes the signatures of Stripe, GitHub, Shopify, Slack, or a sender of your own.
#![warn(missing_docs)]

mod scheme;
mod template;

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub use scheme::{Algorithm, Scheme, SchemeError, Sent, Signed};
pub use template::{Part, Template, TemplateError};

/// How far a request's timestamp may be from the receiver's clock, either way.
pub const TOLERANCE: Duration = Duration::from_secs(5 * 60);

const SECRET_PREFIX: &str = "whsec_";
const SIGNATURE_PREFIX: &str = "v1,";

/// A signing key: the base64 after `whsec_`, or else the text's own bytes. `Debug` hides it.
#[derive(Clone)]
pub struct Secret(Hmac<Sha256>);

/// Why a text cannot be used as a [`Secret`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    /// The key has no bytes.
    #[error("the secret is empty")]
    Empty,
    /// The text starts with `whsec_`, but the rest is not base64.
    #[error("what follows `whsec_` in the secret is not base64")]
    NotBase64,
}

/// Why a request must be rejected.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum VerifyError {
    /// `webhook-timestamp` is not a number of seconds.
    #[error("webhook-timestamp is not a number of seconds")]
    MalformedTimestamp,
    /// `webhook-timestamp` is further than [`TOLERANCE`] from now.
    #[error("webhook-timestamp is more than five minutes off: a replay, or a wrong clock")]
    OutsideTolerance,
    /// No signature in `webhook-signature` was made with this secret over this body.
    #[error("no signature matches: check the secret, and pass the body as it was received")]
    Mismatch,
}

impl Secret {
    /// Writes the `whsec_` text for a key, which should be 24 to 64 random bytes.
    pub fn encode(key: &[u8]) -> String {
        format!("{SECRET_PREFIX}{}", STANDARD.encode(key))
    }

    /// Computes the HMAC of `id.timestamp.body`, which is what the standard signs.
    fn mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        let mut mac = self.0.clone();
        for part in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
            mac.update(part);
        }
        mac
    }
}

impl FromStr for Secret {
    type Err = SecretError;

    fn from_str(text: &str) -> Result<Self, SecretError> {
        let key = match text.strip_prefix(SECRET_PREFIX) {
            Some(rest) => {
                STANDARD_PAD_INDIFFERENT.decode(rest).map_err(|_| SecretError::NotBase64)?
            }
            None => text.into(),
        };
        match Hmac::new_from_slice(&key) {
            Ok(mac) if !key.is_empty() => Ok(Self(mac)),
            // HMAC takes a key of any length, so an empty key is the only way to get here.
            _ => Err(SecretError::Empty),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// Makes the value of `webhook-signature`: one signature per secret, joined by spaces.
///
/// `timestamp` counts seconds since the Unix epoch.
pub fn sign<'a>(
    secrets: impl IntoIterator<Item = &'a Secret>,
    id: &str,
    timestamp: u64,
    body: &[u8],
) -> String {
    let timestamp = timestamp.to_string();
    let mut header = String::with_capacity(48);
    for secret in secrets {
        if !header.is_empty() {
            header.push(' ');
        }
        header.push_str(SIGNATURE_PREFIX);
        let digest = secret.mac(id, &timestamp, body).finalize().into_bytes();
        STANDARD.encode_string(digest, &mut header);
    }
    header
}

/// Checks a request, given its three `webhook-*` headers and its body as received.
///
/// One matching signature is enough, so a receiver keeps working while a secret is rotated.
/// Signatures are compared in constant time.
pub fn verify(
    secret: &Secret,
    id: &str,
    timestamp: &str,
    signature: &str,
    body: &[u8],
) -> Result<(), VerifyError> {
    verify_at(secret, id, timestamp, signature, body, SystemTime::now())
}

/// Does what [`verify`] does, with the present time given by the caller.
pub fn verify_at(
    secret: &Secret,
    id: &str,
    timestamp: &str,
    signature: &str,
    body: &[u8],
    now: SystemTime,
) -> Result<(), VerifyError> {
    let sent: u64 = timestamp.parse().map_err(|_| VerifyError::MalformedTimestamp)?;
    let now = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    if now.abs_diff(sent) > TOLERANCE.as_secs() {
        return Err(VerifyError::OutsideTolerance);
    }
    let mac = secret.mac(id, timestamp, body);
    for candidate in signature.split(' ') {
        if let Some(encoded) = candidate.strip_prefix(SIGNATURE_PREFIX)
            && let Ok(digest) = STANDARD.decode(encoded)
            && mac.clone().verify_slice(&digest).is_ok()
        {
            return Ok(());
        }
    }
    Err(VerifyError::Mismatch)
}

#[cfg(test)]
mod tests {
    use super::*;

    // The test vector of the Standard Webhooks project.
    const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    const ID: &str = "msg_p5jXN8AQM9LWM0D4loKWxJek";
    const SENT: u64 = 1_614_265_330;
    const BODY: &[u8] = br#"{"test": 2432232314}"#;
    const SIGNATURE: &str = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=";

    fn check(signature: &str, body: &[u8], now: u64) -> Result<(), VerifyError> {
        let now = UNIX_EPOCH + Duration::from_secs(now);
        verify_at(&SECRET.parse().unwrap(), ID, &SENT.to_string(), signature, body, now)
    }

    #[test]
    fn the_standard_vector_holds() {
        assert_eq!(sign([&SECRET.parse().unwrap()], ID, SENT, BODY), SIGNATURE);
        assert_eq!(check(SIGNATURE, BODY, SENT), Ok(()));
    }

    #[test]
    fn one_matching_signature_is_enough() {
        let secrets = ["plain text".parse().unwrap(), SECRET.parse().unwrap()];
        let both = sign(&secrets, ID, SENT, BODY);
        assert_eq!(check(&both, BODY, SENT), Ok(()));
        assert_eq!(
            check(&sign(&secrets[..1], ID, SENT, BODY), BODY, SENT),
            Err(VerifyError::Mismatch)
        );
    }

    #[test]
    fn a_changed_body_or_a_cut_signature_is_rejected() {
        assert_eq!(check(SIGNATURE, b"{}", SENT), Err(VerifyError::Mismatch));
        for signature in ["", "v1,", "v1,g0hM", &SIGNATURE.replace("v1", "v2")] {
            assert_eq!(check(signature, BODY, SENT), Err(VerifyError::Mismatch));
        }
    }

    #[test]
    fn the_tolerance_is_five_minutes_either_way() {
        assert_eq!(check(SIGNATURE, BODY, SENT + 300), Ok(()));
        assert_eq!(check(SIGNATURE, BODY, SENT + 301), Err(VerifyError::OutsideTolerance));
        assert_eq!(check(SIGNATURE, BODY, SENT - 301), Err(VerifyError::OutsideTolerance));
    }

    #[test]
    fn an_unusable_secret_is_refused() {
        assert_eq!("".parse::<Secret>().unwrap_err(), SecretError::Empty);
        assert_eq!("whsec_".parse::<Secret>().unwrap_err(), SecretError::Empty);
        assert_eq!("whsec_!!".parse::<Secret>().unwrap_err(), SecretError::NotBase64);
    }
}
