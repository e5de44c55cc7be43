//! This reads the state of every destination and the last hour's activity, for the operator.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use graphpg_events_capture::INSTANCE_TIMEOUT;
use graphpg_events_outbox::{EVERYTHING, WEBHOOKS};
use serde::{Deserialize, Serialize};

use crate::endpoints::{EndpointSearch, EndpointSummary};
use crate::error::Error;
use crate::handle::Admin;
use crate::keys::Sealing;
use crate::missing_settings::{HeldEndpoints, MissingSetting};
use crate::scope::Operator;
use crate::shards::ShardStatus;
use crate::tally::Tally;

/// Counting stops about here, so that an overview stays quick.
const MAX_COUNTED: i64 = 100_000;
/// The same for the retries and future events of all destinations together.
const MAX_WAITING: i64 = 250_000;
const MAX_ENDPOINTS: u32 = 50;

#[derive(Serialize)]
pub struct Overview {
    /// How many instances are running.
    pub instances: u64,
    /// Whether everything is paused at once.
    pub all_paused: bool,
    /// Those that are failing come first.
    pub destinations: Vec<DestinationStatus>,
    /// Some of the endpoints that are disabled, paused or failing.
    pub troubled_endpoints: Vec<EndpointSummary>,
    /// How many of those there are in all.
    pub troubled_endpoint_count: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<ShardStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealing: Option<Sealing>,
}

/// The figures of one trigger or schedule, or of all endpoints together.
#[derive(Serialize, Deserialize)]
pub struct DestinationStatus {
    pub name: String,
    pub pending: Tally,
    pub retrying: Tally,
    pub dead: Tally,
    pub oldest_due_seconds: Option<f64>,
    pub delivered_last_hour: u64,
    pub failed_last_hour: u64,
    /// The attempts at the messages of a trigger with `send` are counted only under `_webhooks`.
    #[serde(skip)]
    pub has_own_attempts: bool,
    pub last_error: Option<String>,
    pub paused: bool,
    /// How many of its endpoints came with a restored dump, and wait to be adopted.
    pub copied_endpoints: u64,
    /// Those of its endpoints whose version, signature scheme or key the file lacks.
    #[serde(default)]
    pub held_endpoints: Vec<HeldEndpoints>,
    pub trigger_problem: Option<TriggerProblem>,
    /// How a trigger's settings no longer fit its table.
    pub broken: Option<String>,
    #[serde(skip_serializing)]
    is_installed: bool,
    pub known_to_an_instance: bool,
}

/// Why a trigger captures nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TriggerProblem {
    Dropped,
    Disabled,
    #[serde(rename = "not installed")]
    NotInstalled,
}

/// The outcomes of the attempts in one minute or hour.
#[derive(Deserialize)]
pub struct Period {
    pub start: DateTime<Utc>,
    pub delivered: u64,
    pub failed: u64,
}

impl DestinationStatus {
    /// Takes in the same destination's figures from another database.
    fn add(&mut self, other: Self) {
        self.pending = self.pending + other.pending;
        self.retrying = self.retrying + other.retrying;
        self.dead = self.dead + other.dead;
        self.oldest_due_seconds =
            self.oldest_due_seconds.into_iter().chain(other.oldest_due_seconds).reduce(f64::max);
        self.delivered_last_hour += other.delivered_last_hour;
        self.failed_last_hour += other.failed_last_hour;
        self.last_error = self.last_error.take().or(other.last_error);
        self.trigger_problem = self.trigger_problem.or(other.trigger_problem);
        self.broken = self.broken.take().or(other.broken);
        self.known_to_an_instance |= other.known_to_an_instance;
    }

    fn is_failing(&self) -> bool {
        self.retrying.count + self.dead.count > 0
            || self.trigger_problem.is_some()
            || self.broken.is_some()
            || self.copied_endpoints > 0
            || !self.held_endpoints.is_empty()
    }

