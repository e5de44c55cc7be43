//! The ShardKeeper gives each shard a thread for its actors, so that one which is slow or away delays no other.
//! Under Citus it also follows the workers that come and go.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_rt::task::JoinHandle;
use actix_rt::time::sleep;
use futures_util::future::join_all;
use graphpg_events_config::{Config, Shards};
use graphpg_events_outbox::Outage;
use graphpg_events_pg::{Database, PRIMARY_PROBE};
use graphpg_events_shards::Directory;

use crate::actors::Shared;
use crate::shard_thread::{Ending, Handover, Membership, ShardThread};

const LIST_INTERVAL: Duration = Duration::from_secs(2);
const READINESS_INTERVAL: Duration = Duration::from_millis(100);
/// A removed worker that has not answered for this long is taken to be switched off.
const PATIENCE_WITH_REMOVED: Duration = Duration::from_secs(600);

type Threads = Rc<RefCell<BTreeMap<String, ShardThread>>>;

pub(crate) struct ShardKeeper {
    threads: Threads,
    /// Whether the shards have been listed, so that each has its thread.
    has_listed: Rc<Cell<bool>>,
    follower: JoinHandle<()>,
}

/// Keeps the threads in step with the list of shards.
struct Follower {
    threads: Threads,
    has_listed: Rc<Cell<bool>>,
    directory: Directory,
    config: Arc<Config>,
    shared: Shared,
    /// What the threads from before a reload pass on.
    handovers: BTreeMap<String, Handover>,
    /// For each removed worker, when it was last known to have events.
    last_seen_busy: BTreeMap<String, Instant>,
}

impl ShardKeeper {
    pub(crate) fn start(
        directory: Directory,
        config: &Config,
        shared: Shared,
        previous: Option<&Self>,
    ) -> Self {
        let (threads, has_listed) = (Threads::default(), Rc::<Cell<bool>>::default());
        let mut follower = Follower {
            threads: threads.clone(),
            has_listed: has_listed.clone(),
            directory,
            config: Arc::new(config.for_shard()),
            shared,
            handovers: BTreeMap::new(),
            last_seen_busy: BTreeMap::new(),
        };
        if let Some(previous) = previous {
            for (name, thread) in previous.threads.borrow().iter() {
                follower.handovers.insert(name.clone(), thread.handover());
                // A removed worker that still has events is in no list.
                if matches!(config.shards, Some(Shards::Citus)) {
                    follower.keep(name, &thread.database);
                }
            }
        }
        Self { threads, has_listed, follower: actix_rt::spawn(follower.run()) }
    }

    /// Waits until every shard that answers captures. One that does not answer takes no writes either.
    pub(crate) async fn until_all_capture(&self) {
        while !self.has_listed.get() || self.misses_writes().await {
            sleep(READINESS_INTERVAL).await;
        }
    }

    async fn misses_writes(&self) -> bool {
        let lacking = Vec::from_iter(
            self.threads
                .borrow()
                .values()
                .filter(|thread| !thread.captures())
                .map(|thread| thread.database.clone()),
        );
        let answers = join_all(lacking.iter().map(|shard| shard.query(PRIMARY_PROBE, &[]))).await;
        answers.iter().any(Result::is_ok)
    }

    pub(crate) async fn end(self, ending: Ending) {
        self.follower.abort();
        join_all(self.threads.take().into_values().map(|thread| thread.end(ending.clone()))).await;
    }
}

impl Follower {
    async fn run(mut self) {
        let mut outage = Outage::default();
        loop {
            match self.directory.list().await {
                Ok(shards) => {
                    outage.ended("list the shards");
                    for shard in &shards {
                        self.keep(&shard.name, &shard.database);
                        self.last_seen_busy.remove(&shard.name);
                    }
                    self.handovers.clear();
                    self.has_listed.set(true);
                    let names = Vec::from_iter(self.threads.borrow().keys().cloned());
                    for name in
                        names.iter().filter(|name| shards.iter().all(|shard| shard.name != **name))
                    {
                        self.let_go_once_empty(name).await;
                    }
                }
                Err(error) => _ = outage.failed("list the shards", &error),
            }
            sleep(LIST_INTERVAL).await;
        }
    }

    /// Starts a shard's thread, unless it has one.
    fn keep(&mut self, name: &str, database: &Database) {
        self.threads.borrow_mut().entry(name.into()).or_insert_with(|| {
            let membership = Membership {
                name: name.into(),
                database: database.clone(),
                directory: self.directory.clone(),
                config: self.config.clone(),
                shared: self.shared.clone(),
                captures: Arc::default(),
            };
            ShardThread::start(membership, self.handovers.remove(name))
        });
    }

    /// A worker that Citus has removed is still delivered from, until it is empty or is switched off.
    async fn let_go_once_empty(&mut self, name: &str) {
        let Some(database) = self
            .threads
            .borrow()
            .get(name)
            .map(|thread| thread.database.with_deadline(LIST_INTERVAL))
        else {
            return;
        };
        let last_seen_busy = self.last_seen_busy.entry(name.into()).or_insert_with(Instant::now);
        match database.query("SELECT FROM @schema@.backlog(1)", &[]).await {
            Ok(pending) if pending.is_empty() => {
                tracing::info!("leaving {name}, which is no longer a worker")
            }
            Ok(_) => {
                *last_seen_busy = Instant::now();
                return;
            }
            Err(_) if last_seen_busy.elapsed() < PATIENCE_WITH_REMOVED => return,
            Err(error) => tracing::error!(
                "leaving {name}, which is no longer a worker and may still have events: {error}"
            ),
        }
        self.last_seen_busy.remove(name);
        if let Some(thread) = self.threads.borrow_mut().remove(name) {
            actix_rt::spawn(thread.end(Ending::Stop));
        }
    }
}
