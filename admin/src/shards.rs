//! With shards, the operator's calls cover the home and every shard. A shard that fails is left out and noted,
//! so that the others can still be seen. A tenant's things are all at the home.

use std::fmt;

use futures_util::future::join_all;
use graphpg_events_capture::Role;
use graphpg_events_pg::DatabaseError;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::handle::{Admin, Unreached};
use crate::scope::{Operator, Scope};
use crate::tally::Tally;

/// Counting a shard's events stops here.
const MAX_COUNTED: i64 = 100_000;

#[derive(Serialize)]
pub struct ShardStatus {
    pub name: String,
    pub state: ShardState,
    /// A shard that was not reached has none.
    #[serde(flatten)]
    pub figures: Option<ShardFigures>,
}

#[derive(Serialize, Deserialize)]
pub struct ShardFigures {
    /// This includes the messages that wait to be forwarded to the home.
    pub pending: Tally,
    pub dead: Tally,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ShardState {
    Up,
    Unreached,
    /// Citus is to remove it, and it still has rows or events that are pending or dead.
    Draining,
    Empty,
}

impl fmt::Display for ShardState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Up => "up",
            Self::Unreached => "not reached",
            Self::Draining => "draining",
            Self::Empty => "empty, and safe to remove",
        })
    }
}

impl<S: Scope> Admin<S> {
    /// Does the same work on the home and on each shard, all at once. The home's result comes first.
    pub(crate) async fn on_each<T>(
        &self,
        work: impl AsyncFn(&Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut outboxes = vec![self.clone()];
        if self.scope.tenant().is_none() && self.shard.is_none() {
            for shard in self.directory.list().await? {
                // A shard that hangs would otherwise be waited for at every step.
                if !self.unreached.lock().contains_key(&shard.name) {
                    outboxes.push(Self {
                        database: shard.database.clone(),
                        transaction: None,
                        shard: Some(shard),
                        ..self.clone()
                    });
                }
            }
        }
        let results = join_all(
            outboxes.iter().map(async |outbox| outbox.unless_unreached(work(outbox).await)),
        )
        .await;
        results.into_iter().filter_map(Result::transpose).collect()
    }

    /// Turns a shard's failure into a note. The home's failure stays one.
    pub(crate) fn unless_unreached<T>(&self, result: Result<T, Error>) -> Result<Option<T>, Error> {
        match (result, &self.shard) {
            (Err(Error::Database(error)), Some(shard)) => {
                self.unreached.lock().insert(shard.name.clone(), error.to_string());
                Ok(None)
            }
            (result, _) => result.map(Some),
        }
    }

    /// Whether every trigger of the file belongs in this database. A home has only those whose tables it has,
    /// and a worker of Citus is given its triggers by the coordinator.
    pub(crate) fn installs_every_trigger(&self) -> bool {
        match self.config.capture.role {
            Role::Home => self.shard.is_some(),
            _ => self.shard.is_none(),
        }
    }
}

impl Admin<Operator> {
    /// A handle on the same connections that gives every shard a new chance.
    pub fn retrying_shards(&self) -> Self {
        Self { unreached: Unreached::default(), ..self.clone() }
    }

    /// The shards that this handle's calls have had to leave out, each with the cause.
    pub fn unreached(&self) -> Vec<(String, String)> {
        self.unreached.lock().clone().into_iter().collect()
    }

    pub(crate) async fn shard_statuses(&self) -> Result<Vec<ShardStatus>, Error> {
        let mut statuses =
            Vec::from_iter(self.on_each(Self::shard_status).await?.into_iter().flatten());
        for (name, _) in self.unreached() {
            statuses.push(ShardStatus { name, state: ShardState::Unreached, figures: None });
        }
        statuses.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(statuses)
    }

    async fn shard_status(&self) -> Result<Option<ShardStatus>, Error> {
        let Some(shard) = &self.shard else { return Ok(None) };
        let figures: ShardFigures = self
            .rows(include_str!("sql/shard.sql"), &[&MAX_COUNTED])
            .await?
            .pop()
            .ok_or(DatabaseError::NoRow)?;
        let state = if !shard.is_leaving {
            ShardState::Up
        } else if shard.has_rows || figures.pending.count + figures.dead.count > 0 {
            ShardState::Draining
        } else {
            ShardState::Empty
        };
        Ok(Some(ShardStatus { name: shard.name.clone(), state, figures: Some(figures) }))
    }
}
