//! The Sweeper actor, which deletes what is past its retention.
//!
//! Internal to `graphpg-events`: any release may change this API.

use std::time::{Duration, Instant};

use actix::{Actor, AsyncContext, Context, WrapFuture};
use graphpg_events_outbox::{Outage, metric};
use graphpg_events_pg::{Database, DatabaseError};

const INTERVAL: Duration = Duration::from_secs(60);
const ROWS_PER_TRANSACTION: i32 = 1000;
const TASK: &str = "delete old events";

#[derive(Debug, Clone, Copy)]
pub struct SweeperSettings {
    pub retention: Duration,
    pub dead_retention: Duration,
}

#[derive(Clone)]
pub struct Sweeper {
    database: Database,
    settings: SweeperSettings,
}

impl Sweeper {
    pub fn new(database: Database, settings: SweeperSettings) -> Self {
        Self { database, settings }
    }

    /// Sweeps until nothing that is past its retention is left.
    pub async fn run_once(&self) -> Result<(), DatabaseError> {
        let SweeperSettings { retention, dead_retention } = self.settings;
        // In turn, so that a steady stream of one kind cannot keep the others waiting.
        loop {
            let delivered =
                self.sweep("SELECT @schema@.sweep_events('delivered', $1, $2)", retention).await?;
            let dead =
                self.sweep("SELECT @schema@.sweep_events('dead', $1, $2)", dead_retention).await?;
            metrics::counter!(metric::SWEPT).increment((delivered + dead).unsigned_abs().into());
            let messages = self.sweep("SELECT @schema@.sweep_messages($1, $2)", retention).await?;
            if delivered.max(dead).max(messages) < ROWS_PER_TRANSACTION {
                return self.database.query(include_str!("tidy.sql"), &[]).await.map(drop);
            }
        }
    }

    async fn sweep(&self, sql: &str, retention: Duration) -> Result<i32, DatabaseError> {
        Ok(self
            .database
            .query_one(sql, &[&retention.as_secs_f64(), &ROWS_PER_TRANSACTION])
            .await?
            .try_get(0)?)
    }

    async fn run(self) {
        let mut outage = Outage::default();
        loop {
            let started = Instant::now();
            let pause = self
                .run_once()
                .await
                .map(|()| INTERVAL.saturating_sub(started.elapsed()))
                .inspect(|_| outage.ended(TASK));
            actix_rt::time::sleep(pause.unwrap_or_else(|error| outage.failed(TASK, &error))).await;
        }
    }
}

impl Actor for Sweeper {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.spawn(self.clone().run().into_actor(self));
    }
}
