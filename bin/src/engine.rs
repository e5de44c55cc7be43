//! Starting the actors, wiring them together, and stopping them.

use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Addr};
use actix_rt::time::{sleep, timeout};
use graphpg_events_capture::{
    CaptureSettings, Conditions, Install, InstallError, Installer, Layouts, Leave, Notify, Start,
    Watcher, check,
};
use graphpg_events_claimer::{Claimer, Drain, Gauges, WhenIdle};
use graphpg_events_dispatcher::{MakeBodies, start_threads};
use graphpg_events_listener::Listener;
use graphpg_events_outbox::{Heartbeats, Outage};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_scheduler::Scheduler;
use graphpg_events_sweeper::Sweeper;
use tokio::sync::oneshot;

use crate::bodies::DestinationBodies;
use crate::cli::Mode;
use crate::error::Error;
use graphpg_events_config::Config;

/// How long the last statements get at shutdown, after the requests' own grace.
const LAST_CALLS: Duration = Duration::from_secs(3);

pub(crate) struct Engine {
    config: Arc<Config>,

    claimer: Addr<Claimer>,
    sweeper: Sweeper,
    watcher: Addr<Watcher>,
}

impl Engine {
    /// Installs or checks, then starts delivering. As a service it waits for the database.
    pub(crate) async fn start(
        config: Arc<Config>,
        target: Target,
        mode: Mode,
        start: Start,
        heartbeats: &Heartbeats,
    ) -> Result<Self, Error> {
        // Delivery has connections of its own, so that nothing else can keep it waiting for one.
        let delivery = Database::new(target.clone(), &config.schema, 4);
        let upkeep = Database::new(target.clone(), &config.schema, 4);
        let capture = Arc::new(config.capture.clone());
        let mut installer = Installer::new(upkeep.clone(), capture.clone());
        let mut outage = Outage::default();
        while let Err(error) = install(&upkeep, &capture, &mut installer, mode, start).await {
            match error {
                Error::Database(error) if !error.is_outage() => {
                    return Err(InstallError::from(error).into());
                }
                // Writers get the table to themselves most of the time.
                Error::Install(InstallError::Locked) => {
                    sleep(outage.failed("install", &error).max(Duration::from_secs(1))).await
                }
                _ if error.is_outage() && start == Start::Service => {
                    sleep(outage.failed("start", &error)).await
                }
                _ => return Err(error),
            }
        }

        let (layouts, shared) = (Arc::new(Layouts::new(delivery.clone(), capture)), config.clone());
        let make_bodies: MakeBodies = Arc::new(move |destination| {
            Box::new(DestinationBodies::new(destination, shared.clone(), layouts.clone()))
        });
        let dispatchers = start_threads(config.dispatcher.clone(), make_bodies)?;
        let mut settings = config.claimer.clone();
        if start == Start::Once {
            settings.due_by = upkeep.query_one("SELECT now()", &[]).await?.get(0);
        }
        let claimer = graphpg_events_claimer::start(delivery, settings, dispatchers, heartbeats);

        if !config.scheduler.schedules.is_empty() {
            let mut scheduler = Scheduler::new(
                upkeep.clone(),
                config.scheduler.clone(),
                claimer.clone().recipient(),
            );
            // Once now, so that every schedule has its state by the time we are ready.
            match (scheduler.run_once().await, start) {
                (Err(error), Start::Once) => return Err(error.into()),
                (Ok(_), Start::Once) => {}
                (_, Start::Service) => drop(scheduler.start()),
            }
        }
        let sweeper = Sweeper::new(upkeep.clone(), config.sweeper);
        let watcher = Watcher::new(installer).start();
        if start == Start::Service {
            sweeper.clone().start();
            Gauges::new(&upkeep, &config.capture.names).start();
            if config.capture.notify != Notify::Off {
                let target = config.listen_target.clone().unwrap_or(target);
                Listener::new(upkeep.clone(), target, claimer.clone().recipient()).start();
            }
        }
        Ok(Self { config, claimer, sweeper, watcher })
    }

    /// Returns once everything that is due has had its attempt, and retention has run.
    pub(crate) async fn deliver_what_is_due(&self) -> Result<(), Error> {
        let (waiter, idle) = oneshot::channel();
        self.claimer.do_send(WhenIdle(waiter));
        if let Ok(Err(cause)) = idle.await {
            return Err(Error::Refused(format!("cannot deliver: {cause}")));
        }
        Ok(self.sweeper.run_once().await?)
    }

    pub(crate) async fn stop(self) {
        let grace = self.config.shutdown_grace;
        let (done, drained) = oneshot::channel();
        self.claimer.do_send(Drain { grace, done });
        if timeout(grace + LAST_CALLS, drained).await.is_err() {
            tracing::warn!(
                "some outcomes could not be recorded, so those events go out again when their lease ends"
            );
        }
        timeout(LAST_CALLS, self.watcher.send(Leave)).await.ok();
    }
}

async fn install(
    database: &Database,
    settings: &CaptureSettings,
    installer: &mut Installer,
    mode: Mode,
    start: Start,
) -> Result<(), Error> {
    let findings = check(database, settings, Conditions::NotYetInstalled).await?;
    if !findings.problems.is_empty() {
        return Err(Error::Misfit(findings.problems));
    }
    if settings.install == Install::Manual {
        match (installer.differences().await?, mode) {
            (pieces, _) if pieces.is_empty() => {}
            (pieces, Mode::Prod) => return Err(Error::NotInstalled(pieces)),
            (pieces, Mode::Dev) => tracing::warn!("{}", Error::NotInstalled(pieces)),
        }
    }
    installer.start(start).await?;
    findings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(())
}
