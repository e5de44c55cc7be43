//! The engine is the actors of the home and of every shard, and the Dispatchers that they share.

use std::sync::Arc;

use futures_util::future::join_all;
use graphpg_events_capture::Start;
use graphpg_events_claimer::Budgets;
use graphpg_events_config::{Config, Shards};
use graphpg_events_dispatcher::Threads;
use graphpg_events_fetching::Board;
use graphpg_events_outbox::{Heartbeats, PeriodicWork};
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::{Database, Workload};
use graphpg_events_shards::Directory;

use crate::actors::{Actors, Prepared, Shared};
use crate::cli::Mode;
use crate::error::Error;
use crate::shard_keeper::ShardKeeper;
use crate::shard_thread::Ending;
use crate::startup::check_shards;

pub(crate) struct Engine {
    home: Actors,
    shards: Option<ShardKeeper>,
    /// Whether the home has become ready, and the shards are still to be waited for.
    awaits_shards: bool,
}

fn share(
    config: &Config,
    home: Database,
    mode: Mode,
    start: Start,
    heartbeats: &Heartbeats,
    board: Board,
) -> Result<Shared, Error> {
    Ok(Shared {
        mode,
        start,
        heartbeats: heartbeats.clone(),
        dispatchers: Threads::start(config.dispatcher.clone(), heartbeats)?,
        budgets: Budgets::new(&config.claimer),
        board,
        home,
    })
}

impl Engine {
    /// Starts a service's engine, and waits for the home if that is away. Each shard joins when it can. There is no
    /// engine if the process is asked to `stop` first.
    ///
    /// At a reload, the `previous` engine goes on delivering meanwhile. If this fails, it is left as it was.
    pub(crate) async fn start(
        config: Arc<Config>,
        database: Database,
        mode: Mode,
        heartbeats: &Heartbeats,
        board: Board,
        previous: Option<&Self>,
        stop: impl Future<Output = ()>,
    ) -> Result<Option<Self>, Error> {
        let shared = share(&config, database, mode, Start::Service, heartbeats, board)?;
        let directory =
            Directory::of(&shared.home.for_workload(Workload::Upkeep), config.shards.as_ref());
        let keep_shards = || {
            let previous = previous.and_then(|engine| engine.shards.as_ref());
            config
                .shards
                .as_ref()
                .map(|_| ShardKeeper::start(directory.clone(), &config, shared.clone(), previous))
        };
        let mut shards = None;
        let start_home = async {
            check_shards(&directory, &config, mode).await?;
            // Shards need not wait for the home, unless they are delivering already.
            if previous.is_none() {
                shards = keep_shards();
            }
            let prepared = Prepared::new(config.clone(), &shared.home, &shared).await?;
            prepared.start(None, &shared, previous.map(|engine| engine.home.watcher.clone())).await
        };
        let home = tokio::select! {
            home = start_home => home.map(Some),
            () = stop => Ok(None),
        };
        if let Ok(Some(home)) = home {
            return Ok(Some(Self {
                home,
                shards: shards.or_else(keep_shards),
                awaits_shards: false,
            }));
        }
        join_all(shards.map(|shards| shards.end(Ending::Stop))).await;
        home.and(Ok(None))
    }

    /// The engine becomes ready when the home and every shard that answers capture. After that it follows the home
    /// alone, because one shard's trouble must not take every instance's API out of service.
    pub(crate) async fn readiness_changed(&mut self) -> Result<bool, Error> {
        loop {
            tokio::select! {
                is_ready = self.home.readiness_changed() => {
                    self.awaits_shards = is_ready?;
                    if !self.awaits_shards {
                        return Ok(false);
                    }
                }
                _ = join_all(self.shards.iter().map(ShardKeeper::until_all_capture)), if self.awaits_shards => {
                    self.awaits_shards = false;
                    return Ok(true);
                }
            }
        }
    }

    pub(crate) async fn stop(self) {
        tokio::join!(
            self.home.stop(),
            join_all(self.shards.map(|shards| shards.end(Ending::Stop)))
        );
    }

    /// Makes way for the engine that a reload has started.
    pub(crate) async fn retire(self, stopping: tokio::sync::watch::Receiver<bool>) {
        let shards = self.shards.map(|shards| shards.end(Ending::Retire(stopping.clone())));
        tokio::join!(self.home.retire(stopping), join_all(shards));
    }
}

/// Installs everywhere, and gives what is due its attempt, unless the process is asked to `stop` first. A shard that
/// fails keeps no other from its turn.
pub(crate) async fn run_once(
    config: Arc<Config>,
    target: Target,
    mode: Mode,
    stop: impl Future<Output = ()>,
) -> Result<(), Error> {
    let database = Database::new(target, &config.schema, config.max_connections);
    let shared =
        share(&config, database, mode, Start::Once, &Heartbeats::default(), Board::default())?;
    let (mut started, mut failures) = (Vec::new(), Vec::new());
    let work = async {
        let directory =
            Directory::of(&shared.home.for_workload(Workload::Upkeep), config.shards.as_ref());
        directory.check_distinct().await?;
        // The workers of Citus need their outboxes before the coordinator installs a trigger. Other shards
        // need the home for its pauses, and so that it is known as one.
        let is_citus = matches!(config.shards, Some(Shards::Citus));
        let prepare_home = || Prepared::new(config.clone(), &shared.home, &shared);
        let home = if is_citus { None } else { Some(prepare_home().await?) };
        let mut shards = Vec::new();
        for shard in directory.list().await? {
            match Prepared::new(Arc::new(config.for_shard()), &shard.database, &shared).await {
                Ok(prepared) => shards.push((shard.name, prepared)),
                Err(error) => failures.push((shard.name, error.to_string())),
            }
        }
        let home = match home {
            Some(home) => home,
            None => prepare_home().await?,
        };

        for (name, prepared) in shards {
            let heartbeat = shared.heartbeats.register("Forwarder");
            let deliver = async {
                prepared.forwarder(&name, &shared).round(&heartbeat).await?;
                let actors = started.push_mut(prepared.start(Some(&name), &shared, None).await?);
                actors.deliver_what_is_due().await
            };
            if let Err(error) = deliver.await {
                failures.push((name, error.to_string()));
            }
        }
        started.push_mut(home.start(None, &shared, None).await?).deliver_what_is_due().await
    };
    let result = tokio::select! {
        result = work => result,
        () = stop => Ok(()),
    };
    join_all(started.into_iter().map(Actors::stop)).await;
    result.and(Error::of_shards(failures))
}
