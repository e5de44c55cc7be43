//! These calls manage a tenant's endpoints. Each calls a function of the schema, which checks that the
//! endpoint is the tenant's.

use std::time::Duration;

use graphpg_events_client::{Endpoint, EndpointPatch, NewEndpoint};
use graphpg_events_outbox::EndpointId;
use graphpg_events_sealing::Key;

use super::credentials::Withheld;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::OneTenant;

impl<S: OneTenant> Admin<S> {
    /// Adds an endpoint, and returns it with its secret.
    pub async fn create_endpoint(&self, new: &NewEndpoint) -> Result<Endpoint, Error> {
        let tenant = self.id().as_str();
        let create = async |admin: &Self| {
            let mut new = new.clone();
            let sealing = admin.sealing_key().await?.map(|key| (key, Withheld::from_new(&mut new)));
            let created = admin
                .call(async |outbox, client| outbox.create_endpoint(client, tenant, &new).await)
                .await?;
            admin.with_real_secret(created, sealing).await
        };
        self.in_transaction(async |admin| admin.within_endpoint_limit(create).await).await
    }

    /// Adds an endpoint that fetches, and that is deleted once nobody fetches from it.
    pub async fn create_temporary_endpoint(&self, new: &NewEndpoint) -> Result<Endpoint, Error> {
        let create = async |admin: &Self| {
            let created = admin.create_endpoint(new).await?;
            let sql =
                "UPDATE @schema@.endpoint_options SET is_temporary = true WHERE endpoint_id = $1";
            admin.query(sql, &[&created.id]).await?;
            Ok(created)
        };
        self.in_transaction(create).await
    }

    /// Changes what the patch names, and leaves the rest.
    pub async fn update_endpoint(
        &self,
        id: &EndpointId,
        patch: &EndpointPatch,
    ) -> Result<(), Error> {
        let tenant = self.id().as_str();
        let mut with_stand_ins = patch.clone();
        let withheld = Withheld::from_patch(&mut with_stand_ins);
        let update = async |admin: &Self| {
            let key = if withheld.is_empty() { None } else { admin.sealing_key().await? };
            let patch = if key.is_some() { &with_stand_ins } else { patch };
            admin
                .call(async |outbox, client| {
                    outbox.update_endpoint(client, tenant, id.as_str(), patch).await
                })
                .await?;
            match key {
                Some(key) => admin.seal(id, withheld, key).await,
                None => Ok(()),
            }
        };
        self.in_transaction(update).await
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
        let rotate = async |admin: &Self| {
            let (mut secret, mut sealing) = (secret.map(String::from), None);
            if let Some(key) = admin.sealing_key().await? {
                let row = admin
                    .endpoint_row(id, "signature IS NOT NULL AS has_signature", "FOR UPDATE")
                    .await?;
                sealing =
                    Some((key, Withheld::from_secret(&mut secret, row.try_get("has_signature")?)));
            }
            let rotated = admin.call(async |outbox, client| {
                outbox
                    .rotate_endpoint_secret(client, tenant, id.as_str(), grace, secret.as_deref())
                    .await
            });
            admin.with_real_secret(rotated.await?, sealing).await
        };
        self.in_transaction(rotate).await
    }

    /// Has the old secrets stop signing now, and returns whether any still did.
    pub async fn end_grace(&self, id: &EndpointId) -> Result<bool, Error> {
        let sql = "SELECT WHERE @schema@.end_grace($1, $2)";
        self.in_transaction(async |admin| Ok(admin.exists(sql, &[admin.id(), id]).await?)).await
    }

    async fn with_real_secret(
        &self,
        mut endpoint: Endpoint,
        sealing: Option<(&Key, Withheld)>,
    ) -> Result<Endpoint, Error> {
        if let Some((key, withheld)) = sealing {
            endpoint.secret = withheld.secret.clone().unwrap_or_default();
            self.seal(&endpoint.id.as_str().into(), withheld, key).await?;
        }
        Ok(endpoint)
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
