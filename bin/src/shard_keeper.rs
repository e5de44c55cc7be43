//! The ShardKeeper gives each shard a thread for its actors, so that one which is slow or away delays no other.
//! Under Citus it also follows the workers that come and go.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use actix::{Arbiter, Recipient};
use actix_rt::task::JoinHandle;
use actix_rt::time::sleep;
use futures_util::future::join_all;
use graphpg_events_config::Config;
use graphpg_events_outbox::messages::Stop;
use graphpg_events_outbox::{Outage, metric};
use graphpg_events_pg::{Database, PRIMARY_PROBE};
use graphpg_events_shards::{Directory, Shard};
use tokio::sync::{oneshot, watch};

use crate::actors::{Actors, Prepared, Shared};
use crate::error::Error;
use crate::telemetry::start_outbox_at_zero;

const LIST_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// How long a shard waits to try again, after it has been refused for a reason that waiting seldom cures.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) enum Ending {
    Stop,
    /// A reload has started other actors. The receiver tells when the process is stopping.
    Retire(watch::Receiver<bool>),
}

pub(crate) struct ShardKeeper {
    threads: Rc<RefCell<BTreeMap<String, ShardThread>>>,
    follower: JoinHandle<()>,
}

struct ShardThread {
    database: Database,
    watcher: Arc<OnceLock<Recipient<Stop>>>,
    end: oneshot::Sender<Ending>,
    has_ended: oneshot::Receiver<()>,
}

/// What a shard's thread works with.
struct Membership {
    name: String,
    database: Database,
    directory: Directory,
    config: Arc<Config>,
    shared: Shared,
    watcher: Arc<OnceLock<Recipient<Stop>>>,
    previous_watcher: Option<Recipient<Stop>>,
}

impl ShardKeeper {
    pub(crate) fn start(
        directory: Directory,
        config: &Config,
        shared: Shared,
        previous: Option<&Self>,
    ) -> Self {
        let config = Arc::new(config.for_shard());
        let mut previous_watchers = BTreeMap::new();
        for (name, thread) in previous
            .map(|previous| previous.threads.borrow())
            .iter()
            .flat_map(|threads| threads.iter())
        {
            previous_watchers
                .extend(thread.watcher.get().map(|watcher| (name.clone(), watcher.clone())));
        }
        let threads = Rc::<RefCell<BTreeMap<_, _>>>::default();
        let followed = threads.clone();
        let follow = async move {
            let mut outage = Outage::default();
            loop {
                match directory.list().await {
                    Ok(shards) => {
                        outage.ended("list the shards");
                        for Shard { name, database, .. } in shards.iter().cloned() {
                            followed.borrow_mut().entry(name.clone()).or_insert_with(|| {
                                let (directory, config, shared) =
                                    (directory.clone(), config.clone(), shared.clone());
                                let previous_watcher = previous_watchers.remove(&name);
                                ShardThread::start(Membership {
                                    name,
                                    database,
                                    directory,
                                    config,
                                    shared,
                                    watcher: Arc::default(),
                                    previous_watcher,
                                })
                            });
                        }
                        let_go_of_removed(&followed, &shards).await;
                    }
                    Err(error) => drop(outage.failed("list the shards", &error)),
                }
                sleep(LIST_INTERVAL).await;
            }
        };
        Self { threads, follower: actix_rt::spawn(follow) }
    }

    pub(crate) async fn end(self, ending: Ending) {
        self.follower.abort();
        join_all(self.threads.take().into_values().map(|thread| thread.end(ending.clone()))).await;
    }
}

