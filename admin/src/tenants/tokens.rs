//! A portal token lets a tenant act for itself. This file makes, checks and ends such tokens.

use std::time::Duration;

use graphpg_events_outbox::TenantId;
use serde_json::json;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::{Operator, Tenant};

/// What a valid token allows.
#[derive(Debug, Clone)]
pub struct PortalAccess {
    pub tenant: TenantId,
    /// Who it was made for.
    pub actor: Option<String>,
    pub is_read_only: bool,
    pub seconds_left: i64,
}

impl Admin<Operator> {
    /// Looks a token up by its SHA-256, so that the token itself never reaches the database or its log.
    pub async fn portal_access(&self, token_hash: &[u8]) -> Result<Option<PortalAccess>, Error> {
        let sql = "SELECT tenant_id, actor, read_only, ceil(extract(epoch FROM expires_at - now()))::bigint AS seconds_left
            FROM @schema@.portal_access WHERE token_hash = $1 AND expires_at > now()";
        let Some(row) = self.query(sql, &[&token_hash]).await?.pop() else { return Ok(None) };
        Ok(Some(PortalAccess {
            tenant: row.try_get("tenant_id")?,
            actor: row.try_get("actor")?,
            is_read_only: row.try_get("read_only")?,
            seconds_left: row.try_get("seconds_left")?,
        }))
    }
}

impl Admin<Tenant> {
    pub async fn portal_token(
        &self,
        expires_in: Duration,
        is_read_only: bool,
        actor: Option<&str>,
    ) -> Result<String, Error> {
        let tenant = self.id().as_str();
        self.call(async |outbox, client| {
            outbox.portal_token_for(client, tenant, expires_in, is_read_only, actor).await
        })
        .await
    }

    /// Ends its tokens now, and returns how many were valid.
    pub async fn revoke_portal_tokens(&self) -> Result<u64, Error> {
        let tenant = self.id().as_str();
        Ok(self
            .call(async |outbox, client| outbox.revoke_portal_tokens(client, tenant).await)
            .await?
            .into())
    }

    /// Lets none of its present tokens last longer than this, and returns whether it has any.
    pub async fn shorten_portal_tokens(&self, longest: Duration) -> Result<bool, Error> {
        let sql = "UPDATE @schema@.portal_access SET expires_at = least(expires_at, now() + make_interval(secs => $2)) WHERE tenant_id = $1 RETURNING true";
        let shorten = async |admin: &Self| {
            let tokens = admin.query(sql, &[admin.id(), &longest.as_secs_f64()]).await?.len();
            if tokens > 0 {
                admin
                    .note(
                        "token.revoke",
                        None,
                        json!({"tokens": tokens, "seconds": longest.as_secs()}),
                    )
                    .await?;
            }
            Ok(tokens > 0)
        };
        self.in_transaction(shorten).await
    }
}
