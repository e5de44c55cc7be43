//! One shard's thread waits until the shard can join, runs its actors, and reports whether it is up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use actix::{Arbiter, Recipient};
use actix_rt::time::sleep;
use graphpg_events_config::Config;
use graphpg_events_outbox::messages::Stop;
use graphpg_events_outbox::{Outage, metric};
use graphpg_events_pg::{Database, PRIMARY_PROBE, Workload};
use graphpg_events_shards::Directory;
use tokio::sync::{oneshot, watch};

use crate::actors::{Actors, Prepared, Shared};
use crate::error::Error;
use crate::telemetry::{ShardGauges, start_outbox_at_zero};

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// How long a shard waits to try again, after it has been refused for a reason that waiting seldom cures.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) enum Ending {
    Stop,
    /// A reload has started other actors. The receiver tells when the process is stopping.
    Retire(watch::Receiver<bool>),
}

pub(crate) struct ShardThread {
    pub database: Database,
    captures: Arc<AtomicBool>,
    watcher: Arc<OnceLock<Recipient<Stop>>>,
    gauges: Arc<ShardGauges>,
    end: oneshot::Sender<Ending>,
    has_ended: oneshot::Receiver<()>,
}

/// What a thread passes on to the one that replaces it at a reload.
pub(crate) struct Handover {
    watcher: Option<Recipient<Stop>>,
    gauges: Arc<ShardGauges>,
}

/// What a shard's thread works with.
pub(crate) struct Membership {
    pub name: String,
    pub database: Database,
    pub directory: Directory,
    pub config: Arc<Config>,
    pub shared: Shared,
    /// Whether the shard has its outbox and all its triggers.
    pub captures: Arc<AtomicBool>,
}

impl ShardThread {
    pub(crate) fn start(membership: Membership, previous: Option<Handover>) -> Self {
        let (previous_watcher, gauges) = match previous {
            Some(Handover { watcher, gauges }) => (watcher, gauges),
            None => (None, Arc::new(ShardGauges::new(&membership.name))),
        };
        gauges.follow(&membership.config);
        let ((end, ending), (ended, has_ended)) = (oneshot::channel(), oneshot::channel());
        let watcher = Arc::<OnceLock<_>>::default();
        let thread = Self {
            database: membership.database.clone(),
            captures: membership.captures.clone(),
            watcher: watcher.clone(),
            gauges,
            end,
            has_ended,
        };
        Arbiter::new().spawn_fn(move || {
            actix_rt::spawn(async move {
                metric::name_database(Some(&membership.name));
                // Every task of this thread is the shard's, so the span stays entered for all their logs.
                let _span = tracing::error_span!("shard", name = membership.name).entered();
                membership.run(&watcher, previous_watcher, ending).await;
                ended.send(()).ok();
                Arbiter::current().stop();
            });
        });
        thread
    }

    pub(crate) fn captures(&self) -> bool {
        self.captures.load(Ordering::Relaxed)
    }

    pub(crate) fn handover(&self) -> Handover {
        Handover { watcher: self.watcher.get().cloned(), gauges: self.gauges.clone() }
    }

    pub(crate) async fn end(self, ending: Ending) {
        self.end.send(ending).ok();
        self.has_ended.await.ok();
    }
}

impl Membership {
    async fn run(
        &self,
        watcher: &OnceLock<Recipient<Stop>>,
        previous_watcher: Option<Recipient<Stop>>,
        mut ending: oneshot::Receiver<Ending>,
    ) {
        start_outbox_at_zero(&self.config);
        let is_up = metrics::gauge!(metric::SHARD_UP, metric::of_outbox());
        let mut outage = Outage::default();
        loop {
            let prepared = tokio::select! {
                prepared = self.prepare() => prepared,
                _ = &mut ending => return,
            };
            // Once begun, a start is finished, because actors that are dropped half way would count as stuck.
            let started = async {
                prepared?.start(Some(&self.name), &self.shared, previous_watcher.clone()).await
            };
            let error = match started.await {
                Ok(mut actors) => {
                    watcher.set(actors.watcher.clone()).ok();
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
            self.captures.store(false, Ordering::Relaxed);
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
        while let Err(error) = self.database.query(PRIMARY_PROBE, &[]).await {
            metrics::gauge!(metric::SHARD_UP, metric::of_outbox()).set(0);
            sleep(outage.failed("reach the shard", &error)).await;
        }
        self.directory.check_distinct_from_others(&self.name).await?;
        Prepared::new(self.config.clone(), &self.database, &self.shared).await
    }

    /// Keeps the gauge true. It returns only if the engine must no longer use the database.
    async fn follow_health(&self, actors: &mut Actors, is_up: &metrics::Gauge) -> Error {
        let probe = self.database.for_workload(Workload::Probes).with_deadline(PROBE_INTERVAL);
        let mut is_ready = false;
        loop {
            tokio::select! {
                readiness = actors.readiness_changed() => match readiness {
                    Ok(readiness) => is_ready = readiness,
                    Err(error) => return error,
                },
                () = sleep(PROBE_INTERVAL) => {}
            }
            self.captures.store(is_ready, Ordering::Relaxed);
            is_up.set(u8::from(is_ready && probe.query(PRIMARY_PROBE, &[]).await.is_ok()));
        }
    }
}
