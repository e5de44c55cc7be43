//! The Sealer seals what SQL has stored in the clear, and moves everything to a new key.

use std::time::Duration;

use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork};
use graphpg_events_pg::Database;
use graphpg_events_sealing::{Keys, OpenError};

use crate::store::{SealingError, choose_key, move_endpoints};

const INTERVAL: Duration = Duration::from_secs(3);

pub struct Sealer {
    database: Database,
    keys: Keys,
    /// The id of the key that it last sealed with.
    key_id: Option<String>,
    reported_failure: Option<(String, OpenError)>,
}

impl Sealer {
    pub fn new(database: Database, keys: Keys) -> Self {
        Self { database, keys, key_id: None, reported_failure: None }
    }

    async fn seal_all(&mut self) -> Result<(), SealingError> {
        let chosen = choose_key(&mut self.database.session().await?, &self.keys).await?;
        let Some(key) = chosen else { return Ok(()) };
        if self.key_id.replace(key.id().into()).as_deref() != Some(key.id()) {
            tracing::info!("sealing endpoints with the key {}", key.id());
        }
        let mut others = self.keys.ids();
        others.retain(|id| id != key.id());
        others.push("clear".into());
        let moved =
            move_endpoints(&self.database, &others, |one| one.seal(key, &self.keys)).await?;
        if let Some((id, error)) = &moved.first_failure
            && moved.first_failure != self.reported_failure
        {
            tracing::warn!("cannot move all of endpoint {id} to the key {}: {error}", key.id());
        }
        self.reported_failure = moved.first_failure;
        Ok(())
    }
}

impl PeriodicWork for Sealer {
    const ACTOR: &'static str = "Sealer";
    const TASK: &'static str = "seal the endpoints' secrets";

    type Error = SealingError;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), SealingError> {
        heartbeat.beat_during(self.seal_all()).await
    }

    fn pause(&self, last: LastRound) -> Duration {
        last.backoff.unwrap_or(INTERVAL)
    }
}
