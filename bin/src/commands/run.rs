//! This is the command `run`, which starts the engine and the HTTP servers, and stops them at a
//! signal.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use graphpg_events_capture::Start;
use graphpg_events_config::{Config, Secrets};
use graphpg_events_outbox::Heartbeats;
use graphpg_events_outbox::schema::RELEASE;
use graphpg_events_pg::connect::Target;

use super::signals::stop_signal;
use crate::cli::{Mode, Options};
use crate::descriptors;
use crate::engine::Engine;
use crate::error::Error;
use crate::servers::{Servers, Tokens};
use crate::telemetry::Telemetry;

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
    config.public.is_served &= !once;
    descriptors::fit_to_limit(&mut config);

    let telemetry = Telemetry::start(&config)?;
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
    let Servers { probes, private_address, public_address } =
        Servers::start(&config, target.as_ref(), Tokens::from_environment(), telemetry)?;
    if let Some(address) = public_address {
        tracing::info!("the API and the portal are at http://{address}");
    }
    tracing::info!("graphpg-events {RELEASE} is listening on http://{private_address}");
    let Some(target) = target else {
        stop.await;
        return Ok(());
    };

    let mut engine = tokio::select! {
        started = Engine::start(config.clone(), target, mode, Start::Service, &probes.heartbeats) => started?,
        () = &mut stop => return Ok(()),
    };
    let result = loop {
        let changed = tokio::select! {
            changed = engine.readiness_changed() => changed,
            () = &mut stop => break Ok(()),
        };
        probes.is_installed.store(matches!(changed, Ok(true)), Ordering::Relaxed);
        match changed {
            Ok(true) => {
                tracing::info!("ready, and delivering for {}", config.capture.names.join(", "))
            }
            Ok(false) => {}
            Err(error) => break Err(error),
        }
    };
    tracing::info!(
        "stopping: requests in flight get {}",
        humantime::format_duration(config.shutdown_grace)
    );
    engine.stop().await;
    result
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
