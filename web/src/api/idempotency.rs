//! A POST that repeats an `idempotency-key` gets the first success's answer, and does nothing.
//!
//! The answer is stored in the transaction that does the work. It may hold a secret, so it is encrypted
//! with a key that only the caller's token gives.

use graphpg_events_admin::{Admin, ReplyKey, Scope};
use graphpg_events_sealing::Cipher;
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
        let cipher = Cipher::new(&secret);
        let work_once = async |admin: &Admin<S>| {
            if let Some(sealed) = admin.earlier_reply(&key).await? {
                let text = cipher.open(&[], sealed);
                return text
                    .and_then(|text| serde_json::from_slice::<Reply>(&text).ok())
                    .ok_or_else(|| Error::internal("a stored answer cannot be decrypted"));
            }
            let reply = work(admin).await?;
            let sealed = cipher.seal(&[], serde_json::to_vec(&reply).map_err(Error::internal)?);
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
