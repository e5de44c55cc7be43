//! These are the actions that are always taken for one tenant: sending a message, and managing
//! endpoints. Each calls a function of the schema, which checks that the endpoint is the tenant's.

use std::time::Duration;

use chrono::{DateTime, Utc};
use graphpg_events_client::{Endpoint, EndpointPatch, NewEndpoint, Outbox, Sent};
use graphpg_events_outbox::EndpointId;
use serde_json::value::RawValue;
use tokio_postgres::Client;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Tenant;

impl Admin<Tenant> {
    /// Stores a message, and queues it for the endpoints that want its type.
    pub async fn send(
        &self,
        event_type: &str,
        payload: &RawValue,
        idempotency_key: Option<&str>,
    ) -> Result<Sent, Error> {
        self.call(async |outbox, client, tenant| {
            outbox.send(client, tenant, event_type, payload, idempotency_key).await
        })
        .await
    }

    /// Adds an endpoint, and returns it with its secret.
    pub async fn create_endpoint(&self, new: &NewEndpoint) -> Result<Endpoint, Error> {
        self.call(async |outbox, client, tenant| outbox.create_endpoint(client, tenant, new).await)
            .await
    }

    /// Changes what the patch names, and leaves the rest.
    pub async fn update_endpoint(
        &self,
        id: &EndpointId,
        patch: &EndpointPatch,
    ) -> Result<(), Error> {
        self.call(async |outbox, client, tenant| {
            outbox.update_endpoint(client, tenant, id.as_str(), patch).await
        })
        .await?;
        Ok(())
    }

    pub async fn enable_endpoint(&self, id: &EndpointId) -> Result<(), Error> {
        self.update_endpoint(id, &EndpointPatch::default().enabled(true)).await
    }

    /// Gives an endpoint a new secret, and returns it with that. The old secret signs too until
    /// `grace` ends.
    pub async fn rotate_endpoint_secret(
        &self,
        id: &EndpointId,
        grace: Duration,
        secret: Option<&str>,
    ) -> Result<Endpoint, Error> {
        self.call(async |outbox, client, tenant| {
            outbox.rotate_endpoint_secret(client, tenant, id.as_str(), grace, secret).await
        })
        .await
    }

    /// Queues an endpoint's dead events and the messages that it missed while it was disabled, and
    /// returns how many. Without `since`, it queues all that are kept.
    pub async fn recover_endpoint(
        &self,
        id: &EndpointId,
        since: Option<DateTime<Utc>>,
    ) -> Result<u64, Error> {
        let since = since.unwrap_or(DateTime::UNIX_EPOCH);
        let queued = self.call(async |outbox, client, tenant| {
            outbox.recover_endpoint(client, tenant, id.as_str(), since).await
        });
        Ok(queued.await?.into())
    }

    /// Deletes an endpoint. What waits for it is never sent.
    pub async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), Error> {
        let existed = self.call(async |outbox, client, tenant| {
            outbox.delete_endpoint(client, tenant, id.as_str()).await
        });
        if !existed.await? {
            return Err(Error::NotTenantsEndpoint { tenant: self.scope.0.clone(), id: id.clone() });
        }
        Ok(())
    }

    /// Runs a call of the client crate on a pooled connection, and hands it the scope's tenant.
    async fn call<T>(
        &self,
        call: impl AsyncFnOnce(&Outbox, &Client, &str) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Error> {
        let outbox = Outbox::in_schema(&self.config.schema);
        let tenant = self.scope.0.as_str();
        let mut session = self.database.session().await?;
        Ok(session.call(async |client| call(&outbox, client, tenant).await).await?)
    }
}
