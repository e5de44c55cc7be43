//! This lists tenants' endpoints, without their secrets.

use std::collections::BTreeMap;
use std::fmt;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EVERYTHING, EndpointId, POLL, TenantId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::error::Error;
use crate::handle::Admin;
use crate::page::{Page, Paging};
use crate::redaction;
use crate::scope::Scope;
use crate::text::time;

#[derive(Debug, Serialize, Deserialize)]
pub struct EndpointSummary {
    pub id: EndpointId,
    pub tenant_id: TenantId,
    /// Any password in it is hidden.
    pub url: String,
    pub event_types: Option<Vec<String>>,
    pub event_patterns: Option<Vec<String>>,
    pub channels: Option<Vec<String>>,
    /// JSON, whose numbers are exact.
    pub filter: Option<Box<RawValue>>,
    /// The version of the bodies that it is pinned to.
    pub version: Option<String>,
    /// The scheme that signs its requests beside Standard Webhooks.
    pub signature: Option<String>,
    pub uid: Option<String>,
    pub description: Option<String>,
    pub enabled: bool,
    /// In the scope `SelfService`, it goes on from "This endpoint".
    pub disabled_reason: Option<String>,
    pub failing_since: Option<DateTime<Utc>>,
    pub rate_limit: Option<f64>,
    /// When it last fetched, to the minute.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fetched_at: Option<DateTime<Utc>>,
    /// Whether it is deleted once nobody fetches from it.
    #[serde(skip_serializing)]
    pub is_temporary: bool,
    pub paused: bool,
    /// The wider pause that holds it, which is `_all` or `_webhooks`.
    pub paused_with: Option<String>,
    pub created_at: DateTime<Utc>,
    #[serde(skip_serializing)]
    pub updated_at: DateTime<Utc>,
    /// SQL takes any JSON as metadata. Here each value is text, and what is no object is under `value`.
    #[serde(skip_serializing)]
    pub metadata: BTreeMap<String, String>,
}

/// The first of these that is true of an endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndpointState<'a> {
    Disabled { reason: &'a str },
    Paused { with: Option<&'a str> },
    Failing { since: DateTime<Utc> },
    Enabled,
}

impl EndpointSummary {
    /// Its event types and then its patterns. With none, it gets every type.
    pub fn subscriptions(&self) -> Vec<&str> {
        self.event_types.iter().chain(&self.event_patterns).flatten().map(String::as_str).collect()
    }

    pub fn fetches(&self) -> bool {
        self.url == POLL
    }

    pub fn state(&self) -> EndpointState<'_> {
        if let Some(reason) = &self.disabled_reason {
            EndpointState::Disabled { reason }
        } else if self.paused || self.paused_with.is_some() {
            EndpointState::Paused { with: self.paused_with.as_deref() }
        } else if let Some(since) = self.failing_since {
            EndpointState::Failing { since }
        } else {
            EndpointState::Enabled
        }
    }
}

impl fmt::Display for EndpointState<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Disabled { reason } => write!(f, "disabled: {reason}"),
            Self::Paused { with: None } => f.write_str("paused"),
            Self::Paused { with: Some(EVERYTHING) } => f.write_str("paused, as everything is"),
            Self::Paused { with: Some(name) } => write!(f, "paused, as all of {name} is"),
            Self::Failing { since } => write!(f, "failing since {}", time(since)),
            Self::Enabled => f.write_str("enabled"),
        }
    }
}

/// Which endpoints to list. The default is all that are in the scope.
#[derive(Debug, Default)]
pub struct EndpointSearch {
    pub id: Option<EndpointId>,
    /// Lists only those that are disabled, paused or failing.
    pub only_troubled: bool,
    pub limit: Option<u32>,
    /// Lists only those that follow this one.
    pub after: Option<EndpointId>,
    pub is_descending: bool,
}

impl<S: Scope> Admin<S> {
    /// The endpoints that match, by id, and first by tenant if there is no limit.
    pub async fn endpoints(&self, search: &EndpointSearch) -> Result<Vec<EndpointSummary>, Error> {
        let sql = include_str!("sql/endpoints.sql");
        let (tenant, limit) = (self.scope.tenant(), search.limit.map(i64::from));
        let EndpointSearch { id, only_troubled, after, is_descending, .. } = search;
        let mut found: Vec<EndpointSummary> =
            self.rows(sql, &[&tenant, id, only_troubled, &limit, after, is_descending]).await?;
        if S::IS_REDACTED {
            for reason in found.iter_mut().flat_map(|endpoint| &mut endpoint.disabled_reason) {
                *reason = redaction::disabled_reason(reason).into();
            }
        }
        Ok(found)
    }

    pub async fn count_endpoints(&self, only_troubled: bool) -> Result<u64, Error> {
        let sql = format!(
            "SELECT count(*) AS endpoints FROM @schema@.endpoint LEFT JOIN @schema@.paused p ON p.name = id
            WHERE {} AND (NOT $1 OR NOT enabled OR failing_since IS NOT NULL OR p.name IS NOT NULL)",
            self.row_in_scope()
        );
        let row = self.link().await?.query_one(&sql, &[&only_troubled]).await?;
        Ok(row.try_get::<_, i64>("endpoints")?.unsigned_abs())
    }

    pub async fn endpoint_page(
        &self,
        only_troubled: bool,
        is_descending: bool,
        paging: &Paging,
    ) -> Result<Page<EndpointSummary>, Error> {
        let after = paging.after.as_deref().map(Into::into);
        let search = EndpointSearch {
            limit: Some(paging.limit + 1),
            after,
            is_descending,
            only_troubled,
            ..EndpointSearch::default()
        };
        Ok(Page::from_one_more(self.endpoints(&search).await?, paging.limit, |last| {
            last.id.to_string()
        }))
    }
}
