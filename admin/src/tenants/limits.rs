//! These limit how much a tenant may ask for with a portal token. The calls that they limit apply them, so a
//! front end has nothing to remember.

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::OneTenant;

/// How many tests, resends and recoveries a tenant may ask for in a minute, on all instances together.
const MAX_ACTIONS: i32 = 30;

impl<S: OneTenant> Admin<S> {
    /// Runs a test, a resend or a recovery. One that fails does not count.
    pub(crate) async fn within_action_limit<T>(
        &self,
        action: impl AsyncFnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !self.scope.is_limited() {
            return action(self).await;
        }
        let count_and_run = async |admin: &Self| {
            let sql = "SELECT WHERE @schema@.count_action($1) > $2";
            if !admin.query(sql, &[admin.id(), &MAX_ACTIONS]).await?.is_empty() {
                return Err(Error::TooManyActions(MAX_ACTIONS));
            }
            action(admin).await
        };
        self.in_transaction(count_and_run).await
    }

    /// Adds an endpoint, unless the tenant has as many as it may make by itself.
    pub(crate) async fn within_endpoint_limit<T>(
        &self,
        add: impl AsyncFnOnce(&Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !self.scope.is_limited() {
            return add(self).await;
        }
        let count_and_add = async |admin: &Self| {
            admin.lock_tenant().await?;
            // The tenant may have been erased since its token was checked, and must not come back.
            let sql = "SELECT FROM @schema@.portal_access WHERE tenant_id = $1 LIMIT 1";
            if !admin.exists(sql, &[admin.id()]).await? {
                return Err(Error::TokensRevoked);
            }
            let limit = admin.config.public.max_endpoints;
            let sql = "SELECT FROM @schema@.endpoint WHERE tenant_id = $1 OFFSET $2 - 1 LIMIT 1";
            if admin.exists(sql, &[admin.id(), &(limit as i64)]).await? {
                return Err(Error::TooManyEndpoints(limit));
            }
            add(admin).await
        };
        self.in_transaction(count_and_add).await
    }
}
