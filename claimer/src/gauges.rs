//! The actor that measures the backlog, so that a scrape does not have to.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use actix::{Actor, AsyncContext, Context, WrapFuture};
use graphpg_events_outbox::{Outage, metric};
use graphpg_events_pg::{Database, DatabaseError};

const INTERVAL: Duration = Duration::from_secs(3);
const TASK: &str = "measure the backlog";
/// Anyone who may call `schedule()` can make up names.
const MOST_UNKNOWN_NAMES: usize = 100;

#[derive(Clone)]
pub struct Gauges {
    database: Database,
    names: BTreeSet<String>,
    most_names: usize,
}

impl Gauges {
    /// `names` are reported even when they have no events.
    pub fn new(database: &Database, names: &[String]) -> Self {
        let database = database.with_deadline(Duration::from_secs(120));
        Self {
            database,
            names: names.iter().cloned().collect(),
            most_names: names.len() + MOST_UNKNOWN_NAMES,
        }
    }

    async fn run(mut self) {
        let mut outage = Outage::default();
        loop {
            let started = Instant::now();
            match self.run_once().await {
                Ok(()) => outage.ended(TASK),
                Err(error) => drop(outage.failed(TASK, &error)),
            }
            // Counting a large backlog takes a thirtieth of one connection's time at most.
            actix_rt::time::sleep(
                (started.elapsed() * 30).clamp(INTERVAL, Duration::from_secs(120)),
            )
            .await;
        }
    }

    async fn run_once(&mut self) -> Result<(), DatabaseError> {
        let sql = "SELECT trigger_name, sum(events)::float8, coalesce(date_part('epoch', now() - min(oldest_due)), 0)
                   FROM @schema@.backlog(NULL) GROUP BY 1";
        let rows = self.database.query(sql, &[]).await?;
        for row in &rows {
            if self.names.len() < self.most_names {
                self.names.insert(row.get(0));
            }
        }
        for name in &self.names {
            let row = rows.iter().find(|row| row.get::<_, &str>(0) == name);
            for (column, gauge) in [(1, metric::BACKLOG), (2, metric::OLDEST_DUE)] {
                metrics::gauge!(gauge, metric::TRIGGER => name.clone())
                    .set(row.map_or(0.0, |row| row.get(column)));
            }
        }
        Ok(())
    }
}

impl Actor for Gauges {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.spawn(self.clone().run().into_actor(self));
    }
}
