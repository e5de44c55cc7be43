//! The Claimer's calls to the database. The functions are in the schema's `claim.sql` and `record.sql`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{
    ClaimedEvent, Destination, Endpoint, EndpointId, EventId, EventKind, KindColumns, Lease,
    LeaseToken, Outcome, Receipt, Verdict, WEBHOOKS,
};
use graphpg_events_pg::{Database, DatabaseError};
use postgres_types::{Json, Timestamp};
use serde::Deserialize;
use serde_json::json;
use tokio_postgres::Row;

use crate::ClaimerSettings;

const SURVEY_PAGE: i32 = 1000;
/// Bounds the reply to one claim, apart from its last event.
const BYTES_PER_CLAIM: i64 = 8 << 20;

#[derive(Clone)]
pub struct Store {
    pub database: Database,
    /// A connection's read buffer stays as large as its largest row, so claims keep to their own.
    claims: Database,
    pub settings: Arc<ClaimerSettings>,
}

pub(crate) struct Page {
    pub destinations: Vec<Destination>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
    pub next_due_in: Option<Duration>,
}

/// Where a destination's last claim ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    pub event: Option<(DateTime<Utc>, EventId)>,
    pub key: Option<i64>,
}

/// One destination's part of a claim.
#[derive(Debug, Clone)]
pub struct Ask {
    pub destination: Destination,
    pub events: usize,
    pub bytes: usize,
    pub rate_limit: Option<f64>,
    pub after: Cursor,
}

/// What a claim got for one [`Ask`].
pub struct Grant {
    pub events: Vec<ClaimedEvent>,
    pub progress: Progress,
}

#[derive(Default, Deserialize)]
pub struct Progress {
    /// Whether another claim from where this one ended may find more.
    pub more: bool,
    /// Paused, disabled or deleted.
    pub halted: bool,
    pub reached_key: Option<i64>,
    /// Seconds until the rate limit allows more.
    pub wait: Option<f64>,
    /// Events that died because their endpoint is disabled or deleted.
    pub abandoned: u64,
    pub endpoint: Option<Endpoint>,
}

impl Store {
    pub fn new(database: Database, settings: ClaimerSettings) -> Self {
        let claims = Database::new(database.target().clone(), database.schema(), settings.claimers);
        Self { database, claims, settings: Arc::new(settings) }
    }

    pub(crate) async fn survey(&self, below: Option<String>) -> Result<Page, DatabaseError> {
        let row = self
            .database
            .query_one("SELECT * FROM @schema@.survey($1, $2)", &[&below, &SURVEY_PAGE])
            .await?;
        let found = row.get::<_, Vec<&str>>(0).into_iter().zip(row.get::<_, Vec<&str>>(1));
        let destinations = found.map(|(key, trigger)| match trigger {
            WEBHOOKS => Destination::Endpoint(key.into()),
            _ => Destination::Configured(key.into()),
        });
        let next_due_in = row
            .get::<_, Option<f64>>(3)
            .map(|seconds| Duration::from_secs_f64(seconds.clamp(0.0, 1e9)));
        Ok(Page { destinations: destinations.collect(), next: row.get(2), next_due_in })
    }

