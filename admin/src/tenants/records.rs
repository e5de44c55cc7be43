//! A tenant exists once it has an endpoint or a message, or once the API has created it. Only the last
//! gives it a record, with a name and metadata.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::TenantId;
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::sql::literal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Error;
use crate::handle::Admin;
use crate::list::MAX_COUNTED;
use crate::page::{MAX_ROWS_READ, Page, Paging};
use crate::scope::{OneTenant, Operator, Tenant};
use crate::tally::Tally;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TenantDetails {
    pub name: String,
    pub metadata: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
pub struct TenantRecord {
    pub id: TenantId,
    /// Whether the application chose its id, as it did unless the API generated one.
    pub has_uid: bool,
    #[serde(flatten)]
    pub details: TenantDetails,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// Selects a [`TenantRecord`] for each `id` of the relation `wanted`. A tenant with no record of its own
/// dates from its first endpoint or message.
const SELECT: &str = "SELECT wanted.id, has_uid IS NOT FALSE AS has_uid, coalesce(name, wanted.id) AS name,
        coalesce(metadata, '{}') AS metadata, since AS created_at, coalesce(updated_at, since) AS updated_at
    FROM wanted LEFT JOIN @schema@.tenant t ON t.id = wanted.id, LATERAL (SELECT coalesce(t.created_at, least(
        (SELECT min(created_at) FROM @schema@.endpoint WHERE tenant_id = wanted.id),
        (SELECT min(created_at) FROM @schema@.message WHERE tenant_id = wanted.id)), now())) first (since)";

impl Admin<Operator> {
    /// A page of all tenants, by id.
    pub async fn tenants(
        &self,
        is_descending: bool,
        paging: &Paging,
    ) -> Result<Page<TenantRecord>, Error> {
        let wanted = tenant_ids(is_descending, paging.after.as_deref(), paging.limit + 1);
        let sql = format!(
            "{wanted} {SELECT} ORDER BY wanted.id {}",
            if is_descending { "DESC" } else { "" }
        );
        Ok(Page::from_one_more(self.rows(&sql, &[]).await?, paging.limit, |last: &TenantRecord| {
            last.id.to_string()
        }))
    }

    /// The same for those that have an endpoint, for those whose endpoints are not all disabled, or for both.
    pub async fn tenants_by_endpoints(
        &self,
        needs_endpoint: bool,
        needs_enabled: bool,
        is_descending: bool,
        paging: &Paging,
    ) -> Result<Page<TenantRecord>, Error> {
        let wanted = tenant_ids(is_descending, paging.after.as_deref(), MAX_ROWS_READ);
        let source = format!(
            "{wanted} SELECT found.*, id AS position, 0 AS size FROM ({SELECT}) found ORDER BY id {}",
            if is_descending { "DESC" } else { "" }
        );
        let condition = format!(
            "(SELECT coalesce(bool_or(enabled OR NOT {needs_enabled}), NOT {needs_endpoint}) FROM @schema@.endpoint WHERE tenant_id = r.id)"
        );
        Ok(self.read_page(&source, &condition, paging.limit).await?)
    }

    pub async fn count_tenants(&self) -> Result<Tally, Error> {
        let sql = format!(
            "{} SELECT count(*), count(*) = {MAX_COUNTED} AS or_more FROM wanted",
            tenant_ids(false, None, MAX_COUNTED)
        );
        Ok(self.rows(&sql, &[]).await?.pop().ok_or(DatabaseError::NoRow)?)
    }
}

/// SQL that defines the relation `wanted`. It steps through three indexes from one id to the next.
fn tenant_ids(is_descending: bool, after: Option<&str>, limit: u32) -> String {
    let (nearest, first, beyond) =
        if is_descending { ("greatest", "max", "<") } else { ("least", "min", ">") };
    let next_after = |id: Option<&str>| {
        let places = [("tenant", "id"), ("endpoint", "tenant_id"), ("message", "tenant_id")].map(
            |(table, column)| {
                let bound = id.map_or("true".into(), |id| format!("t.{column} {beyond} {id}"));
                format!("(SELECT {first}(t.{column}) FROM @schema@.{table} t WHERE {bound})")
            },
        );
        format!("{nearest}({})", places.join(", "))
    };
    format!(
        "WITH RECURSIVE walk (id) AS (SELECT {} UNION ALL SELECT {} FROM walk WHERE id IS NOT NULL),
            wanted AS (SELECT id FROM walk WHERE id IS NOT NULL LIMIT {limit})",
        next_after(after.map(literal).as_deref()),
        next_after(Some("walk.id"))
    )
}

impl<S: OneTenant> Admin<S> {
    pub fn id(&self) -> &TenantId {
        self.scope.id()
    }

    pub async fn is_known(&self) -> Result<bool, Error> {
        Ok(!self.query("SELECT WHERE @schema@.tenant_exists($1)", &[self.id()]).await?.is_empty())
    }

    /// Keeps other transactions from creating, changing or erasing this tenant, or from adding an endpoint to it
    /// through this crate. Returns whether it exists.
    pub async fn lock_tenant(&self) -> Result<bool, Error> {
        self.query("SELECT @schema@.lock_tenant($1)", &[self.id()]).await?;
        self.is_known().await
    }

    pub async fn record(&self) -> Result<TenantRecord, Error> {
        let found = self
            .rows(&format!("WITH wanted (id) AS (SELECT $1 COLLATE \"C\") {SELECT}"), &[self.id()])
            .await?
            .pop();
        Ok(found.ok_or(graphpg_events_pg::DatabaseError::NoRow)?)
    }
}

impl Admin<Tenant> {
    /// Creates or replaces its record. `has_uid` counts only for a new one.
    pub async fn store_record(
        &self,
        details: &TenantDetails,
        has_uid: bool,
    ) -> Result<TenantRecord, Error> {
        let created_at = self.record().await?.created_at;
        let sql = "INSERT INTO @schema@.tenant (id, has_uid, name, metadata, created_at)
            SELECT $1, $2, $3, $4, $5 WHERE @schema@.check_text('tenant_id', $1, 512)
            ON CONFLICT (id) DO UPDATE SET name = $3, metadata = $4, updated_at = excluded.updated_at";
        self.change(
            sql,
            &[self.id(), &has_uid, &details.name, &json!(details.metadata), &created_at],
        )
        .await?;
        self.record().await
    }
}
