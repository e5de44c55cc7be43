//! The events behind a key in retry are parked, and the engine unparks them when the key's head ends.
//! If an operator's UPDATE ends the head instead, this actor finds the key again.

use std::time::Duration;

use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork};
use graphpg_events_pg::{Database, DatabaseError};

const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const DEADLINE: Duration = Duration::from_secs(120);

pub struct ForgottenKeys {
    database: Database,
}

impl ForgottenKeys {
    pub fn new(database: &Database) -> Self {
        Self { database: database.with_deadline(DEADLINE) }
    }
}

impl PeriodicWork for ForgottenKeys {
    const ACTOR: &'static str = "ForgottenKeys";
    const TASK: &'static str = "look for keys that wait for nothing";

    type Error = DatabaseError;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        let unpark = self.database.query("SELECT @schema@.unpark_forgotten_keys()", &[]);
        heartbeat.beat_during(unpark).await.map(drop)
    }

    /// However many keys are in retry, this takes little of one connection's time.
    fn pause(&self, last: LastRound) -> Duration {
        (last.took * 50).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}
