//! These calls manage a tenant's endpoints. Each calls a function of the schema, which checks that the
//! endpoint is the tenant's.

use std::time::Duration;

use graphpg_events_client::{Endpoint, EndpointPatch, NewEndpoint};
use graphpg_events_outbox::EndpointId;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::OneTenant;

impl<S: OneTenant> Admin<S> {
    /// Adds an endpoint, and returns it with its secret.
    pub async fn create_endpoint(&self, new: &NewEndpoint) -> Result<Endpoint, Error> {
        let tenant = self.id().as_str();
        let create = async |admin: &Self| {
            admin
                .call(async |outbox, client| outbox.create_endpoint(client, tenant, new).await)
                .await
        };
        self.within_endpoint_limit(create).await
    }

    /// Changes what the patch names, and leaves the rest.
    pub async fn update_endpoint(
        &self,
        id: &EndpointId,
        patch: &EndpointPatch,
    ) -> Result<(), Error> {
        let tenant = self.id().as_str();
        self.call(async |outbox, client| {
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
        let tenant = self.id().as_str();
        self.call(async |outbox, client| {
            outbox.rotate_endpoint_secret(client, tenant, id.as_str(), grace, secret).await
        })
        .await
    }

    /// Deletes an endpoint. What waits for it is never sent.
    pub async fn delete_endpoint(&self, id: &EndpointId) -> Result<(), Error> {
        let tenant = self.id().as_str();
        if !self
            .call(async |outbox, client| outbox.delete_endpoint(client, tenant, id.as_str()).await)
            .await?
        {
            return Err(self.not_own(id));
        }
        Ok(())
    }

    pub(super) fn not_own(&self, id: &EndpointId) -> Error {
        Error::NotTenantsEndpoint { tenant: self.id().clone(), id: id.clone() }
    }
}
