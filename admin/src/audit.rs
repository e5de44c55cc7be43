//! This reads the audit trail, and adds what the database cannot see by itself.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EventId, TenantId};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::error::Error;
use crate::handle::Admin;
use crate::input::BadInput;
use crate::page::{Page, Paging};
use crate::scope::{Operator, Scope, SelfService};
use crate::tenants::split_position;

/// The keys of `detail` that tell a tenant nothing of the operator's side.
const FOR_TENANTS: [&str; 7] =
    ["changed", "enabled", "endpoint", "events", "host", "count", "grace_seconds"];

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    #[serde(skip_serializing)]
    id: EventId,
    pub at: DateTime<Utc>,
    pub actor: String,
    pub via: String,
    pub action: String,
    pub target: Option<String>,
    pub tenant_id: Option<TenantId>,
    pub detail: Map<String, Value>,
    /// The role that had logged in to the database.
    pub login: String,
    #[serde(skip_serializing)]
    pub is_by_tenant: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
}

impl AuditEntry {
    /// Such as `changed: url, headers; host: example.com`.
    pub fn detail_in_words(&self) -> String {
        let plain = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
        let mut fields = Vec::from_iter(&self.detail);
        // These are long, and would push the rest out of sight.
        fields.sort_by_key(|(key, _)| *key == "ids");
        let parts = fields.into_iter().map(|(key, value)| match value.as_array() {
            Some(items) => format!("{key}: {}", Vec::from_iter(items.iter().map(plain)).join(", ")),
            None => format!("{key}: {}", plain(value)),
        });
        Vec::from_iter(parts).join("; ")
    }

    fn position(&self) -> String {
        format!("{}.{}", self.id, self.at.timestamp_micros())
    }
}

/// Which rows to list. The default is all.
#[derive(Debug, Default)]
pub struct AuditSearch {
    pub actor: Option<String>,
    pub via: Option<String>,
    /// A whole action, or what it has before its dot.
    pub action: Option<String>,
    pub target: Option<String>,
    pub tenant: Option<TenantId>,
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
}

impl<S: Scope> Admin<S> {
    /// Adds a row about the scope's tenant, in the transaction that this is called in.
    pub async fn note(
        &self,
        action: &str,
        target: Option<&str>,
        detail: Value,
    ) -> Result<(), Error> {
        let sql = "SELECT @schema@.note_action($1, $2, $3, $4)";
        self.change(sql, &[&action, &target, &self.scope.tenant(), &detail]).await.map(drop)
    }

    /// Reads one more row than a page has, with the newest first. `condition` is further SQL.
    async fn audit_rows(
        &self,
        search: &AuditSearch,
        condition: &str,
        paging: &Paging,
    ) -> Result<Vec<AuditEntry>, Error> {
        let mut is_after = "true".to_owned();
        if let Some(position) = &paging.after {
            let (id, time) = split_position(position)?;
            let id: EventId = EventId(id.parse().map_err(|_| BadInput::Position)?);
            is_after = format!("(at, id) < ({time}, '{id}')");
        }
        let sql = format!(
            "SELECT * FROM @schema@.audit
            WHERE ($1 IS NULL OR actor = $1) AND ($2 IS NULL OR via = $2) AND ($3 IS NULL OR $3 IN (action, split_part(action, '.', 1)))
                AND ($4 IS NULL OR target = $4) AND ($5 IS NULL OR tenant_id = $5)
                AND at >= coalesce($6, '-infinity') AND at < coalesce($7, 'infinity') AND {is_after} AND {condition}
            ORDER BY at DESC, id DESC LIMIT {} + 1",
            paging.limit
        );
        let AuditSearch { actor, via, action, target, tenant, since, until } = search;
        let mut found: Vec<AuditEntry> =
            self.rows(&sql, &[actor, via, action, target, tenant, since, until]).await?;
        for entry in &mut found {
            entry.shard = self.shard.as_ref().map(|shard| shard.name.clone());
        }
        Ok(found)
    }
}

impl Admin<Operator> {
    /// A page of the trails of the home and the shards, with the newest first.
    pub async fn audit(
        &self,
        search: &AuditSearch,
        paging: &Paging,
    ) -> Result<Page<AuditEntry>, Error> {
        let parts =
            self.on_each(async |outbox| outbox.audit_rows(search, "true", paging).await).await?;
        let mut found = Vec::from_iter(parts.into_iter().flatten());
        found.sort_by_key(|entry| std::cmp::Reverse((entry.at, entry.id)));
        Ok(Page::from_one_more(found, paging.limit, AuditEntry::position))
    }

    /// Some rows of this one database that no instance has logged. Nobody else is given them.
    pub async fn take_unlogged_audit(&self, limit: i32) -> Result<Vec<AuditEntry>, Error> {
        Ok(self.rows("SELECT * FROM @schema@.take_unlogged_audit($1)", &[&limit]).await?)
    }
}

impl Admin<SelfService> {
    /// What was done with the tenant's tokens, and what others have done to its endpoints, without their names. An
    /// id can be used again, so nothing from before an erasure is among it. A refusal is written up to a minute late.
    pub async fn own_activity(&self, paging: &Paging) -> Result<Page<AuditEntry>, Error> {
        let search = AuditSearch { tenant: Some(self.id().clone()), ..AuditSearch::default() };
        let condition = "(is_by_tenant OR split_part(action, '.', 1) IN ('endpoint', 'secret'))
            AND at > (SELECT coalesce(max(at), '-infinity') FROM @schema@.audit WHERE tenant_id = $5 AND action = 'tenant.erase')
                + CASE action WHEN 'refusal' THEN interval '2 minutes' ELSE '0' END";
        let mut found = self.audit_rows(&search, condition, paging).await?;
        for entry in &mut found {
            entry.detail.retain(|key, _| FOR_TENANTS.contains(&key.as_str()));
            entry.login.clear();
            if !entry.is_by_tenant {
                entry.actor.clear();
                entry.via.clear();
            }
        }
        Ok(Page::from_one_more(found, paging.limit, AuditEntry::position))
    }
}
