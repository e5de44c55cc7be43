//! Pauses are set at the home. Each shard's claims read a copy, which stays as it is while the home is away.

use std::time::Duration;

use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork};
use graphpg_events_pg::{Database, DatabaseError};

const INTERVAL: Duration = Duration::from_secs(1);

/// Endpoints are only at the home, and there can be very many.
const NAMES: &str = "SELECT ARRAY(SELECT name FROM @schema@.paused WHERE name !~ '^ep_[0-9a-f]{32}$' ORDER BY name) AS names";

pub async fn copy_pauses(home: &Database, shard: &Database) -> Result<(), DatabaseError> {
    let names = async |database: &Database| -> Result<Vec<String>, DatabaseError> {
        Ok(database.query_one(NAMES, &[]).await?.try_get("names")?)
    };
    if names(home).await? == names(shard).await? {
        return Ok(());
    }
    // The home is read again under the lock, so that an older reading never overwrites a newer one.
    let mut session = shard.session().await?;
    session.begin().await?;
    session
        .query(
            "SELECT pg_advisory_xact_lock(hashtextextended($1 || ' pauses', 0))",
            &[&shard.schema()],
        )
        .await?;
    let sql = "WITH ended AS (DELETE FROM @schema@.paused WHERE name <> ALL ($1)),
            begun AS (INSERT INTO @schema@.paused (name) SELECT unnest($1) ON CONFLICT DO NOTHING)
        SELECT @schema@.wake()";
    session.query(sql, &[&names(home).await?]).await?;
    session.commit().await
}

/// This actor keeps one shard's copy up to date.
pub struct PauseCopier {
    pub home: Database,
    pub shard: Database,
}

impl PeriodicWork for PauseCopier {
    const ACTOR: &'static str = "PauseCopier";
    const TASK: &'static str = "copy the pauses from the home";

    type Error = DatabaseError;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        heartbeat.beat_during(copy_pauses(&self.home, &self.shard)).await
    }

    fn pause(&self, _: LastRound) -> Duration {
        INTERVAL
    }
}
