//! `run`.

use graphpg_events_outbox::Heartbeats;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use graphpg_events_capture::Start;
use graphpg_events_outbox::migrations::RELEASE;
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::stop_signal;
use crate::cli::{Mode, Options};
use crate::console::Console;
use crate::engine::Engine;
use crate::error::Error;
use crate::http::{self, Service};
use crate::telemetry::Telemetry;
use graphpg_events_config::{Config, Secrets, variable};

pub(super) async fn run(options: &Options, once: bool) -> Result<(), Error> {
    let mut config = options.load(Secrets::Needed)?;
    config.listen = options.listen.unwrap_or(config.listen);
    let mode = options.mode()?;
    let target = match config.idle_reason() {
        Some(reason) => {
            tracing::warn!("{reason}, so nothing is installed, checked or delivered");
            None
        }
        None => Some(options.target()?),
    };
    // Every request in flight is a descriptor, and the usual soft limit is only 1,024.
    getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard))
        .ok();

    let telemetry = Telemetry::start(&config.capture.names)?;
    let result = match (once, target) {
        (true, Some(target)) => run_once(Arc::new(config), target, mode).await,
        (true, None) => Ok(()),
        (false, target) => serve(Arc::new(config), target, mode, &telemetry).await,
    };
    telemetry.finish();
    result
}

async fn serve(
    config: Arc<Config>,
    target: Option<Target>,
    mode: Mode,
    telemetry: &Telemetry,
) -> Result<(), Error> {
    let mut stop = pin!(stop_signal()?);
    let database = target.clone().map(|target| Database::new(target, &config.schema, 3));
    let console = variable("GRAPHPG_CONSOLE_TOKEN").zip(database.clone());
    let console = console
        .map(|(token, database)| Console::new(&token, database, config.clone()))
        .transpose()?;
    let service = Arc::new(Service {
        config: config.clone(),
        database,
        prometheus: telemetry.prometheus.clone(),
        heartbeats: Heartbeats::default(),
        is_installed: AtomicBool::new(false),
    });
    let address = http::serve(config.listen, service.clone(), console)?;
    tracing::info!("graphpg-events {RELEASE} is listening on http://{address}");
    let Some(target) = target else {
        stop.await;
        return Ok(());
    };

    let engine = tokio::select! {
        started = Engine::start(config.clone(), target, mode, Start::Service, &service.heartbeats) => started?,
        () = &mut stop => return Ok(()),
    };
    service.is_installed.store(true, Ordering::Relaxed);
    tracing::info!("ready, and delivering for {}", config.capture.names.join(", "));
    stop.await;
    tracing::info!(
        "stopping: requests in flight get {}",
        humantime::format_duration(config.shutdown_grace)
    );
    engine.stop().await;
    Ok(())
}

/// Serves nothing, so that it can run beside an instance.
async fn run_once(config: Arc<Config>, target: Target, mode: Mode) -> Result<(), Error> {
    let mut stop = pin!(stop_signal()?);
    let heartbeats = Heartbeats::default();
    let engine = tokio::select! {
        started = Engine::start(config, target, mode, Start::Once, &heartbeats) => started?,
        () = &mut stop => return Ok(()),
    };
    let result = tokio::select! {
        result = engine.deliver_what_is_due() => result,
        () = stop => Ok(()),
    };
    engine.stop().await;
    result
}
