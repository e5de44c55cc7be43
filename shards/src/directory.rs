//! The directory lists the shards: those that the file names, or the workers that Citus has now.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use graphpg_events_config::Shards;
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::{Database, DatabaseError};
use parking_lot::Mutex;

/// How long a database gets to say which it is. One that is slower is asked again before it joins.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

const WORKERS: &str = "SELECT nodename, nodeport, NOT shouldhaveshards AS is_leaving, EXISTS (
        SELECT FROM pg_dist_placement p JOIN pg_dist_shard USING (shardid) JOIN pg_dist_partition USING (logicalrelid)
        WHERE p.groupid = n.groupid AND repmodel <> 't') AS has_rows
    FROM pg_dist_node n WHERE noderole = 'primary' AND groupid <> 0 ORDER BY nodeid";

#[derive(Debug, thiserror::Error)]
pub enum ShardsError {
    #[error("the variable in the connection string of shard {0} is unset: set it")]
    Unset(String),
    #[error(
        "the file says `shards: citus`, but the database of DATABASE_URL is not a coordinator of Citus: point it at one"
    )]
    NoCoordinator,
    #[error(
        "{0} and {1} are the same database: name each only once. The home needs no entry under `shards`"
    )]
    Same(String, String),
    #[error(transparent)]
    Database(#[from] DatabaseError),
}

#[derive(Clone)]
pub struct Shard {
    pub name: String,
    pub database: Database,
    /// Whether Citus is moving its rows to other workers.
    pub is_leaving: bool,
    /// Whether Citus has rows of a distributed table on it. A shard that the file names always counts as having some.
    pub has_rows: bool,
}

#[derive(Clone)]
pub struct Directory {
    home: Database,
    shards: Option<Shards>,
    /// Each shard keeps its pool from one listing to the next.
    pools: Arc<Mutex<BTreeMap<String, Database>>>,
}

impl Directory {
    /// Each shard is used for the same workload as `home`, and under the same limit on connections.
    pub fn of(home: &Database, shards: Option<&Shards>) -> Self {
        Self { home: home.clone(), shards: shards.cloned(), pools: Arc::default() }
    }

    /// The shards as they are now, without the home. Only under Citus does this ask a database.
    pub async fn list(&self) -> Result<Vec<Shard>, ShardsError> {
        match &self.shards {
            None => Ok(Vec::new()),
            Some(Shards::Listed(targets)) => targets
                .keys()
                .map(|name| self.named(name).ok_or(ShardsError::Unset(name.clone())))
                .collect(),
            Some(Shards::Citus) => self.workers().await,
        }
    }

    pub fn home(&self) -> &Database {
        &self.home
    }

    /// Whether the file names the shards.
    pub(crate) fn is_listed(&self) -> bool {
        matches!(self.shards, Some(Shards::Listed(_)))
    }

    /// The shard that the file has under this name.
    pub fn named(&self, name: &str) -> Option<Shard> {
        let Some(Shards::Listed(targets)) = &self.shards else { return None };
        Some(self.shard(name.into(), targets.get(name)?.clone()?))
    }

    fn shard(&self, name: String, target: Target) -> Shard {
        let new_pool = || self.home.sibling(target);
        let database = self.pools.lock().entry(name.clone()).or_insert_with(new_pool).clone();
        Shard { name, database, is_leaving: false, has_rows: true }
    }

    async fn workers(&self) -> Result<Vec<Shard>, ShardsError> {
        let has_citus = "SELECT WHERE to_regclass('pg_catalog.pg_dist_node') IS NOT NULL";
        if self.home.query(has_citus, &[]).await?.is_empty()
            || self
                .home
                .query("SELECT FROM pg_dist_local_group WHERE groupid = 0", &[])
                .await?
                .is_empty()
        {
            return Err(ShardsError::NoCoordinator);
        }
        let mut workers = Vec::new();
        for row in self.home.query(WORKERS, &[]).await? {
            let worker = || -> Result<Shard, DatabaseError> {
                let (host, port): (&str, i32) =
                    (row.try_get("nodename")?, row.try_get("nodeport")?);
                let shard =
                    self.shard(format!("{host}:{port}"), self.home.target().at(host, port)?);
                Ok(Shard {
                    is_leaving: row.try_get("is_leaving")?,
                    has_rows: row.try_get("has_rows")?,
                    ..shard
                })
            };
            workers.push(worker()?);
        }
        Ok(workers)
    }

    /// Refuses two names for one database, among those that answer now. Citus makes sure of that itself.
    pub async fn check_distinct(&self) -> Result<(), ShardsError> {
        self.check_pairs(|_| true).await
    }

    /// The same, but only if one of the two names is this shard's.
    pub async fn check_distinct_from_others(&self, shard: &str) -> Result<(), ShardsError> {
        self.check_pairs(|name| name.strip_prefix("shard ") == Some(shard)).await
    }

    async fn check_pairs(&self, matters: impl Fn(&str) -> bool) -> Result<(), ShardsError> {
        if !self.is_listed() {
            return Ok(());
        }
        let shards = self
            .list()
            .await?
            .into_iter()
            .map(|shard| (format!("shard {}", shard.name), shard.database));
        let all =
            Vec::from_iter([("the home".to_owned(), self.home.clone())].into_iter().chain(shards));
        let identities = join_all(all.iter().map(|(_, database)| identity(database))).await;
        let mut names = HashMap::new();
        for ((name, database), identity) in all.iter().zip(identities) {
            for known_as in identity.into_iter().chain([database.target().place().to_owned()]) {
                if let Some(other) = names.insert(known_as, name)
                    && (matters(other) || matters(name))
                {
                    return Err(ShardsError::Same(other.clone(), name.clone()));
                }
            }
        }
        Ok(())
    }
}

/// What `database_identity()` returns, for a database that may have no outbox yet.
async fn identity(database: &Database) -> Option<String> {
    let sql = "SELECT concat(oid, '/', extract(epoch FROM pg_postmaster_start_time())) AS identity FROM pg_database WHERE datname = current_database()";
    let row =
        tokio::time::timeout(TIME_TO_ANSWER, database.query_one(sql, &[])).await.ok()?.ok()?;
    row.try_get("identity").ok()
}
