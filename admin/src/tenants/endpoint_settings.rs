//! These calls read one of a tenant's endpoints, and reach the settings that lists leave out.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use graphpg_events_client::{EndpointPatch, SEALED};
use graphpg_events_outbox::EndpointId;
use tokio_postgres::Row;

use crate::endpoints::{EndpointSearch, EndpointSummary};
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::OneTenant;

const HEADER_NAMES: &str = "ARRAY(SELECT jsonb_object_keys(headers) ORDER BY 1) AS names";

impl<S: OneTenant> Admin<S> {
    /// Finds an endpoint by its id, or else by its uid.
    pub async fn endpoint(&self, id_or_uid: &str) -> Result<EndpointSummary, Error> {
        let sql = "SELECT id FROM @schema@.endpoint WHERE tenant_id = $1 AND id = $2
            UNION ALL SELECT endpoint_id FROM @schema@.endpoint_options WHERE tenant_id = $1 AND uid = $2 LIMIT 1";
        let unknown = || self.not_own(&id_or_uid.into());
        let id = self
            .query(sql, &[self.id(), &id_or_uid])
            .await?
            .pop()
            .ok_or_else(unknown)?
            .try_get("id")?;
        self.endpoints(&EndpointSearch { id: Some(id), ..EndpointSearch::default() })
            .await?
            .pop()
            .ok_or_else(unknown)
    }

    pub async fn set_endpoint_uid(&self, id: &EndpointId, uid: Option<&str>) -> Result<(), Error> {
        let sql = "INSERT INTO @schema@.endpoint_options (endpoint_id, tenant_id, uid)
            SELECT id, tenant_id, $3 FROM @schema@.endpoint WHERE tenant_id = $1 AND id = $2 AND @schema@.check_text('uid', coalesce($3, 'none'), 512)
            FOR UPDATE ON CONFLICT (endpoint_id) DO UPDATE SET uid = $3";
        self.change(sql, &[self.id(), id, &uid]).await?;
        Ok(())
    }

    /// Has the secret that this transaction has just set shown without its `whsec_`.
    pub async fn hide_secret_prefix(&self, id: &EndpointId) -> Result<(), Error> {
        let sql =
            "UPDATE @schema@.endpoint SET is_unprefixed = true WHERE tenant_id = $1 AND id = $2";
        self.query(sql, &[self.id(), id]).await?;
        Ok(())
    }

    /// Until when an old secret still signs, if one does.
    pub async fn grace_ends(&self, id: &EndpointId) -> Result<Option<DateTime<Utc>>, Error> {
        let column = "(SELECT max((old ->> 'until')::timestamptz) FROM jsonb_array_elements(@schema@.retired_in_grace(retired_secrets)) old) AS ends";
        Ok(self.endpoint_row(id, column, "").await?.try_get("ends")?)
    }

    /// The values are never shown, because they are mostly credentials.
    pub async fn header_names(&self, id: &EndpointId) -> Result<Vec<String>, Error> {
        Ok(self.endpoint_row(id, HEADER_NAMES, "").await?.try_get("names")?)
    }

    /// Sets the headers that have a value here, and removes those that have none. This must be in a transaction.
    pub async fn change_headers(
        &self,
        id: &EndpointId,
        changes: BTreeMap<String, Option<String>>,
    ) -> Result<(), Error> {
        let mut headers = self.unchanged_headers(id).await?;
        headers.retain(|name, _| !changes.keys().any(|changed| changed.eq_ignore_ascii_case(name)));
        headers.extend(changes.into_iter().filter_map(|(name, value)| Some((name, value?))));
        self.update_endpoint(id, &EndpointPatch::default().headers(headers)).await
    }

    /// Sets these headers, and removes all others but the `kept` ones. This must be in a transaction.
    pub async fn replace_headers(
        &self,
        id: &EndpointId,
        new: BTreeMap<String, String>,
        kept: &[String],
    ) -> Result<(), Error> {
        let mut headers = self.unchanged_headers(id).await?;
        headers.retain(|name, _| {
            let is_same = |other: &String| other.eq_ignore_ascii_case(name);
            kept.iter().any(is_same) && !new.keys().any(is_same)
        });
        headers.extend(new);
        self.update_endpoint(id, &EndpointPatch::default().headers(headers)).await
    }

    /// Locks the endpoint, and returns its headers as a patch keeps them.
    async fn unchanged_headers(&self, id: &EndpointId) -> Result<BTreeMap<String, String>, Error> {
        let names: Vec<String> =
            self.endpoint_row(id, HEADER_NAMES, "FOR UPDATE").await?.try_get("names")?;
        Ok(names.into_iter().map(|name| (name, SEALED.into())).collect())
    }

    pub(super) async fn endpoint_row(
        &self,
        id: &EndpointId,
        columns: &str,
        lock: &str,
    ) -> Result<Row, Error> {
        let sql = format!(
            "SELECT {columns} FROM @schema@.endpoint WHERE tenant_id = $1 AND id = $2 {lock}"
        );
        self.query(&sql, &[self.id(), id]).await?.pop().ok_or_else(|| self.not_own(id))
    }
}
