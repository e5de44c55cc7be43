//! A portal token lets a tenant act for itself. This file makes, checks and ends such tokens, and limits
//! how much a tenant may ask for with one.

use std::time::Duration;

use graphpg_events_outbox::TenantId;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::{Operator, Tenant};

/// How many tests, resends and recoveries a tenant may ask for in a minute.
const MOST_ACTIONS: i32 = 30;

/// What a valid token allows.
#[derive(Debug, Clone)]
pub struct PortalAccess {
    pub tenant: TenantId,
    pub is_read_only: bool,
    pub seconds_left: i64,
}

impl Admin<Operator> {
    /// Looks a token up by its SHA-256, so that the token itself never reaches the database or its log.
    pub async fn portal_access(&self, token_hash: &[u8]) -> Result<Option<PortalAccess>, Error> {
        let sql = "SELECT tenant_id, read_only, ceil(extract(epoch FROM expires_at - now()))::bigint AS seconds_left
            FROM @schema@.portal_access WHERE token_hash = $1 AND expires_at > now()";
        let Some(row) = self.query(sql, &[&token_hash]).await?.pop() else { return Ok(None) };
        Ok(Some(PortalAccess {
            tenant: row.try_get("tenant_id")?,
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
    ) -> Result<String, Error> {
        let tenant = self.id().as_str();
        self.call(async |outbox, client| {
            outbox.portal_token(client, tenant, expires_in, is_read_only).await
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
        Ok(!self.query(sql, &[self.id(), &longest.as_secs_f64()]).await?.is_empty())
    }

    /// Counts a test, a resend or a recovery, and refuses one that is past the limit of all instances together.
    pub async fn count_action(&self) -> Result<(), Error> {
        let past_limit = self
            .query("SELECT WHERE @schema@.count_action($1) > $2", &[self.id(), &MOST_ACTIONS])
            .await?;
        if past_limit.is_empty() { Ok(()) } else { Err(Error::TooManyActions(MOST_ACTIONS)) }
    }

    /// Refuses one more endpoint if the tenant has as many as it may make by itself. This must be in the
    /// transaction that adds the endpoint.
    pub async fn check_room_for_endpoint(&self) -> Result<(), Error> {
        self.lock_tenant().await?;
        // The tenant may have been erased since its token was checked, and must not come back.
        if !self
            .exists("SELECT FROM @schema@.portal_access WHERE tenant_id = $1 LIMIT 1", &[self.id()])
            .await?
        {
            return Err(Error::TokensRevoked);
        }
        let most = self.config.public.max_endpoints;
        let sql = "SELECT FROM @schema@.endpoint WHERE tenant_id = $1 OFFSET $2 - 1 LIMIT 1";
        if self.exists(sql, &[self.id(), &(most as i64)]).await? {
            Err(Error::TooManyEndpoints(most))
        } else {
            Ok(())
        }
    }
}
