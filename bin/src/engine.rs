//! The engine is the set of actors that deliver events. This file starts them, wires
//! them together and stops them.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, Recipient};
use actix_rt::time::timeout;
use futures_util::future::join_all;
use graphpg_events_capture::{Notify, Standing, Start, Watcher};
use graphpg_events_claimer::{Claimer, Drain, ForgottenKeys, Gauges, WhenIdle, take_token};
use graphpg_events_config::Config;
use graphpg_events_dispatcher::{DatabaseAccess, start_threads};
use graphpg_events_listener::Listener;
use graphpg_events_outbox::messages::{StartDispatcher, Stop};
use graphpg_events_outbox::{Heartbeats, Periodic, Rounds, RunNow};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_scheduler::Scheduler;
use graphpg_events_sweeper::Sweeper;
use tokio::sync::{oneshot, watch};

use crate::bodies::{BodySources, DestinationBodies};
use crate::cli::Mode;
use crate::error::Error;
use crate::startup::install;

const CONNECTIONS_PER_POOL: usize = 4;
/// How long the last statements get at shutdown, after the requests' own grace.
const LAST_STATEMENTS: Duration = Duration::from_secs(3);
/// No request lasts this long.
const ANY_REQUEST: Duration = Duration::from_secs(86_400);

pub(crate) struct Engine {
    shutdown_grace: Duration,
    standing: watch::Receiver<Standing>,
    claimer: Addr<Claimer>,
    sweeper: Addr<Periodic<Sweeper>>,
    scheduler: Addr<Periodic<Scheduler>>,
    watcher: Recipient<Stop>,
    /// Every actor but the Claimer and its Dispatchers.
    others: Vec<Recipient<Stop>>,
}

impl Engine {
    /// Installs or checks the schema, then starts delivering. A service waits for the database, and
    /// installs its triggers while it delivers.
    ///
    /// At a reload, the `previous` engine goes on delivering meanwhile. If this fails, it is left as it was.
    pub(crate) async fn start(
        config: Arc<Config>,
        target: Target,
        mode: Mode,
        start: Start,
        heartbeats: &Heartbeats,
        previous: Option<&Self>,
    ) -> Result<Self, Error> {
        // Delivery has connections of its own, so that nothing else can keep it waiting for one.
        let delivery = Database::new(target.clone(), &config.schema, CONNECTIONS_PER_POOL);
        let upkeep = Database::new(target.clone(), &config.schema, CONNECTIONS_PER_POOL);
        let mut installer = install(&upkeep, &config, mode, start).await?;

        let dispatchers = start_dispatcher_threads(&config, &delivery, heartbeats)?;
        if let Some(previous) = previous {
            // Its triggers count as wanted until it has signed off, and it may have been installing one.
            previous.watcher.send(Stop).await.ok();
            if let Err(error) = installer.prepare(start).await {
                tracing::warn!("cannot look at the triggers again: {error}");
            }
        }
        let mut settings = config.claimer.clone();
        if start == Start::Once {
            settings.due_by = upkeep.query_one("SELECT now()", &[]).await?.try_get("now")?;
        }
        let keys = Periodic::spawn(ForgottenKeys::new(&upkeep), rounds(start), heartbeats);
        if start == Start::Once
            && let Ok(result) = keys.send(RunNow::default()).await
        {
            result?;
        }
        let claimer = graphpg_events_claimer::start(delivery, settings, dispatchers, heartbeats);

        let wake = claimer.clone().recipient();
        let scheduler = Scheduler::new(upkeep.clone(), config.scheduler.clone(), wake);
        let scheduler = start_scheduler(scheduler, start, heartbeats).await?;
        let mut others = vec![scheduler.clone().recipient(), keys.recipient()];
        let watcher = Watcher::new(installer, start);
        let standing = watcher.standing();
        let watcher = Periodic::spawn(watcher, Rounds::Repeated, heartbeats).recipient();
        others.push(watcher.clone());
        let sweeper = Sweeper::new(upkeep.clone(), config.sweeper);
        let sweeper = Periodic::spawn(sweeper, rounds(start), heartbeats);
        others.push(sweeper.clone().recipient());
        if start == Start::Service {
            let gauges = Gauges::new(&upkeep, &config.capture.names);
            others.push(Periodic::spawn(gauges, Rounds::Repeated, heartbeats).recipient());
        }
        if start == Start::Service && config.capture.notify != Notify::Off {
            let target = config.listen_target.clone().unwrap_or(target);
            let listener = Listener::new(upkeep, target, claimer.clone().recipient(), heartbeats);
            others.push(listener.start().recipient());
        }
        Ok(Self {
            shutdown_grace: config.shutdown_grace,
            standing,
            claimer,
            sweeper,
            scheduler,
            watcher,
            others,
        })
    }

