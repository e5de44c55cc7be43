//! This is the command `run`, which starts the service, reloads it at one signal, and stops it at another.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use actix_rt::time::timeout;
use futures_util::FutureExt;
use graphpg_events_config::{API_TOKEN, CONSOLE_TOKEN, Secrets, environment};
use graphpg_events_outbox::schema::RELEASE;

use super::dotenv::read_dotenv_again;
use super::signals::{reload_signal, stop_signal};
use crate::cli::{Mode, Options};
use crate::descriptors;
use crate::engine::run_once;
use crate::error::Error;
use crate::servers::Servers;
use crate::service::Service;
use crate::setup::Setup;
use crate::telemetry::Telemetry;

const TIME_TO_FINISH_RELOAD: Duration = Duration::from_secs(3);

pub(super) async fn run(options: &Options, once: bool) -> Result<(), Error> {
    let setup = read_setup(options, &environment(), once)?;
    let mode = options.mode()?;
    let telemetry = Telemetry::start(&setup.config)?;
    let result = match (once, &setup.target) {
        // This serves nothing, so that it can run beside an instance.
        (true, Some(target)) => {
            run_once(setup.config.clone(), target.clone(), mode, stop_signal()?).await
        }
        (true, None) => Ok(()),
        (false, _) => serve(options, setup, mode, &telemetry).await,
    };
    telemetry.finish();
    result
}

fn read_setup(
    options: &Options,
    environment: &HashMap<String, String>,
    once: bool,
) -> Result<Setup, Error> {
    let variable = |name: &str| environment.get(name).filter(|value| !value.is_empty()).cloned();
    let mut config = options.load_in(environment, Secrets::Needed)?;
    config.listen = options.listen.unwrap_or(config.listen);
    let target = match config.idle_reason() {
        Some(reason) => {
            tracing::warn!("{reason}, so nothing is installed, checked or delivered");
            None
        }
        None => Some(options.target_in(&config, &variable)?),
    };
    config.public.is_served &= !once;
    descriptors::fit_to_limit(&mut config);
    Ok(Setup {
        config: Arc::new(config),
        target,
        console_token: variable(CONSOLE_TOKEN),
        api_tokens: variable(API_TOKEN),
    })
}

async fn serve(
    options: &Options,
    setup: Setup,
    mode: Mode,
    telemetry: &Telemetry,
) -> Result<(), Error> {
    let (mut stop, mut reload) = (stop_signal()?.shared(), reload_signal()?);
    let servers = Servers::start(&setup, telemetry)?;
    tracing::info!("graphpg-events {RELEASE} is listening on http://{}", servers.private_address);
    let mut service = Service::start(setup, mode, servers, stop.clone()).await?;
    let result = loop {
        tokio::select! {
            readiness = service.follow_readiness() => match readiness {
                Ok(_) => continue,
                Err(error) => break Err(error),
            },
            _ = reload.recv() => {}
            () = &mut stop => break Ok(()),
        }
        let setup =
            read_dotenv_again().and_then(|environment| read_setup(options, &environment, false));
        let mut reloading = pin!(service.reload(setup));
        tokio::select! {
            () = &mut reloading => {}
            () = &mut stop => {
                // New actors may be sending already, and only a finished reload can stop them in order.
                timeout(TIME_TO_FINISH_RELOAD, reloading).await.ok();
                break Ok(());
            }
        }
    };
    let closed = service.servers.close_public();
    service.servers.write_refusals().await;
    tokio::join!(closed, service.stop());
    result
}
