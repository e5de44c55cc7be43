//! Tenants' endpoints, without their secrets.

use chrono::{DateTime, Utc};
use graphpg_events_pg::{Database, DatabaseError};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EndpointSummary {
    pub id: String,
    pub tenant_id: String,
    /// With any password hidden.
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

#[derive(Default)]
pub(crate) struct EndpointSearch<'a> {
    pub tenant: Option<&'a str>,
    pub id: Option<&'a str>,
    /// Only those that are disabled, paused or failing.
    pub troubled: bool,
    pub limit: Option<i64>,
}

impl EndpointSummary {
    pub(crate) fn state(&self) -> String {
        match (&self.disabled_reason, self.paused, self.failing_since) {
            (Some(reason), ..) => format!("disabled: {reason}"),
            (_, true, _) => "paused".into(),
            (_, _, Some(since)) => format!("failing since {}", crate::output::time(since)),
            _ => "enabled".into(),
        }
    }
}

pub(crate) async fn endpoints(
    database: &Database,
    search: EndpointSearch<'_>,
) -> Result<Vec<EndpointSummary>, DatabaseError> {
    let EndpointSearch { tenant, id, troubled, limit } = search;
    super::rows(database, include_str!("sql/endpoints.sql"), &[&tenant, &id, &troubled, &limit])
        .await
}
