//! The engine is the set of actors that deliver events. This file installs what they need, starts
//! them, wires them together and stops them.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr, Recipient};
use actix_rt::time::{sleep, timeout};
use futures_util::future::join_all;
use graphpg_events_capture::{
    CaptureSettings, Differences, Install, InstallError, InstalledTriggers, Installer, Layouts,
    Notify, Standing, Start, Watcher, check,
};
use graphpg_events_claimer::{Claimer, Drain, ForgottenKeys, Gauges, WhenIdle};
use graphpg_events_config::Config;
use graphpg_events_dispatcher::{MakeBodies, start_threads};
use graphpg_events_listener::Listener;
use graphpg_events_outbox::messages::{StartDispatcher, Stop};
use graphpg_events_outbox::{Heartbeats, Outage, Periodic, Rounds, RunNow};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_scheduler::Scheduler;
use graphpg_events_sweeper::Sweeper;
use tokio::sync::{oneshot, watch};

use crate::bodies::DestinationBodies;
use crate::cli::Mode;
use crate::error::Error;

const CONNECTIONS_PER_POOL: usize = 4;
/// How long the last statements get at shutdown, after the requests' own grace.
const LAST_STATEMENTS: Duration = Duration::from_secs(3);
/// Writers queue behind each try at a locked table, so this pause leaves it to them most of the time.
const PAUSE_WHEN_LOCKED: Duration = Duration::from_secs(1);

pub(crate) struct Engine {
    shutdown_grace: Duration,
    standing: watch::Receiver<Standing>,
    claimer: Addr<Claimer>,
    sweeper: Addr<Periodic<Sweeper>>,
    /// Every actor but the Claimer and its Dispatchers.
    others: Vec<Recipient<Stop>>,
}

impl Engine {
    /// Installs or checks the schema, then starts delivering. A service waits for the database, and
    /// installs its triggers while it delivers.
    pub(crate) async fn start(
        config: Arc<Config>,
        target: Target,
        mode: Mode,
        start: Start,
        heartbeats: &Heartbeats,
    ) -> Result<Self, Error> {
        // Delivery has connections of its own, so that nothing else can keep it waiting for one.
        let delivery = Database::new(target.clone(), &config.schema, CONNECTIONS_PER_POOL);
        let upkeep = Database::new(target.clone(), &config.schema, CONNECTIONS_PER_POOL);
        let capture = Arc::new(config.capture.clone());
        let installer = install(&upkeep, &capture, mode, start).await?;

        let layouts = Layouts::new(delivery.clone(), capture);
        let dispatchers = start_dispatcher_threads(&config, layouts, heartbeats)?;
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
        let mut others =
            vec![start_scheduler(scheduler, start, heartbeats).await?, keys.recipient()];
        let watcher = Watcher::new(installer, start);
        let standing = watcher.standing();
        others.push(Periodic::spawn(watcher, Rounds::Repeated, heartbeats).recipient());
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
        Ok(Self { shutdown_grace: config.shutdown_grace, standing, claimer, sweeper, others })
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
        let grace = self.shutdown_grace;
        let (done, drained) = oneshot::channel();
        self.claimer.do_send(Drain { grace, done });
        if timeout(grace + LAST_STATEMENTS, drained).await.is_err() {
            tracing::warn!(
                "some outcomes could not be recorded, so those events go out again when their lease ends"
            );
        }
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
    layouts: Layouts,
    heartbeats: &Heartbeats,
) -> Result<StartDispatcher, Error> {
    let settings = config.dispatcher.clone();
    let (config, layouts) = (config.clone(), Arc::new(layouts));
    let make_bodies: MakeBodies = Arc::new(move |destination| {
        Box::new(DestinationBodies::new(destination, config.clone(), layouts.clone()))
    });
    Ok(start_threads(settings, make_bodies, heartbeats)?)
}

/// Waits for one round, so that every schedule has its state by the time the engine is ready.
async fn start_scheduler(
    scheduler: Scheduler,
    start: Start,
    heartbeats: &Heartbeats,
) -> Result<Recipient<Stop>, Error> {
    let scheduler = Periodic::spawn(scheduler, rounds(start), heartbeats);
    match scheduler.send(RunNow::default()).await {
        // A service goes on, since its Scheduler keeps trying.
        Ok(Err(error)) if start == Start::Once => Err(error.into()),
        _ => Ok(scheduler.recipient()),
    }
}

/// Tries to install until that works, or fails in a way that waiting cannot cure.
async fn install(
    database: &Database,
    settings: &Arc<CaptureSettings>,
    mode: Mode,
    start: Start,
) -> Result<Installer, Error> {
    let mut installer = Installer::new(database.clone(), settings.clone());
    let mut outage = Outage::default();
    while let Err(error) = try_install(database, settings, &mut installer, mode, start).await {
        let pause = match error {
            Error::Database(error) if !error.is_outage() => {
                return Err(InstallError::from(error).into());
            }
            Error::Install(InstallError::Locked) => {
                outage.failed("install", &error).max(PAUSE_WHEN_LOCKED)
            }
            Error::Install(InstallError::Restoring) if start == Start::Service => {
                outage.failed("start", &error)
            }
            _ if error.is_outage() && start == Start::Service => outage.failed("start", &error),
            _ => return Err(error),
        };
        sleep(pause).await;
    }
    Ok(installer)
}

async fn try_install(
    database: &Database,
    settings: &CaptureSettings,
    installer: &mut Installer,
    mode: Mode,
    start: Start,
) -> Result<(), Error> {
    // This comes first, because it refuses a database of another environment.
    let differences = Differences::read(database, settings).await?;
    let findings = check(database, settings, InstalledTriggers::Leniently).await?;
    if !findings.misfits.is_empty() {
        return Err(Error::Misfit(findings.misfits));
    }
    if settings.install == Install::Manual {
        let stops_the_start = mode == Mode::Prod && !differences.needed.is_empty();
        let all = [differences.needed, differences.tolerated].concat();
        if stops_the_start {
            return Err(InstallError::NotApplied(all).into());
        } else if !all.is_empty() {
            tracing::warn!("{}", InstallError::NotApplied(all));
        }
    }
    match start {
        Start::Service => installer.prepare(start).await?,
        Start::Once => installer.start(start).await?,
    }
    for warning in &findings.warnings {
        tracing::warn!("{warning}");
    }
    Ok(())
}
