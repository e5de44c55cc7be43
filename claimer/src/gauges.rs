//! The Gauges actor measures the backlog every few seconds, so that a scrape does not have to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork, metric};
use graphpg_events_pg::{Database, DatabaseError};

const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const DEADLINE: Duration = Duration::from_secs(120);
/// Anyone who may call `schedule()` can make up names, and each name adds series to the metrics.
const MAX_UNKNOWN_NAMES: usize = 100;

pub struct Gauges {
    database: Database,
    /// The trigger names that have gauges.
    names: BTreeSet<String>,
    max_names: usize,
}

/// The pending events of one trigger name.
#[derive(Clone, Copy, Default)]
struct Backlog {
    events: f64,
    oldest_due_seconds: f64,
}

impl Gauges {
    /// `names` are reported even when they have no events.
    pub fn new(database: &Database, names: &[String]) -> Self {
        Self {
            database: database.with_deadline(DEADLINE),
            names: names.iter().cloned().collect(),
            max_names: names.len() + MAX_UNKNOWN_NAMES,
        }
    }

    async fn measure(&self) -> Result<BTreeMap<String, Backlog>, DatabaseError> {
        let mut backlogs = BTreeMap::new();
        for row in self.database.query("SELECT * FROM @schema@.measure_backlog()", &[]).await? {
            let backlog = Backlog {
                events: row.try_get("events")?,
                oldest_due_seconds: row.try_get("oldest_due_seconds")?,
            };
            backlogs.insert(row.try_get("name")?, backlog);
        }
        Ok(backlogs)
    }
}

impl PeriodicWork for Gauges {
    const ACTOR: &'static str = "Gauges";
    const TASK: &'static str = "measure the backlog";

    type Error = DatabaseError;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        let backlogs = heartbeat.beat_during(self.measure()).await?;
        for name in backlogs.keys() {
            if self.names.len() < self.max_names {
                self.names.insert(name.clone());
            }
        }
        for name in &self.names {
            let backlog = backlogs.get(name).copied().unwrap_or_default();
            metrics::gauge!(metric::BACKLOG, metric::of_trigger(name)).set(backlog.events);
            metrics::gauge!(metric::OLDEST_DUE, metric::of_trigger(name))
                .set(backlog.oldest_due_seconds);
        }
        Ok(())
    }

    /// Counting a large backlog takes at most a thirtieth of one connection's time.
    fn pause(&self, last: LastRound) -> Duration {
        (last.took * 30).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}
