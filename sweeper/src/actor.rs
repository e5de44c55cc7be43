//! The Sweeper deletes the events, messages, payloads and audit rows that are past their retention.
//! It works in small batches, and each batch is a transaction of its own.

use std::time::Duration;

use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork, metric};
use graphpg_events_pg::{Database, DatabaseError};
use graphpg_events_settings::SweeperSettings;

const INTERVAL: Duration = Duration::from_secs(60);
const ROWS_PER_BATCH: i32 = 1000;

const SWEEP_DELIVERED: &str = "SELECT @schema@.sweep_events('delivered', $1, $2) AS deleted";
const SWEEP_DEAD: &str = "SELECT @schema@.sweep_events('dead', $1, $2) AS deleted";
const SWEEP_MESSAGES: &str = "SELECT @schema@.sweep_messages($1, $2) AS deleted";
const SWEEP_PAYLOADS: &str = "SELECT @schema@.sweep_payloads($1, $2) AS deleted";
const SWEEP_AUDIT: &str = "SELECT @schema@.sweep_audit($1, $2) AS deleted";
const FORGET_CHANGES: &str = "SELECT @schema@.forget_changes($1) AS checked";
const SWEEP_API: &str = "SELECT @schema@.sweep_api($1) AS deleted";

pub struct Sweeper {
    database: Database,
    settings: SweeperSettings,
}

impl Sweeper {
    pub fn new(database: Database, settings: SweeperSettings) -> Self {
        Self { database, settings }
    }

    /// This is the only statement of a round in which nothing has expired. Returns whether more may be left.
    async fn tidy(&self) -> Result<bool, DatabaseError> {
        let SweeperSettings { retention, dead_retention, audit_retention, payload_retention } =
            self.settings;
        let [kept, dead, audit] =
            [retention, dead_retention, audit_retention].map(|time| time.as_secs_f64());
        let payloads = payload_retention.map(|time| time.as_secs_f64());
        let row = self
            .database
            .query_one(include_str!("tidy.sql"), &[&kept, &dead, &audit, &payloads])
            .await?;
        let (events, others): (i32, i32) = (row.try_get("events")?, row.try_get("others")?);
        count_swept(events);
        Ok(events + others > 0)
    }

    /// Deletes one batch of each kind, so that a steady stream of one kind cannot keep the others
    /// waiting. Returns whether more may be left.
    async fn sweep_each_kind(&self) -> Result<bool, DatabaseError> {
        let SweeperSettings { retention, dead_retention, audit_retention, payload_retention } =
            self.settings;
        let delivered = self.sweep(SWEEP_DELIVERED, retention).await?;
        let dead = self.sweep(SWEEP_DEAD, dead_retention).await?;
        count_swept(delivered + dead);
        let messages = self.sweep(SWEEP_MESSAGES, retention).await?;
        let audit = self.sweep(SWEEP_AUDIT, audit_retention).await?;
        let payloads = match payload_retention {
            Some(retention) => self.sweep(SWEEP_PAYLOADS, retention).await?,
            None => 0,
        };
        let of_api: i32 =
            self.database.query_one(SWEEP_API, &[&ROWS_PER_BATCH]).await?.try_get("deleted")?;
        let changes: i32 = self
            .database
            .query_one(FORGET_CHANGES, &[&ROWS_PER_BATCH])
            .await?
            .try_get("checked")?;
        let batches = [delivered, dead, messages, audit, payloads, of_api, changes];
        Ok(batches.iter().any(|rows| *rows >= ROWS_PER_BATCH))
    }

    /// Deletes one batch, and returns how many rows it had.
    async fn sweep(&self, sql: &str, retention: Duration) -> Result<i32, DatabaseError> {
        let row =
            self.database.query_one(sql, &[&retention.as_secs_f64(), &ROWS_PER_BATCH]).await?;
        Ok(row.try_get("deleted")?)
    }
}

fn count_swept(events: i32) {
    metrics::counter!(metric::SWEPT, metric::of_outbox()).increment(events.unsigned_abs().into());
}

impl PeriodicWork for Sweeper {
    const ACTOR: &'static str = "Sweeper";
    const TASK: &'static str = "delete old events";

    type Error = DatabaseError;

    /// Sweeps until nothing that is past its retention is left.
    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        let mut more_is_left = heartbeat.beat_during(self.tidy()).await?;
        while more_is_left {
            more_is_left = heartbeat.beat_during(self.sweep_each_kind()).await?;
        }
        Ok(())
    }

    fn pause(&self, last: LastRound) -> Duration {
        last.backoff.unwrap_or(INTERVAL.saturating_sub(last.took))
    }
}
