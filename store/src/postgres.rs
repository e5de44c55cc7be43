//! This is the [`Store`] that the engine uses. Most of its calls run one function of the outbox's
//! schema.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use chrono::Datelike;
use graphpg_events_outbox::{EndpointId, Lease, LeaseToken, Outcome, Queue};
use graphpg_events_pg::{Database, DatabaseError, Param, Workload};
use graphpg_events_settings::ClaimerSettings;
use postgres_types::Json;
use serde_json::{Value, json};
use tokio_postgres::Row;

use crate::claim::{Claim, ClaimReply, Next, Position, Request, Work};
use crate::claim_rows::read_reply;
use crate::interface::{Activity, EndpointHealth, HealthReply, NotRecorded, Store};
use crate::record::record;

pub struct PostgresStore {
    database: Database,
    /// A connection's read buffer stays as large as its largest row, so claims keep to few connections.
    claims: Database,
    settings: ClaimerSettings,
}

impl PostgresStore {
    pub fn new(database: Database, settings: ClaimerSettings) -> Self {
        let claims = database.for_workload(Workload::Claims);
        Self { database, claims, settings }
    }

    /// A store for fetches, whose claims must not take the connections of the Claimer's.
    pub fn for_fetches(database: Database, settings: ClaimerSettings) -> Self {
        Self { claims: database.clone(), database, settings }
    }
}

#[async_trait(?Send)]
impl Store for PostgresStore {
    async fn survey(&self, after: String, limit: usize) -> Result<Vec<Work>, DatabaseError> {
        let sql = "SELECT * FROM @schema@.survey_queues($1, $2)";
        self.database.query(sql, &[&after, &(limit as i32)]).await?.iter().map(read_work).collect()
    }

    async fn claim(&self, Claim { requests, look }: &Claim) -> Result<ClaimReply, DatabaseError> {
        let settings = &self.settings;
        // The leases count from before the statement, so they never end later than the database's.
        let until = Instant::now() + settings.lease;
        let params: [&dyn Param; _] = [
            &(rand::random::<i64>() / 2),
            &settings.lease.as_secs_f64(),
            &Value::from_iter(requests.iter().map(request_as_json)),
            &look.as_ref().and_then(|look| look.seen.as_deref()),
            &look.as_ref().map(|look| json!(look.rooms)),
            &i32::try_from(settings.largest_content).unwrap_or(i32::MAX),
            &settings.due_by,
            &settings.environment,
            &settings.versions,
            &settings.signatures,
            &settings.key_ids,
        ];
        let sql = "SELECT * FROM @schema@.claim($1, $2, $3, $4::pg_snapshot, $5, $6, $7, $8, $9, $10, $11)";
        read_reply(&self.claims.query(sql, &params).await?, until)
    }

    async fn record(
        &self,
        outcomes: &[Outcome],
        is_repeat: bool,
    ) -> Result<NotRecorded, DatabaseError> {
        // The times are relative to now, so the wait for a connection has to come first.
        record(&mut self.database.session().await?, outcomes, is_repeat).await
    }

    async fn record_health(
        &self,
        health: &BTreeMap<EndpointId, EndpointHealth>,
    ) -> Result<HealthReply, DatabaseError> {
        let mut answered = Vec::new();
        let mut failed = Vec::new();
        let mut failed_ago = Vec::new();
        let mut reasons = Vec::new();
        for (id, health) in health {
            if health.answered {
                answered.push(id);
            }
            if let Some(at) = health.failed_at {
                failed.push(id);
                failed_ago.push(at.elapsed().as_secs_f64());
                reasons.push(health.reason_to_disable);
            }
        }
        let webhooks = self.settings.webhooks.as_ref();
        let disable_after = webhooks.and_then(|all| Some(all.disable_after?.as_secs_f64()));
        let sql = "SELECT * FROM @schema@.note_health($1, $2, $3, $4, $5)";
        let params: [&dyn Param; 5] = [&answered, &failed, &failed_ago, &reasons, &disable_after];
        let row = self.database.query_one(sql, &params).await?;
        Ok(HealthReply {
            disabled: row.try_get::<_, Json<_>>("disabled")?.0,
            locked: row.try_get("locked")?,
        })
    }

    async fn set_leases(
        &self,
        leases: &[Arc<Lease>],
        duration: Duration,
    ) -> Result<Vec<LeaseToken>, DatabaseError> {
        let (queues, tokens): (Vec<_>, Vec<_>) =
            leases.iter().map(|lease| (lease.queue.name(), lease.token)).unzip();
        let sql = "SELECT ARRAY(SELECT @schema@.set_lease_ends($1, $2, $3)) AS changed";
        let params: [&dyn Param; 3] = [&queues, &tokens, &duration.as_secs_f64()];
        Ok(self.database.query_one(sql, &params).await?.try_get("changed")?)
    }

    async fn add_activity(&self, totals: BTreeMap<String, Activity>) -> Result<(), DatabaseError> {
        let names: Vec<_> = totals.keys().collect();
        let delivered: Vec<_> = totals.values().map(|total| total.delivered).collect();
        let failed: Vec<_> = totals.values().map(|total| total.failed).collect();
        let sql = include_str!("sql/add_activity.sql");
        self.database.query(sql, &[&names, &delivered, &failed]).await?;
        Ok(())
    }
}

fn read_work(row: &Row) -> Result<Work, DatabaseError> {
    let position = Position { time: row.try_get("first_due")?, id: None };
    Ok(Work {
        queue: Queue::parse(row.try_get("queue")?, row.try_get("is_endpoint")?),
        tenant: row.try_get::<_, &str>("tenant")?.into(),
        first: Next { position, due_in: row.try_get("due_in")? },
    })
}

fn request_as_json(request: &Request) -> Value {
    json!({
        "queue": request.queue.name(),
        "is_endpoint": request.queue.destination.is_endpoint(),
        "from_time": request.from.map(|from| if from.time.year() < 1 { json!("-infinity") } else { json!(from.time) }),
        "from_id": request.from.and_then(|from| from.id),
        "keys": Some(&request.keys).filter(|keys| !keys.is_empty()),
        "max_events": request.max_events,
        "max_heads": request.max_heads,
        "max_followers": request.max_followers,
        "max_bytes": request.max_bytes,
        "is_strict": request.is_strict,
        "is_fetch": request.is_fetch,
    })
}
