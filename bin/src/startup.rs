//! Before the engine starts, the file must fit the database, and what it needs must be installed.

use std::sync::Arc;
use std::time::Duration;

use actix_rt::time::sleep;
use graphpg_events_capture::{
    Differences, Install, InstallError, InstalledTriggers, Installer, Start, check,
};
use graphpg_events_config::Config;
use graphpg_events_outbox::Outage;
use graphpg_events_pg::Database;

use crate::cli::Mode;
use crate::error::Error;

/// Writers queue behind each try at a locked table, so this pause leaves it to them most of the time.
const PAUSE_WHEN_LOCKED: Duration = Duration::from_secs(1);

/// Checks the file's triggers and transforms against the database, and returns the warnings.
pub(crate) async fn check_fit(
    database: &Database,
    config: &Config,
    judged: InstalledTriggers,
) -> Result<Vec<String>, Error> {
    let findings = check(database, &config.capture, judged).await?;
    let mut misfits: Vec<_> = findings.misfits.iter().map(ToString::to_string).collect();
    for transform in config.transforms.values() {
        misfits.extend(transform.check(database).await?.map(|misfit| misfit.to_string()));
    }
    if misfits.is_empty() { Ok(findings.warnings) } else { Err(Error::Misfit(misfits)) }
}

/// Tries to install until that works, or fails in a way that waiting cannot cure.
pub(crate) async fn install(
    database: &Database,
    config: &Config,
    mode: Mode,
    start: Start,
) -> Result<Installer, Error> {
    let mut installer = Installer::new(database.clone(), Arc::new(config.capture.clone()));
    let mut outage = Outage::default();
    while let Err(error) = try_install(database, config, &mut installer, mode, start).await {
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
    config: &Config,
    installer: &mut Installer,
    mode: Mode,
    start: Start,
) -> Result<(), Error> {
    let settings = &config.capture;
    // This comes first, because it refuses a database of another environment.
    let differences = Differences::read(database, settings).await?;
    let warnings = check_fit(database, config, InstalledTriggers::Leniently).await?;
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
    for warning in &warnings {
        tracing::warn!("{warning}");
    }
    Ok(())
}
