//! The commands about the file and the schema: `init`, `check`, `sql`, `openapi` and `uninstall`.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use graphpg_events_capture::{Conditions, INSTANCE_TIMEOUT, Install, InstallError, Installer};
use graphpg_events_outbox::Outage;

use crate::cli::{Mode, Options};
use crate::error::Error;
use crate::output::{self, count, say};
use graphpg_events_config::{Config, Secrets};

pub(super) fn init(path: &Path) -> Result<(), Error> {
    let written = std::fs::File::create_new(path)
        .and_then(|mut file| file.write_all(include_bytes!("graphpg.yaml")));
    written.map_err(|cause| match cause.kind() {
        std::io::ErrorKind::AlreadyExists => Error::Refused(format!(
            "{} exists already: edit it, or name another with --config",
            path.display()
        )),
        _ => Error::system(format!("write {}", path.display()))(cause),
    })?;
    Ok(say!(
        "Wrote {}. Name your table in it, and put DATABASE_URL and WEBHOOK_SECRET in .env.",
        path.display()
    )?)
}

pub(super) fn sql(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Unneeded)?;
    match config.idle_reason() {
        Some(reason) => say!("-- Nothing to install: {reason}.")?,
        None => {
            say!(
                "-- graphpg-events {}. Apply in one transaction; applying again changes nothing.",
                env!("CARGO_PKG_VERSION")
            )?;
            output::write(
                graphpg_events_capture::script(&config.schema, &config.capture).trim_end(),
            )?;
        }
    }
    Ok(())
}

pub(super) async fn openapi(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Unneeded)?;
    let database =
        (!config.capture.triggers.is_empty()).then(|| options.database(&config)).transpose()?;
    Ok(output::json(&crate::http::openapi::document(&config, database.as_ref()).await?)?)
}

pub(super) async fn check(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Needed)?;
    if let Some(reason) = config.idle_reason() {
        return Ok(say!("Nothing to check: {reason}.")?);
    }
    let database = options.database(&config)?;
    let findings =
        graphpg_events_capture::check(&database, &config.capture, Conditions::All).await?;
    findings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    if !findings.problems.is_empty() {
        return Err(Error::Misfit(findings.problems));
    }
    let installer = Installer::new(database, Arc::new(config.capture.clone()));
    match (installer.differences().await?, config.capture.install, options.mode()?) {
        (pieces, Install::Manual, Mode::Prod) if !pieces.is_empty() => {
            return Err(Error::NotInstalled(pieces));
        }
        (pieces, Install::Manual, Mode::Dev) if !pieces.is_empty() => {
            tracing::warn!("{}", Error::NotInstalled(pieces))
        }
        (pieces, ..) => pieces
            .iter()
            .try_for_each(|piece| say!("{piece}, and the next start will install it"))?,
    }
    if let Some(name) = installer.disabled().await?.first() {
        return Err(Error::Refused(format!(
            "trigger {name} is disabled, so changes are not captured: run ALTER TABLE … ENABLE TRIGGER"
        )));
    }
    print_slots(&config)?;
    Ok(say!("{} fits the database.", options.file().display())?)
}

fn print_slots(config: &Config) -> Result<(), Error> {
    for schedule in &config.scheduler.schedules {
        let slots = std::iter::successors(schedule.cron.next(chrono::Utc::now()), |&slot| {
            schedule.cron.next(slot)
        });
        say!(
            "schedule {} fires next at {}",
            schedule.name,
            slots.take(3).map(output::time).collect::<Vec<_>>().join(", ")
        )?;
    }
    Ok(())
}

pub(super) async fn uninstall(options: &Options, force: bool) -> Result<(), Error> {
    let config = options.load_or_default(Secrets::Unneeded)?;
    let (database, schema) =
        (options.database(&config)?.with_deadline(Duration::from_secs(600)), &config.schema);
    if !database.session().await?.has_schema().await? {
        return Ok(say!("Schema {schema} is not installed.")?);
    }
    let remove = async || {
        let mut session = database.session().await?;
        session.begin().await?;
        session.query("SELECT set_config('lock_timeout', '200ms', true)", &[]).await?;
        // Taken first, so that no event can arrive between counting and dropping.
        session.query("LOCK @schema@.event IN EXCLUSIVE MODE", &[]).await?;
        let row = session
            .query_one(include_str!("undelivered.sql"), &[&INSTANCE_TIMEOUT.as_secs_f64()])
            .await?;
        let (undelivered, instances) =
            (row.get::<_, i64>(0).unsigned_abs(), row.get::<_, i64>(1).unsigned_abs());
        if force || undelivered == 0 {
            session.query("DROP SCHEMA @schema@ CASCADE", &[]).await?;
            session.commit().await?;
        }
        Ok::<_, InstallError>((undelivered, instances))
    };
    let mut outage = Outage::default();
    let (undelivered, instances) = loop {
        match remove().await {
            Err(error @ InstallError::Locked) => {
                actix_rt::time::sleep(
                    outage.failed("uninstall", &error).max(Duration::from_secs(1)),
                )
                .await
            }
            result => break result?,
        }
    };
    if undelivered > 0 && !force {
        let events = count(undelivered, "undelivered event");
        return Err(Error::Refused(format!(
            "{events} would be lost: deliver or discard them first, or pass --force"
        )));
    }
    if instances > 0 {
        tracing::warn!(
            "{} may still be running, and would install again at the next start",
            count(instances, "instance")
        );
    }
    Ok(say!("Removed the triggers and schema {schema}.")?)
}
