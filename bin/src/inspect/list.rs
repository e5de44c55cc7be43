//! Listing events and messages in a time that does not depend on how many there are.
//!
//! The outbox has only the indexes that delivery needs. So a list reads a bounded number of
//! candidates from each that could hold a match, and shows the newest of those.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_pg::sql::literal;
use graphpg_events_pg::{Database, DatabaseError};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::filter::known_names;
use super::{Filter, Status};
use crate::error::Error;
use crate::output::time;
use graphpg_events_config::Config;

const CANDIDATES: u32 = 20_000;
pub(super) const SUMMARY: &str = include_str!("sql/summary.sql");

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct EventSummary {
    pub id: Uuid,
    pub trigger_name: String,
    pub status: Status,
    pub attempts: i32,
    pub created_at: DateTime<Utc>,
    /// When it is next due, while it is pending.
    pub deliver_at: Option<DateTime<Utc>>,
    pub last_error: Option<String>,
    pub endpoint_id: Option<String>,
    pub message_id: Option<String>,
    pub tenant_id: Option<String>,
    pub event_type: Option<String>,
}

impl EventSummary {
    pub(crate) fn destination(&self) -> &str {
        self.endpoint_id.as_deref().unwrap_or(&self.trigger_name)
    }

    /// What it has, in words.
    pub(crate) fn facts(&self) -> Vec<(&'static str, String)> {
        present([
            ("Event", Some(self.id.to_string())),
            ("Status", Some(self.status.as_str().into())),
            ("Destination", Some(self.destination().into())),
            ("Tenant", self.tenant_id.clone()),
            ("Message", self.message_id.clone()),
            ("Type", self.event_type.clone()),
            ("Created", Some(time(self.created_at))),
            ("Due", self.deliver_at.map(time)),
            ("Attempts", Some(self.attempts.to_string())),
            ("Last error", self.last_error.clone()),
        ])
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct MessageSummary {
    pub id: String,
    pub tenant_id: String,
    pub event_type: String,
    pub idempotency_key: Option<String>,
    pub created_at: DateTime<Utc>,
}

impl MessageSummary {
    pub(crate) fn facts(&self) -> Vec<(&'static str, String)> {
        present([
            ("Message", Some(self.id.clone())),
            ("Tenant", Some(self.tenant_id.clone())),
            ("Type", Some(self.event_type.clone())),
            ("Idempotency key", self.idempotency_key.clone()),
            ("Created", Some(time(self.created_at))),
        ])
    }
}

fn present<const N: usize>(
    facts: [(&'static str, Option<String>); N],
) -> Vec<(&'static str, String)> {
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub(crate) async fn events(
    database: &Database,
    config: &Config,
    filter: &Filter,
    limit: u32,
) -> Result<Vec<EventSummary>, Error> {
    let newest = async |sources: Vec<String>| {
        let sql = format!(
            "{SUMMARY} WHERE e.id = ANY (ARRAY(SELECT DISTINCT id FROM (({})) c ORDER BY id DESC LIMIT {limit})) ORDER BY e.id DESC",
            sources.join(") UNION ALL (")
        );
        super::rows::<EventSummary>(database, &sql, &[]).await
    };
    let condition = filter.condition();
    let from = |index: &str, order: &str, most: u32| {
        format!(
            "SELECT id FROM @schema@.event e WHERE {index} AND {condition} {order} LIMIT {most}"
        )
    };
    let statuses = || {
        Status::ALL
            .into_iter()
            .filter(|status| filter.status.is_none_or(|wanted| wanted == *status))
    };
    let of_endpoint = |id: &str| -> Vec<_> {
        statuses()
            .map(|status| {
                from(
                    &format!("endpoint_id = {id} AND status = '{}'", status.as_str()),
                    "ORDER BY id DESC",
                    limit,
                )
            })
            .collect()
    };

    let is_for_tenants = filter.trigger.as_deref().is_none_or(|name| name == WEBHOOKS);
    let sources = match filter {
        Filter { message: Some(_), .. } => vec![from("message_id IS NOT NULL", "", CANDIDATES)],
        Filter { endpoint: Some(_), .. } | Filter { tenant: Some(_), .. } if !is_for_tenants => {
            return Ok(Vec::new());
        }
        Filter { endpoint: Some(id), .. } => of_endpoint(&literal(id)),
        // Through its latest messages too, for the endpoints that it has deleted.
        Filter { tenant: Some(tenant), .. } => {
            let tenant = literal(tenant);
            let lateral = |outer: &str, inner: &String| {
                format!("SELECT e.id FROM ({outer}) own, LATERAL ({inner}) e")
            };
            let endpoints = format!("SELECT id FROM @schema@.endpoint WHERE tenant_id = {tenant}");
            let messages = format!(
                "SELECT id FROM @schema@.message WHERE tenant_id = {tenant} ORDER BY created_at DESC LIMIT {}",
                limit.max(2000)
            );
            let mut sources: Vec<_> =
                of_endpoint("own.id").iter().map(|inner| lateral(&endpoints, inner)).collect();
            sources.push(lateral(&messages, &from("message_id = own.id", "", limit)));
            sources
        }
        _ => {
            let latest = format!(
                "SELECT id FROM (SELECT * FROM @schema@.event ORDER BY id DESC LIMIT {CANDIDATES}) e WHERE {condition} LIMIT {limit}"
            );
            let found = newest(vec![latest.clone()]).await?;
            if found.len() == limit as usize
                || (filter.status.is_none() && filter.trigger.is_none())
            {
                return Ok(found);
            }
            let names = match &filter.trigger {
                Some(name) => vec![name.clone()],
                None => known_names(database, config).await?,
            };
            let mut sources = vec![latest];
            statuses().for_each(|status| sources.extend(by_status(filter, status, &names, limit)));
            sources
        }
    };
    Ok(newest(sources).await?)
}

/// Each reads one index in its own order, and applies the rest of the filter to what it read.
fn by_status(filter: &Filter, status: Status, names: &[String], limit: u32) -> Vec<String> {
    let condition = filter.condition();
    let read = |index: String, order: &str, most: u32| {
        let status = status.as_str();
        format!(
            "SELECT id FROM (SELECT * FROM @schema@.event WHERE status = '{status}' AND {index} ORDER BY {order} LIMIT {most}) e WHERE {condition}"
        )
    };
    if status != Status::Pending {
        let most = if filter.since.is_some() {
            limit.max(CANDIDATES / names.len().max(1) as u32)
        } else {
            limit
        };
        return names
            .iter()
            .map(|name| read(format!("trigger_name = {}", literal(name)), "settled_at DESC", most))
            .collect();
    }
    const KEY: &str = "coalesce(endpoint_id, trigger_name)";
    let of_trigger = |column: &str| {
        filter
            .trigger
            .as_deref()
            .map_or("true".into(), |name| format!("{column} = {}", literal(name)))
    };
    let key = match filter.trigger.as_deref() {
        Some(WEBHOOKS) => format!("{KEY} BETWEEN 'ep_' AND 'ep_g'"),
        _ => of_trigger(KEY),
    };
    vec![
        read(
            format!("ready AND order_key IS NULL AND {key}"),
            &format!("{KEY} DESC, deliver_at DESC"),
            CANDIDATES,
        ),
        read(format!("order_key IS NOT NULL AND {key}"), KEY, CANDIDATES),
        read(
            format!("NOT ready AND {}", of_trigger("trigger_name")),
            "deliver_at DESC",
            limit.max(2000),
        ),
    ]
}

/// The latest messages, of one tenant or of all.
pub(crate) async fn messages(
    database: &Database,
    tenant: Option<&str>,
    limit: u32,
) -> Result<Vec<MessageSummary>, DatabaseError> {
    let latest = tenant.map_or("ORDER BY id DESC".into(), |tenant| {
        format!("WHERE tenant_id = {} ORDER BY created_at DESC", literal(tenant))
    });
    let sql = format!(
        "SELECT id, tenant_id, event_type, idempotency_key, created_at FROM @schema@.message {latest} LIMIT {limit}"
    );
    super::rows(database, &sql, &[]).await
}
