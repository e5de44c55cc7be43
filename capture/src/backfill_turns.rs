//! With shards, the databases take turns in a backfill. The home notes each turn that has ended, so that a
//! backfill which fails on one shard is not begun again on the others.

use graphpg_events_pg::{Database, DatabaseError};

use crate::backfill::hash_of_condition;

pub struct BackfillTurns {
    home: Database,
    trigger: String,
    condition_hash: String,
}

impl BackfillTurns {
    pub fn new(home: &Database, trigger: &str, condition: Option<&str>) -> Self {
        Self {
            home: home.clone(),
            trigger: trigger.into(),
            condition_hash: hash_of_condition(condition),
        }
    }

    pub async fn has_ended(&self, database: &str) -> Result<bool, DatabaseError> {
        let sql = "SELECT FROM @schema@.backfilled WHERE name = $1 AND condition_hash = $2 AND database = $3";
        let rows = self.home.query(sql, &[&self.trigger, &self.condition_hash, &database]).await?;
        Ok(!rows.is_empty())
    }

    pub async fn end(&self, database: &str) -> Result<(), DatabaseError> {
        let sql = "INSERT INTO @schema@.backfilled (name, condition_hash, database) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        self.home.query(sql, &[&self.trigger, &self.condition_hash, &database]).await.map(drop)
    }

    /// Lets the next backfill start from the beginning.
    pub async fn forget(&self) -> Result<(), DatabaseError> {
        let sql = "DELETE FROM @schema@.backfilled WHERE name = $1 AND condition_hash = $2";
        self.home.query(sql, &[&self.trigger, &self.condition_hash]).await.map(drop)
    }
}
