//! This is the [`Store`] that the engine uses. Most of its calls run one function of the outbox's
//! schema.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{Destination, EndpointId, EventId, Lease, Outcome, WEBHOOKS};
use graphpg_events_pg::{Database, DatabaseError, Param};
use postgres_types::Json;
use serde_json::{Value, json};
use tokio_postgres::Row;

use super::claim_rows::read_replies;
use super::finding::{Ages, ClaimReply, ClaimRequest, Since, SurveyPage, SurveyRequest, Work};
use super::interface::{
    Activity, EndpointHealth, EventQueue, HealthReply, LeasedEvent, NotRecorded, Store, StoreCall,
};
use super::record_params::RecordParams;
use crate::settings::ClaimerSettings;

const DESTINATIONS_PER_PAGE: i32 = 1000;
/// One claim returns no more content than this, apart from its last event.
pub(crate) const BYTES_PER_CLAIM: i64 = 8 << 20;

pub struct PostgresStore {
    database: Database,
    /// A connection's read buffer stays as large as its largest row, so claims have their own pool.
    claims: Database,
    settings: ClaimerSettings,
}

impl PostgresStore {
    pub fn new(database: Database, settings: ClaimerSettings) -> Self {
        let claims = database.for_workload(graphpg_events_pg::Workload::Claims);
        Self { database, claims, settings }
    }

    /// Makes the leases last for `duration`, or ends them if there is none. Returns the locked ids.
    async fn set_leases(
        &self,
        events: Vec<LeasedEvent>,
        duration: Option<Duration>,
    ) -> Result<Vec<EventId>, DatabaseError> {
        let ids: Vec<_> = events.iter().map(|event| event.id).collect();
        let tokens: Vec<_> = events.iter().map(|event| event.token).collect();
        let seconds = duration.map(|duration| duration.as_secs_f64());
        let sql = "SELECT @schema@.set_leases($1, $2, $3) AS locked";
        Ok(self.database.query_one(sql, &[&ids, &tokens, &seconds]).await?.try_get("locked")?)
    }
}

