//! The API answers a repeated request as it answered the first. This file keeps those answers, which it
//! cannot read, since the API has encrypted them.

use graphpg_events_outbox::TenantId;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Scope;

/// A hash of a request's token, path and idempotency key.
pub type ReplyKey = [u8; 32];

/// How much a tenant's own requests may have stored in 12 hours.
const TENANT_REPLY_MIB: i64 = 4;
/// A small answer counts as this large, since its row takes room too.
const SMALLEST_REPLY: usize = 1 << 10;

impl<S: Scope> Admin<S> {
    fn reply_scope(&self) -> &str {
        self.scope.tenant().map_or("", TenantId::as_str)
    }

    /// Returns the answer to an earlier request with this key. If there is none, the key is this
    /// transaction's, and [`Self::keep_reply`] must follow.
    pub async fn earlier_reply(&self, key: &ReplyKey) -> Result<Option<Vec<u8>>, Error> {
        let (scope, key) = (self.reply_scope(), &key[..]);
        let taken = self
            .query("SELECT WHERE @schema@.take_reply_key($1, $2, NULL)", &[&scope, &key])
            .await?;
        if !taken.is_empty() {
            return Ok(None);
        }
        let sql = "SELECT sealed FROM @schema@.api_reply WHERE scope = $1 AND key = $2";
        Ok(self.link().await?.query_one(sql, &[&scope, &key]).await?.try_get("sealed")?)
    }

    /// Counts an answer to a request with a portal token, and refuses one that is past its tenant's limit.
    async fn count_reply(&self, sealed: &[u8]) -> Result<(), Error> {
        let (bytes, limit) = (sealed.len().max(SMALLEST_REPLY) as i64, TENANT_REPLY_MIB << 20);
        let sql = "SELECT WHERE @schema@.count_reply($1, $2) > $3";
        let past_limit = self.query(sql, &[&self.reply_scope(), &bytes, &limit]).await?;
        if past_limit.is_empty() { Ok(()) } else { Err(Error::TooManyReplies(TENANT_REPLY_MIB)) }
    }

    /// `made_tenant` is a tenant that the request has made. Erasing that deletes the answer too.
    pub async fn keep_reply(
        &self,
        key: &ReplyKey,
        sealed: &[u8],
        made_tenant: Option<&TenantId>,
    ) -> Result<(), Error> {
        if self.scope.is_limited() {
            self.count_reply(sealed).await?;
        }
        let sql = "UPDATE @schema@.api_reply SET sealed = $3, made_tenant = $4 WHERE scope = $1 AND key = $2";
        self.query(sql, &[&self.reply_scope(), &&key[..], &sealed, &made_tenant]).await?;
        Ok(())
    }
}
