//! This is the [`Store`] that the engine uses. Most of its calls run a function of the outbox's
//! schema that has the same name.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, EndpointId, EventId, Lease, Outcome, WEBHOOKS};
use graphpg_events_pg::{Database, DatabaseError, Param};
use serde_json::{Value, json};

use super::claim_rows::read_replies;
use super::interface::{
    Activity, ClaimReply, ClaimRequest, EndpointHealth, LeasedEvent, Store, StoreCall, SurveyPage,
};
use super::record_params::RecordParams;
use crate::settings::ClaimerSettings;

const DESTINATIONS_PER_PAGE: i32 = 1000;
/// One claim returns no more content than this, apart from its last event.
const BYTES_PER_CLAIM: i64 = 8 << 20;

pub struct PostgresStore {
    database: Database,
    /// A connection's read buffer stays as large as its largest row, so claims have their own pool.
    claims: Database,
    settings: ClaimerSettings,
}

impl PostgresStore {
    pub fn new(database: Database, settings: ClaimerSettings) -> Self {
        let claims = Database::new(database.target().clone(), database.schema(), settings.claimers);
        Self { database, claims, settings }
    }

    /// Makes the leases last for `duration`, or ends them if there is none.
    async fn set_leases(
        &self,
        events: Vec<LeasedEvent>,
        duration: Option<Duration>,
    ) -> Result<(), DatabaseError> {
        let ids: Vec<_> = events.iter().map(|event| event.id).collect();
        let tokens: Vec<_> = events.iter().map(|event| event.token).collect();
        let seconds = duration.map(|duration| duration.as_secs_f64());
        self.database
            .query("SELECT @schema@.renew($1, $2, $3)", &[&ids, &tokens, &seconds])
            .await?;
        Ok(())
    }
}

impl Store for PostgresStore {
    fn survey(&self, below: Option<String>) -> StoreCall<'_, SurveyPage> {
        Box::pin(async move {
            let sql = "SELECT * FROM @schema@.survey($1, $2)";
            let row = self.database.query_one(sql, &[&below, &DESTINATIONS_PER_PAGE]).await?;
            let keys: Vec<&str> = row.try_get("destinations")?;
            let trigger_names: Vec<&str> = row.try_get("trigger_names")?;
            let next_due_in: Option<f64> = row.try_get("next_due_in")?;
            let destinations =
                keys.into_iter().zip(trigger_names).map(|(key, trigger_name)| match trigger_name {
                    WEBHOOKS => Destination::Endpoint(key.into()),
                    _ => Destination::Configured(key.into()),
                });
            Ok(SurveyPage {
                destinations: destinations.collect(),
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
            let sql = "SELECT * FROM @schema@.claim($1, $2, $3, $4, $5, $6, $7) WHERE @schema@.may_send($8)";
            read_replies(self.claims.query(sql, &params).await?, lease)
        })
    }

    fn record<'a>(&'a self, outcomes: &'a [&'a Outcome]) -> StoreCall<'a, Vec<EventId>> {
        Box::pin(async move {
            // The times are relative to now, so the wait for a connection has to come first.
            let mut session = self.database.session().await?;
            let params = RecordParams::new(outcomes, Instant::now());
            let row = session.query_one(include_str!("sql/record.sql"), &params.in_order()).await?;
            Ok(row.try_get("locked")?)
        })
    }

    fn record_health(&self, health: BTreeMap<EndpointId, EndpointHealth>) -> StoreCall<'_, u64> {
        Box::pin(async move {
            let mut answered = Vec::new();
            let mut failed = Vec::new();
            let mut failed_ago = Vec::new();
            let mut gone = Vec::new();
            for (id, health) in &health {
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
            let sql = "SELECT @schema@.record_health($1, $2, $3, $4, $5) AS abandoned";
            let params: [&dyn Param; 5] = [&answered, &failed, &failed_ago, &gone, &disable_after];
            let row = self.database.query_one(sql, &params).await?;
            Ok(row.try_get::<_, i64>("abandoned")?.unsigned_abs())
        })
    }

    fn renew(&self, events: Vec<LeasedEvent>, duration: Duration) -> StoreCall<'_, ()> {
        Box::pin(self.set_leases(events, Some(duration)))
    }

    fn hand_back(&self, events: Vec<LeasedEvent>) -> StoreCall<'_, ()> {
        Box::pin(self.set_leases(events, None))
    }

    fn halted(&self, mut destinations: Vec<Destination>) -> StoreCall<'_, Vec<Destination>> {
        Box::pin(async move {
            let keys: Vec<_> = destinations.iter().map(Destination::key).collect();
            let are_endpoints: Vec<_> = destinations.iter().map(is_endpoint).collect();
            let sql = include_str!("sql/halted.sql");
            let rows = self.database.query(sql, &[&keys, &are_endpoints]).await?;
            let halted: Vec<&str> =
                rows.iter().map(|row| row.try_get("key")).collect::<Result<_, _>>()?;
            destinations.retain(|destination| halted.contains(&destination.key()));
            Ok(destinations)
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

fn is_endpoint(destination: &Destination) -> bool {
    matches!(destination, Destination::Endpoint(_))
}

fn request_as_json(request: &ClaimRequest) -> Value {
    json!({
        "destination": request.destination.key(),
        "is_endpoint": is_endpoint(&request.destination),
        "events": request.events,
        "bytes": request.bytes,
        "rate_limit": request.rate_limit,
        "after_key": request.after.key,
        "after_due": request.after.event.map(|position| position.deliver_at),
        "after_id": request.after.event.map(|position| position.id),
    })
}