impl Store for PostgresStore {
    fn survey(&self, SurveyRequest { ages, after }: SurveyRequest) -> StoreCall<'_, SurveyPage> {
        Box::pin(async move {
            let least_age = (ages == Ages::Older).then(|| Ages::LEAST_OLDER_AGE.as_secs_f64());
            let most_age = (ages == Ages::Recent).then(|| Ages::MOST_RECENT_AGE.as_secs_f64());
            let sql = "SELECT * FROM @schema@.find_work($1, $2, $3, $4)";
            let params: [&dyn Param; 4] = [&after, &DESTINATIONS_PER_PAGE, &least_age, &most_age];
            let row = self.database.query_one(sql, &params).await?;
            let next_due_in: Option<f64> = row.try_get("next_due_in")?;
            Ok(SurveyPage {
                work: read_work(&row)?,
                next: row.try_get("last_seen")?,
                next_due_in: next_due_in
                    .map(|seconds| Duration::from_secs_f64(seconds.clamp(0.0, 1e9))),
            })
        })
    }

    fn claim<'a>(
        &'a self,
        lease: &'a Arc<Lease>,
        requests: &'a [ClaimRequest],
    ) -> StoreCall<'a, Vec<ClaimReply>> {
        Box::pin(async move {
            let settings = &self.settings;
            let requests: Value = requests.iter().map(request_as_json).collect();
            let send_triggers = match &settings.webhooks {
                Some(webhooks) => webhooks.send_triggers.clone(),
                None => Vec::new(),
            };
            let largest_content = i32::try_from(settings.largest_content).unwrap_or(i32::MAX);
            let params: [&dyn Param; 8] = [
                &lease.token,
                &settings.lease.as_secs_f64(),
                &requests,
                &BYTES_PER_CLAIM,
                &send_triggers,
                &largest_content,
                &settings.due_by,
                &settings.environment,
            ];
            let sql = "SELECT * FROM @schema@.claim_events($1, $2, $3, $4, $5, $6, $7) WHERE @schema@.may_claim($8)";
            read_replies(self.claims.query(sql, &params).await?, lease)
        })
    }

    fn record<'a>(
        &'a self,
        outcomes: &'a [&'a Outcome],
        is_repeat: bool,
    ) -> StoreCall<'a, NotRecorded> {
        Box::pin(async move {
            // The times are relative to now, so the wait for a connection has to come first.
            let mut session = self.database.session().await?;
            let params = RecordParams::new(outcomes, is_repeat, Instant::now());
            let row = session.query_one(include_str!("sql/record.sql"), &params.in_order()).await?;
            let positions: Vec<i32> = row.try_get("rejected")?;
            let rejected = positions.into_iter().map(|position| position as usize - 1).collect();
            Ok(NotRecorded { locked: row.try_get("locked")?, rejected })
        })
    }

    fn record_health<'a>(
        &'a self,
        health: &'a BTreeMap<EndpointId, EndpointHealth>,
    ) -> StoreCall<'a, HealthReply> {
        Box::pin(async move {
            let mut answered = Vec::new();
            let mut failed = Vec::new();
            let mut failed_ago = Vec::new();
            let mut gone = Vec::new();
            for (id, health) in health {
                if health.answered {
                    answered.push(id);
                }
                if let Some(at) = health.failed_at {
                    failed.push(id);
                    failed_ago.push(at.elapsed().as_secs_f64());
                    gone.push(health.gone);
                }
            }
            let webhooks = self.settings.webhooks.as_ref();
            let disable_after = webhooks.and_then(|all| Some(all.disable_after?.as_secs_f64()));
            let sql = "SELECT * FROM @schema@.note_health($1, $2, $3, $4, $5)";
            let params: [&dyn Param; 5] = [&answered, &failed, &failed_ago, &gone, &disable_after];
            let row = self.database.query_one(sql, &params).await?;
            Ok(HealthReply {
                disabled: row.try_get::<_, Json<_>>("disabled")?.0,
                abandoned: row.try_get::<_, i64>("abandoned")?.unsigned_abs(),
                locked: row.try_get("locked")?,
            })
        })
    }

    fn rest(&self, rests: BTreeMap<Destination, Instant>) -> StoreCall<'_, ()> {
        Box::pin(async move {
            let now = Instant::now();
            let keys: Vec<_> = rests.keys().map(Destination::key).collect();
            let seconds: Vec<_> =
                rests.values().map(|until| (*until - now).as_secs_f64()).collect();
            self.database.query(include_str!("sql/rest.sql"), &[&keys, &seconds]).await?;
            Ok(())
        })
    }

    fn renew(&self, events: Vec<LeasedEvent>, duration: Duration) -> StoreCall<'_, ()> {
        Box::pin(async move { self.set_leases(events, Some(duration)).await.map(drop) })
    }

    fn hand_back(&self, events: Vec<LeasedEvent>) -> StoreCall<'_, Vec<EventId>> {
        Box::pin(self.set_leases(events, None))
    }

    fn halted(&self, queues: Vec<EventQueue>) -> StoreCall<'_, Vec<Destination>> {
        Box::pin(async move {
            let keys: Vec<_> = queues.iter().map(|queue| queue.destination.key()).collect();
            let are_endpoints: Vec<_> =
                queues.iter().map(|queue| is_endpoint(&queue.destination)).collect();
            let triggers: Vec<_> = queues.iter().map(|queue| &queue.send_trigger).collect();
            let sql = include_str!("sql/halted.sql");
            let rows = self.database.query(sql, &[&keys, &are_endpoints, &triggers]).await?;
            let halted: Vec<&str> =
                rows.iter().map(|row| row.try_get("key")).collect::<Result<_, _>>()?;
            let destinations = queues.into_iter().map(|queue| queue.destination);
            Ok(destinations.filter(|destination| halted.contains(&destination.key())).collect())
        })
    }

    fn add_activity(&self, totals: BTreeMap<String, Activity>) -> StoreCall<'_, ()> {
        Box::pin(async move {
            let names: Vec<_> = totals.keys().collect();
            let delivered: Vec<_> = totals.values().map(|total| total.delivered).collect();
            let failed: Vec<_> = totals.values().map(|total| total.failed).collect();
            let sql = include_str!("sql/add_activity.sql");
            self.database.query(sql, &[&names, &delivered, &failed]).await?;
            Ok(())
        })
    }

    fn longest_call(&self) -> Duration {
        self.database.longest_call()
    }
}

/// The row's arrays are made in one aggregation, so they are equally long.
fn read_work(row: &Row) -> Result<Vec<Work>, DatabaseError> {
    let keys: Vec<&str> = row.try_get("destinations")?;
    let trigger_names: Vec<&str> = row.try_get("trigger_names")?;
    let tenants: Vec<&str> = row.try_get("tenants")?;
    let due_since: Vec<Option<DateTime<Utc>>> = row.try_get("due_since")?;
    let order_keys: Vec<Option<i64>> = row.try_get("order_keys")?;
    let work = (0..keys.len()).map(|index| Work {
        destination: match trigger_names[index] {
            WEBHOOKS => Destination::Endpoint(keys[index].into()),
            _ => Destination::Configured(keys[index].into()),
        },
        tenant: tenants[index].into(),
        since: due_since[index].map_or(Since::Start, Since::Time),
        order_key: order_keys[index],
    });
    Ok(work.collect())
}

fn is_endpoint(destination: &Destination) -> bool {
    matches!(destination, Destination::Endpoint(_))
}

fn request_as_json(request: &ClaimRequest) -> Value {
    json!({
        "destination": request.destination.key(),
        "is_endpoint": is_endpoint(&request.destination),
        "events": request.events,
        "followers": request.followers,
        "longest_run": request.longest_run,
        "bytes": request.bytes,
        "is_strict": request.is_strict,
        "rate_limit": request.rate_limit,
        "after_key": request.after.key,
        "keys_since": request.after.keys_since.time(),
        "only_keys": request.after.only_keys,
        "after_due": request.after.event.map(|position| position.deliver_at),
        "after_id": request.after.event.map(|position| position.id),
    })
}
