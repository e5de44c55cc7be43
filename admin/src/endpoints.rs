//! This lists tenants' endpoints, without their secrets.

use std::fmt;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, TenantId};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Scope;
use crate::text::time;

#[derive(Debug, Serialize, Deserialize)]
pub struct EndpointSummary {
    pub id: EndpointId,
    pub tenant_id: TenantId,
    /// Any password in it is hidden.
    pub url: String,
    pub event_types: Option<Vec<String>>,
    pub description: Option<String>,
    pub enabled: bool,
    pub disabled_reason: Option<String>,
    pub failing_since: Option<DateTime<Utc>>,
    pub rate_limit: Option<f64>,
    pub paused: bool,
    pub created_at: DateTime<Utc>,
}

/// The first of these that is true of an endpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EndpointState<'a> {
    Disabled { reason: &'a str },
    Paused,
    Failing { since: DateTime<Utc> },
    Enabled,
}

impl EndpointSummary {
    pub fn state(&self) -> EndpointState<'_> {
        if let Some(reason) = &self.disabled_reason {
            EndpointState::Disabled { reason }
        } else if self.paused {
            EndpointState::Paused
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
            Self::Paused => f.write_str("paused"),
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
}

impl<S: Scope> Admin<S> {
    /// The endpoints that match, by tenant and then by id.
    pub async fn endpoints(&self, search: &EndpointSearch) -> Result<Vec<EndpointSummary>, Error> {
        let sql = include_str!("sql/endpoints.sql");
        let (tenant, limit) = (self.scope.tenant(), search.limit.map(i64::from));
        Ok(self.rows(sql, &[&tenant, &search.id, &search.only_troubled, &limit]).await?)
    }
}