/// A worker that Citus has removed is still delivered from, until it is empty or is switched off.
async fn let_go_of_removed(threads: &RefCell<BTreeMap<String, ShardThread>>, listed: &[Shard]) {
    let is_removed = |name: &String| listed.iter().all(|shard| shard.name != *name);
    let removed = Vec::from_iter(
        threads
            .borrow()
            .iter()
            .filter(|(name, _)| is_removed(name))
            .map(|(name, thread)| (name.clone(), thread.database.clone())),
    );
    for (name, database) in removed {
        if database
            .query("SELECT FROM @schema@.backlog(1)", &[])
            .await
            .is_ok_and(|rows| !rows.is_empty())
        {
            continue;
        }
        tracing::info!("leaving {name}, which is no longer a worker");
        if let Some(thread) = threads.borrow_mut().remove(&name) {
            actix_rt::spawn(thread.end(Ending::Stop));
        }
    }
}

impl ShardThread {
    fn start(membership: Membership) -> Self {
        let ((end, ending), (ended, has_ended)) = (oneshot::channel(), oneshot::channel());
        let thread = Self {
            database: membership.database.clone(),
            watcher: membership.watcher.clone(),
            end,
            has_ended,
        };
        Arbiter::new().spawn_fn(move || {
            actix_rt::spawn(async move {
                metric::name_database(Some(&membership.name));
                // Every task of this thread is the shard's, so the span stays entered for all their logs.
                let _span = tracing::error_span!("shard", name = membership.name).entered();
                membership.run(ending).await;
                ended.send(()).ok();
                Arbiter::current().stop();
            });
        });
        thread
    }

    async fn end(self, ending: Ending) {
        self.end.send(ending).ok();
        self.has_ended.await.ok();
    }
}

impl Membership {
    async fn run(&self, mut ending: oneshot::Receiver<Ending>) {
        start_outbox_at_zero(&self.config);
        let is_up = metrics::gauge!(metric::SHARD_UP, metric::of_outbox());
        is_up.increment(0);
        let mut outage = Outage::default();
        loop {
            let prepared = tokio::select! {
                prepared = self.prepare() => prepared,
                _ = &mut ending => return,
            };
            // Once begun, a start is finished, because actors that are dropped half way would count as stuck.
            let started = async {
                prepared?.start(Some(&self.name), &self.shared, self.previous_watcher.clone()).await
            };
            let error = match started.await {
                Ok(mut actors) => {
                    self.watcher.set(actors.watcher.clone()).ok();
                    let error = tokio::select! {
                        error = self.follow_health(&mut actors, &is_up) => error,
                        ending = &mut ending => return match ending {
                            Ok(Ending::Retire(stopping)) => actors.retire(stopping).await,
                            _ => actors.stop().await,
                        },
                    };
                    actors.stop().await;
                    error
                }
                Err(error) => error,
            };
            is_up.set(0);
            outage.failed("join", &error);
            tokio::select! {
                () = sleep(PAUSE_AFTER_REFUSAL) => {}
                _ = &mut ending => return,
            }
        }
    }

    /// Waits for the shard to answer, since only then can it be told from the other databases.
    async fn prepare(&self) -> Result<Prepared, Error> {
        let mut outage = Outage::default();
        let mut was_away = false;
        while let Err(error) = self.database.query(PRIMARY_PROBE, &[]).await {
            metrics::gauge!(metric::SHARD_UP, metric::of_outbox()).set(0);
            was_away = true;
            sleep(outage.failed("reach the shard", &error)).await;
        }
        if was_away {
            self.directory.check_distinct().await?;
        }
        Prepared::new(self.config.clone(), self.database.target().clone(), &self.shared).await
    }

    /// Keeps the gauge true. It returns only if the engine must no longer use the database.
    async fn follow_health(&self, actors: &mut Actors, is_up: &metrics::Gauge) -> Error {
        let (probe, mut is_ready) = (self.database.with_deadline(PROBE_INTERVAL), false);
        loop {
            tokio::select! {
                readiness = actors.readiness_changed() => match readiness {
                    Ok(readiness) => is_ready = readiness,
                    Err(error) => return error,
                },
                () = sleep(PROBE_INTERVAL) => {}
            }
            is_up.set(u8::from(is_ready && probe.query(PRIMARY_PROBE, &[]).await.is_ok()));
        }
    }
}