    /// Waits until the engine becomes ready or stops being so, and returns which. It fails if the
    /// engine finds that it must not use its database.
    pub(crate) async fn readiness_changed(&mut self) -> Result<bool, Error> {
        if self.standing.changed().await.is_err() {
            // The Watcher has died, which `/live` reports.
            std::future::pending::<()>().await;
        }
        match &*self.standing.borrow_and_update() {
            Standing::Refused(reason) => Err(Error::Refused(reason.clone())),
            standing => Ok(*standing == Standing::Ready),
        }
    }

    /// Returns once everything that is due has had its attempt, and retention has run.
    pub(crate) async fn deliver_what_is_due(&self) -> Result<(), Error> {
        let (waiter, idle) = oneshot::channel();
        self.claimer.do_send(WhenIdle(waiter));
        if let Ok(Err(cause)) = idle.await {
            return Err(Error::Refused(format!("cannot deliver: {cause}")));
        }
        if let Ok(Err(error)) = self.sweeper.send(RunNow::default()).await {
            return Err(error.into());
        }
        Ok(())
    }

    /// Lets the requests in flight finish, and then stops the other actors. Those stop last, so
    /// that the instance counts as live for as long as it delivers.
    pub(crate) async fn stop(self) {
        self.drain(self.shutdown_grace).await;
        self.stop_others().await;
    }

    /// Makes way for the engine that a reload has started. Its requests get all the time that they need, so
    /// that none is sent twice, unless the process is `stopping`.
    pub(crate) async fn retire(self, stopping: impl Future<Output = ()>) {
        let hand_over = async {
            // An occurrence may have come just before the new Scheduler began to watch.
            timeout(LAST_STATEMENTS, self.scheduler.send(RunNow::default())).await.ok();
            self.stop_others().await;
        };
        let drain = async {
            tokio::select! {
                () = self.drain(ANY_REQUEST) => {}
                () = stopping => self.drain(self.shutdown_grace).await,
            }
        };
        tokio::join!(hand_over, drain);
    }

    async fn drain(&self, grace: Duration) {
        let (done, drained) = oneshot::channel();
        self.claimer.do_send(Drain { grace, done });
        if timeout(grace + LAST_STATEMENTS, drained).await.is_err() {
            tracing::warn!(
                "some outcomes could not be recorded, so those events go out again when their lease ends"
            );
        }
    }

    async fn stop_others(&self) {
        let stopped = join_all(self.others.iter().map(|actor| actor.send(Stop)));
        timeout(LAST_STATEMENTS, stopped).await.ok();
    }
}

fn rounds(start: Start) -> Rounds {
    match start {
        Start::Service => Rounds::Repeated,
        Start::Once => Rounds::OnRequest,
    }
}

fn start_dispatcher_threads(
    config: &Arc<Config>,
    database: &Database,
    heartbeats: &Heartbeats,
) -> Result<StartDispatcher, Error> {
    let sources = Arc::new(BodySources::new(config.clone(), database));
    let database = database.clone();
    let access = DatabaseAccess {
        make_bodies: Box::new(move |destination| {
            Box::new(DestinationBodies::new(destination, sources.clone()))
        }),
        take_token: Arc::new(move |destination, rate| {
            Box::pin(take_token(database.clone(), destination, rate))
        }),
    };
    Ok(start_threads(config.dispatcher.clone(), access, heartbeats)?)
}

/// Waits for one round, so that every schedule has its state by the time the engine is ready.
async fn start_scheduler(
    scheduler: Scheduler,
    start: Start,
    heartbeats: &Heartbeats,
) -> Result<Addr<Periodic<Scheduler>>, Error> {
    let scheduler = Periodic::spawn(scheduler, rounds(start), heartbeats);
    match scheduler.send(RunNow::default()).await {
        // A service goes on, since its Scheduler keeps trying.
        Ok(Err(error)) if start == Start::Once => Err(error.into()),
        _ => Ok(scheduler),
    }
}