    /// Answers the asks in order, and fewer of them if the reply is full.
    pub async fn claim(
        &self,
        lease: &Arc<Lease>,
        asks: &[Ask],
    ) -> Result<Vec<Grant>, DatabaseError> {
        let asks = asks.iter().map(|ask| {
            json!({
                "destination": ask.destination.key(), "is_endpoint": matches!(ask.destination, Destination::Endpoint(_)),
                "events": ask.events, "bytes": ask.bytes, "rate_limit": ask.rate_limit, "after_key": ask.after.key,
                "after_due": ask.after.event.map(|(due, _)| due), "after_id": ask.after.event.map(|(_, id)| id),
            })
        });
        let asks: serde_json::Value = asks.collect();
        let ClaimerSettings { lease: duration, largest_content, webhooks, due_by, .. } =
            &*self.settings;
        let send_triggers =
            webhooks.as_ref().map(|webhooks| webhooks.send_triggers.clone()).unwrap_or_default();
        let largest = i32::try_from(*largest_content).unwrap_or(i32::MAX);
        let sql = "SELECT * FROM @schema@.claim($1, $2, $3, $4, $5, $6, $7)";
        let rows = self
            .claims
            .query(
                sql,
                &[
                    &lease.token,
                    &duration.as_secs_f64(),
                    &asks,
                    &BYTES_PER_CLAIM,
                    &send_triggers,
                    &largest,
                    due_by,
                ],
            )
            .await?;

        let (mut grants, mut events) = (Vec::new(), Vec::new());
        for row in rows {
            match row.try_get(13)? {
                None => events.push(event(&row, lease, events.last())?),
                Some(Json(progress)) => {
                    events.sort_by_key(|event: &ClaimedEvent| (event.deliver_at, event.receipt.id));
                    grants.push(Grant { events: std::mem::take(&mut events), progress });
                }
            }
        }
        Ok(grants)
    }

    /// Returns the ids that it could not record, because another transaction holds their rows.
    pub async fn record(&self, outcomes: &[Outcome]) -> Result<Vec<EventId>, DatabaseError> {
        fn column<'a, T>(outcomes: &'a [Outcome], value: impl Fn(&'a Outcome) -> T) -> Vec<T> {
            outcomes.iter().map(value).collect()
        }
        // Most batches have no failure, and unnest() fills a short array with NULLs.
        let failures = &outcomes[..outcomes
            .iter()
            .rposition(|outcome| outcome.error.is_some())
            .map_or(0, |last| last + 1)];
        let mut session = self.database.session().await?;
        let now = Instant::now();
        let status = |outcome: &Outcome| match outcome.verdict {
            Verdict::Delivered => "delivered",
            Verdict::Dead => "dead",
            Verdict::RetryAt(_) | Verdict::HandedBack => "pending",
        };
        let retry_in = |outcome: &Outcome| match outcome.verdict {
            Verdict::RetryAt(at) => Some((at - now).as_secs_f64()),
            _ => None,
        };
        let row = session
            .query_one(
                "SELECT @schema@.record($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
                &[
                    &column(outcomes, |outcome| outcome.receipt.id),
                    &column(outcomes, |outcome| outcome.receipt.lease.token),
                    &column(outcomes, |outcome| outcome.receipt.attempts),
                    &column(outcomes, |outcome| outcome.receipt.was_attempted),
                    &column(outcomes, status),
                    &column(outcomes, |outcome| {
                        Some((now - outcome.attempt.as_ref()?.started).as_secs_f64())
                    }),
                    &column(outcomes, |outcome| {
                        i32::try_from(outcome.attempt.as_ref()?.duration.as_millis()).ok()
                    }),
                    &column(outcomes, |outcome| {
                        outcome.attempt.as_ref()?.status_code.map(i32::from)
                    }),
                    &column(failures, |outcome| outcome.error.as_deref()),
                    &column(failures, |outcome| outcome.attempt.as_ref()?.response.as_deref()),
                    &column(failures, retry_in),
                ],
            )
            .await?;
        Ok(row.try_get(0)?)
    }

    /// Returns how many waiting events died with an endpoint that this disabled.
    pub(crate) async fn record_health(
        &self,
        health: &BTreeMap<EndpointId, Health>,
    ) -> Result<u64, DatabaseError> {
        let answered: Vec<&str> = health
            .iter()
            .filter(|(_, health)| health.answered)
            .map(|(id, _)| id.as_str())
            .collect();
        let (mut failed, mut failed_ago, mut gone) = (Vec::new(), Vec::new(), Vec::new());
        for (id, health) in health {
            if let Some(at) = health.failed_at {
                failed.push(id.as_str());
                failed_ago.push(at.elapsed().as_secs_f64());
                gone.push(health.gone);
            }
        }
        let patience = self
            .settings
            .webhooks
            .as_ref()
            .and_then(|webhooks| Some(webhooks.disable_after?.as_secs_f64()));
        let sql = "SELECT @schema@.record_health($1, $2, $3, $4, $5)";
        let row = self
            .database
            .query_one(sql, &[&answered, &failed, &failed_ago, &gone, &patience])
            .await?;
        Ok(row.get::<_, i64>(0).unsigned_abs())
    }