    /// What an operator should know beyond the figures.
    pub fn notes(&self) -> Vec<&'static str> {
        let mut notes = Vec::new();
        if let Some(problem) = self.trigger_problem {
            notes.push(match problem {
                TriggerProblem::Dropped => "trigger dropped",
                TriggerProblem::Disabled => "trigger disabled",
                TriggerProblem::NotInstalled => "trigger not installed",
            });
        }
        if self.broken.is_some() {
            notes.push("trigger broken");
        }
        if self.copied_endpoints > 0 {
            notes.push("copied endpoints wait for `adopt`");
        }
        let lacks_key = |held: &HeldEndpoints| matches!(held.missing, MissingSetting::Key(_));
        if !self.held_endpoints.iter().all(lacks_key) {
            notes.push("endpoints wait for a version or signature that the file lacks");
        }
        if self.held_endpoints.iter().any(lacks_key) {
            notes.push("endpoints wait for an encryption key");
        }
        if self.paused {
            notes.push("paused");
        }
        if !self.known_to_an_instance && self.pending.count > 0 {
            notes.push("unknown to every running instance");
        }
        notes
    }
}

impl Admin<Operator> {
    pub async fn overview(&self) -> Result<Overview, Error> {
        let destinations = self.destinations().await?;
        let instances = self.running_instances().await?;
        let troubled = EndpointSearch {
            only_troubled: true,
            limit: Some(MAX_ENDPOINTS),
            ..EndpointSearch::default()
        };
        let troubled_endpoints = self.endpoints(&troubled).await?;
        let troubled_endpoint_count = self.count_endpoints(true).await?;
        let all_paused = self.paused_names().await?.iter().any(|name| name == EVERYTHING);
        Ok(Overview {
            instances,
            all_paused,
            destinations,
            troubled_endpoints,
            troubled_endpoint_count,
            shards: self.shard_statuses().await?,
            sealing: self.sealing().await?,
        })
    }

    /// Each of the last sixty minutes, oldest first, of one trigger name or of all.
    pub async fn activity(&self, name: Option<&str>) -> Result<Vec<Period>, Error> {
        let read = async |outbox: &Self| {
            Ok(outbox.rows::<Period>(include_str!("sql/activity.sql"), &[&name]).await?)
        };
        let mut parts = self.on_each(read).await?.into_iter();
        let mut periods = parts.next().unwrap_or_default();
        for other in parts.flatten() {
            if let Some(period) = periods.iter_mut().find(|period| period.start == other.start) {
                period.delivered += other.delivered;
                period.failed += other.failed;
            }
        }
        Ok(periods)
    }

    pub async fn destinations(&self) -> Result<Vec<DestinationStatus>, Error> {
        let names = self.known_names().await?;
        let mut by_name = BTreeMap::<String, DestinationStatus>::new();
        for status in self
            .on_each(async |outbox| outbox.destinations_in_database(&names).await)
            .await?
            .into_iter()
            .flatten()
        {
            match by_name.get_mut(&status.name) {
                Some(total) => total.add(status),
                None => _ = by_name.insert(status.name.clone(), status),
            }
        }
        if let Some(status) = by_name.get_mut(WEBHOOKS) {
            status.held_endpoints = self.held_endpoints().await?;
        }
        let mut destinations = Vec::from_iter(by_name.into_values());
        destinations.sort_by_key(|status| !status.is_failing());
        Ok(destinations)
    }

    async fn destinations_in_database(
        &self,
        names: &[String],
    ) -> Result<Vec<DestinationStatus>, Error> {
        let max_each = (MAX_COUNTED * 2 / names.len().max(1) as i64).clamp(1000, MAX_COUNTED);
        let sql = include_str!("sql/destinations.sql");
        let mut destinations: Vec<DestinationStatus> = self
            .rows(sql, &[&names.to_vec(), &max_each, &INSTANCE_TIMEOUT.as_secs_f64(), &MAX_WAITING])
            .await?;
        for status in &mut destinations {
            let trigger = self.config.trigger(&status.name);
            status.has_own_attempts = trigger.is_none_or(|trigger| trigger.send.is_none());
            if !status.is_installed && self.installs_every_trigger() && trigger.is_some() {
                status.trigger_problem = Some(TriggerProblem::NotInstalled);
            }
        }
        Ok(destinations)
    }

    async fn running_instances(&self) -> Result<u64, Error> {
        let sql = "SELECT count(*) AS instances FROM @schema@.instance
                   WHERE seen_at > now() - make_interval(secs => $1)";
        let row = self.database.query_one(sql, &[&INSTANCE_TIMEOUT.as_secs_f64()]).await?;
        Ok(row.try_get::<_, i64>("instances")?.unsigned_abs())
    }
}
