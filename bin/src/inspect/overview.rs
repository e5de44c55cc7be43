//! The state of every destination.

use std::fmt;

use graphpg_events_capture::INSTANCE_TIMEOUT;
use graphpg_events_pg::{Database, DatabaseError};
use serde::{Deserialize, Serialize};

use super::filter::known_names;
use super::{EndpointSearch, EndpointSummary, endpoints, rows};
use crate::error::Error;
use graphpg_events_config::Config;

/// Counting stops about here, so that an overview stays quick.
const MOST_COUNTED: i64 = 100_000;
const MOST_ENDPOINTS: i64 = 50;

#[derive(Serialize)]
pub(crate) struct Overview {
    /// Running instances.
    pub instances: i64,
    pub destinations: Vec<DestinationStatus>,
    /// Some of those that are disabled, paused or failing.
    pub troubled_endpoints: Vec<EndpointSummary>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct DestinationStatus {
    pub name: String,
    pub pending: Tally,
    pub retrying: Tally,
    pub dead: Tally,
    pub oldest_due_seconds: Option<f64>,
    pub delivered_last_hour: u64,
    pub failed_last_hour: u64,
    pub last_error: Option<String>,
    pub paused: bool,
    /// `dropped`, `disabled` or `not installed`.
    pub trigger_problem: Option<String>,
    #[serde(skip_serializing)]
    is_installed: bool,
    pub known_to_an_instance: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub count: u64,
    pub or_more: bool,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", indicatif::HumanCount(self.count), if self.or_more { "+" } else { "" })
    }
}

impl DestinationStatus {
    /// What an operator should know beyond the figures.
    pub(crate) fn notes(&self) -> Vec<String> {
        let is_orphaned = !self.known_to_an_instance && self.pending.count > 0;
        let notes = [
            self.trigger_problem.as_ref().map(|problem| format!("trigger {problem}")),
            self.paused.then(|| "paused".into()),
            is_orphaned.then(|| "unknown to every running instance".into()),
        ];
        notes.into_iter().flatten().collect()
    }
}

pub(crate) async fn overview(database: &Database, config: &Config) -> Result<Overview, Error> {
    let (names, timeout) = (known_names(database, config).await?, INSTANCE_TIMEOUT.as_secs_f64());
    let most = (MOST_COUNTED * 2 / names.len().max(1) as i64).clamp(1000, MOST_COUNTED);
    let mut destinations: Vec<DestinationStatus> =
        rows(database, include_str!("sql/destinations.sql"), &[&names, &most, &timeout]).await?;
    for status in destinations
        .iter_mut()
        .filter(|status| !status.is_installed && config.trigger(&status.name).is_some())
    {
        status.trigger_problem = Some("not installed".into());
    }
    let sql =
        "SELECT count(*) FROM @schema@.instance WHERE seen_at > now() - make_interval(secs => $1)";
    Ok(Overview {
        instances: database.query_one(sql, &[&timeout]).await?.get(0),
        destinations,
        troubled_endpoints: endpoints(
            database,
            EndpointSearch { troubled: true, limit: Some(MOST_ENDPOINTS), ..Default::default() },
        )
        .await?,
    })
}

#[derive(Deserialize)]
pub(crate) struct Minute {
    pub minute: chrono::DateTime<chrono::Utc>,
    pub delivered: u64,
    pub failed: u64,
}

/// Each of the last sixty minutes, oldest first.
pub(crate) async fn activity(database: &Database) -> Result<Vec<Minute>, DatabaseError> {
    let sql = "SELECT minute, coalesce(sum(delivered), 0) AS delivered, coalesce(sum(failed), 0) AS failed
               FROM generate_series(date_trunc('minute', now()) - interval '59 minutes', now(), '1 minute') minute
               LEFT JOIN @schema@.activity USING (minute) GROUP BY minute ORDER BY minute";
    rows(database, sql, &[]).await
}