    /// Extends leases, or with none hands their events back.
    pub(crate) async fn renew(
        &self,
        held: &[(EventId, LeaseToken)],
        lease: Option<Duration>,
    ) -> Result<(), DatabaseError> {
        let (ids, tokens): (Vec<_>, Vec<_>) = held.iter().copied().unzip();
        let seconds = lease.map(|lease| lease.as_secs_f64());
        self.database
            .query("SELECT @schema@.renew($1, $2, $3)", &[&ids, &tokens, &seconds])
            .await
            .map(drop)
    }

    /// Those of the destinations that are paused, disabled or deleted.
    pub(crate) async fn halted(
        &self,
        mut destinations: Vec<Destination>,
    ) -> Result<Vec<Destination>, DatabaseError> {
        let keys: Vec<_> = destinations.iter().map(Destination::key).collect();
        let are_endpoints: Vec<_> =
            destinations.iter().map(|one| matches!(one, Destination::Endpoint(_))).collect();
        let rows =
            self.database.query(include_str!("halted.sql"), &[&keys, &are_endpoints]).await?;
        destinations.retain(|destination| {
            rows.iter().any(|row| row.get::<_, &str>(0) == destination.key())
        });
        Ok(destinations)
    }

    /// Adds deliveries and failures, by trigger name, to this minute's totals.
    pub(crate) async fn add_activity(
        &self,
        totals: &BTreeMap<String, [i64; 2]>,
    ) -> Result<(), DatabaseError> {
        let names: Vec<_> = totals.keys().map(String::as_str).collect();
        let (delivered, failed): (Vec<_>, Vec<_>) =
            totals.values().map(|&[delivered, failed]| (delivered, failed)).unzip();
        self.database
            .query(include_str!("add_activity.sql"), &[&names, &delivered, &failed])
            .await
            .map(drop)
    }
}

/// What a batch of outcomes says of one endpoint.
#[derive(Debug, Default)]
pub(crate) struct Health {
    pub answered: bool,
    /// When the latest failure since its last success began.
    pub failed_at: Option<Instant>,
    pub gone: bool,
}

fn event(
    row: &Row,
    lease: &Arc<Lease>,
    previous: Option<&ClaimedEvent>,
) -> Result<ClaimedEvent, DatabaseError> {
    let source = row.try_get::<_, Option<&str>>(11)?.map(|source| {
        let shared = previous
            .and_then(|previous| match &previous.kind {
                EventKind::RowChange { source } => Some(source.clone()),
                _ => None,
            })
            .filter(|known| **known == *source);
        shared.unwrap_or_else(|| source.into())
    });
    Ok(ClaimedEvent {
        receipt: Receipt {
            id: row.try_get(0)?,
            lease: lease.clone(),
            attempts: row.try_get(3)?,
            was_attempted: row.try_get(4)?,
            is_ordered: row.try_get(5)?,
            size: row.try_get::<_, i32>(6)?.unsigned_abs() as usize,
        },
        created_at: row.try_get(1)?,
        // An operator may have put it first with '-infinity'.
        deliver_at: match row.try_get(2)? {
            Timestamp::Value(due) => DateTime::UNIX_EPOCH.max(due),
            _ => DateTime::UNIX_EPOCH,
        },
        kind: KindColumns {
            scheduled_for: row.try_get(7)?,
            message_id: row.try_get(8)?,
            event_type: row.try_get(9)?,
            shaped_by: row.try_get(10)?,
            source,
        }
        .into(),
        content: row
            .try_get::<_, Option<&[u8]>>(12)?
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
    })
}
