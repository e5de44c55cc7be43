//! A POST that repeats an `idempotency-key` gets the first success's answer, and does nothing.
//!
//! The answer is stored in the transaction that does the work. It may hold a secret, so it is encrypted
//! with a key that only the caller's token gives.

use graphpg_events_admin::{Admin, ReplyKey, Scope};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hmac;

use super::call::Call;
use super::reply::{Answer, Reply};
use crate::public::Error;

impl Call {
    /// Runs `work` in one transaction, unless the request is a repeat.
    pub(super) async fn once<S: Scope>(
        &self,
        admin: &Admin<S>,
        work: impl AsyncFnOnce(&Admin<S>) -> Answer,
    ) -> Answer {
        let (Some(key), Some(secret)) = (self.reply_key(), self.derive("encryption")) else {
            return admin.in_transaction(work).await;
        };
        let cipher = LessSafeKey::new(
            UnboundKey::new(&CHACHA20_POLY1305, &secret).map_err(Error::internal)?,
        );
        let work_once = async |admin: &Admin<S>| {
            if let Some(sealed) = admin.earlier_reply(&key).await? {
                return open(&cipher, sealed)
                    .ok_or_else(|| Error::internal("a stored answer cannot be decrypted"));
            }
            let reply = work(admin).await?;
            let sealed = seal(&cipher, &reply)
                .ok_or_else(|| Error::internal("an answer cannot be encrypted"))?;
            admin.keep_reply(&key, &sealed, reply.about.as_ref()).await?;
            Ok(reply)
        };
        admin.in_transaction(work_once).await
    }

    pub(super) fn reply_key(&self) -> Option<ReplyKey> {
        self.derive("lookup")
    }

    /// Makes 32 bytes that depend on the token, the path and the idempotency key, if there is one.
    fn derive(&self, purpose: &str) -> Option<[u8; 32]> {
        let key = self.request.headers().get("idempotency-key").filter(|key| !key.is_empty())?;
        let input =
            [purpose.as_bytes(), self.request.path().as_bytes(), key.as_bytes()].join(&b'\n');
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.token.as_bytes()), &input)
            .as_ref()
            .try_into()
            .ok()
    }
}

fn seal(cipher: &LessSafeKey, reply: &Reply) -> Option<Vec<u8>> {
    let nonce: [u8; NONCE_LEN] = rand::random();
    let mut text = serde_json::to_vec(reply).ok()?;
    cipher
        .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut text)
        .ok()?;
    Some([&nonce[..], &text].concat())
}

fn open(cipher: &LessSafeKey, mut sealed: Vec<u8>) -> Option<Reply> {
    let (nonce, text) = sealed.split_first_chunk_mut()?;
    serde_json::from_slice(
        cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), text).ok()?,
    )
    .ok()
}
