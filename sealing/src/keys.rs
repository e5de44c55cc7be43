//! The keys of `webhooks.encryption_keys`. A sealed text is the id of its key, a colon and base64.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use ring::hkdf::{HKDF_SHA256, Salt};

use crate::cipher::Cipher;

const SHORTEST_KEY_BYTES: usize = 24;

#[derive(Debug, thiserror::Error)]
#[error("this is not a key: make one with `graphpg-events secret`")]
pub struct BadKey;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error("the encryption key {0} is not in `webhooks.encryption_keys`: add it there")]
    MissingKey(String),
    #[error(
        "a stored secret, header or password was changed by hand, or is another endpoint's: rotate the secret with no grace, and set the others again"
    )]
    Damaged,
}

#[derive(Clone)]
pub struct Key {
    id: String,
    cipher: Cipher,
}

impl FromStr for Key {
    type Err = BadKey;

    fn from_str(text: &str) -> Result<Self, BadKey> {
        let encoded = text.trim().trim_start_matches("whsec_").trim_end_matches('=');
        let material = STANDARD_NO_PAD.decode(encoded).map_err(|_| BadKey)?;
        if material.len() < SHORTEST_KEY_BYTES {
            return Err(BadKey);
        }
        // The id is stored, so it must tell nothing of the key.
        let extracted = Salt::new(HKDF_SHA256, b"graphpg-events").extract(&material);
        let derive = |purpose: &[u8]| {
            let mut bytes = [0; 32];
            extracted.expand(&[purpose], HKDF_SHA256)?.fill(&mut bytes).map(|()| bytes)
        };
        let (id, key) = derive(b"id").ok().zip(derive(b"sealing").ok()).ok_or(BadKey)?;
        Ok(Self { id: hex::encode(&id[..8]), cipher: Cipher::new(&key) })
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({})", self.id)
    }
}

impl Key {
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn seal(&self, context: &str, text: String) -> String {
        let sealed = self.cipher.seal(context.as_bytes(), text.into());
        format!("{}:{}", self.id, STANDARD_NO_PAD.encode(sealed))
    }

    pub(crate) fn has_sealed(&self, sealed: &str) -> bool {
        sealed.split_once(':').is_some_and(|(id, _)| id == self.id)
    }
}

/// In the order of the file.
#[derive(Debug, Clone, Default)]
pub struct Keys(pub Vec<Key>);

impl Keys {
    pub fn ids(&self) -> Vec<String> {
        self.0.iter().map(|key| key.id.clone()).collect()
    }

    pub fn get(&self, id: &str) -> Result<&Key, OpenError> {
        self.0.iter().find(|key| key.id == id).ok_or_else(|| OpenError::MissingKey(id.into()))
    }

    pub(crate) fn open(&self, context: &str, sealed: &str) -> Result<String, OpenError> {
        let (id, encoded) = sealed.split_once(':').ok_or(OpenError::Damaged)?;
        let sealed = STANDARD_NO_PAD.decode(encoded).map_err(|_| OpenError::Damaged)?;
        let text = self.get(id)?.cipher.open(context.as_bytes(), sealed);
        text.and_then(|text| String::from_utf8(text).ok()).ok_or(OpenError::Damaged)
    }
}
