//! These are the commands about the file and the schema: `init`, `sql`, `openapi`, `check` and
//! `uninstall`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use actix_rt::time::sleep;
use graphpg_events_admin::Admin;
use graphpg_events_admin::text::{count, time};
use graphpg_events_capture::{Conditions, INSTANCE_TIMEOUT, Install, InstallError, Installer};
use graphpg_events_config::{Config, Secrets};
use graphpg_events_outbox::Outage;
use graphpg_events_outbox::schema::is_installed;
use graphpg_events_pg::{Database, DatabaseError};

use crate::cli::{Mode, Options};
use crate::error::Error;
use crate::output::{self, say};

const OCCURRENCES_SHOWN: usize = 3;

pub(super) fn init(path: &Path) -> Result<(), Error> {
    let name = path.display();
    let example = include_bytes!("graphpg.yaml");
    match File::create_new(path).and_then(|mut file| file.write_all(example)) {
        Ok(()) => Ok(say!(
            "Wrote {name}. Name your table in it, and put DATABASE_URL and WEBHOOK_SECRET in .env."
        )?),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Err(Error::Refused(format!(
            "{name} exists already: edit it, or name another with --config"
        ))),
        Err(cause) => Err(Error::System { action: format!("write {name}"), cause }),
    }
}

pub(super) fn sql(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Unneeded)?;
    if let Some(reason) = config.idle_reason() {
        return Ok(say!("-- Nothing to install: {reason}.")?);
    }
    say!(
        "-- graphpg-events {}. Apply in one transaction; applying again changes nothing.",
        env!("CARGO_PKG_VERSION")
    )?;
    let script = graphpg_events_capture::script(&config.schema, &config.capture);
    Ok(output::write(script.trim_end())?)
}

pub(super) async fn openapi(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Unneeded)?;
    let document = if config.capture.triggers.is_empty() {
        Admin::openapi_without_triggers(&config)
    } else {
        Admin::operator(options.database(&config)?, Arc::new(config)).openapi().await?
    };
    Ok(output::json(&document)?)
}

pub(super) async fn check(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Needed)?;
    if let Some(reason) = config.idle_reason() {
        return Ok(say!("Nothing to check: {reason}.")?);
    }
    let database = options.database(&config)?;
    let findings =
        graphpg_events_capture::check(&database, &config.capture, Conditions::All).await?;
    for warning in &findings.warnings {
        tracing::warn!("{warning}");
    }
    if !findings.misfits.is_empty() {
        return Err(Error::Misfit(findings.misfits));
    }

    let installer = Installer::new(database, Arc::new(config.capture.clone()));
    let differences = installer.differences().await?;
    let mode = options.mode()?;
    if config.capture.install == Install::Manual && !differences.is_empty() {
        match mode {
            Mode::Prod => return Err(Error::NotInstalled(differences)),
            Mode::Dev => tracing::warn!("{}", Error::NotInstalled(differences)),
        }
    } else {
        for difference in differences {
            say!("{difference}, and the next start will install it")?;
        }
    }
    if let Some(name) = installer.disabled().await?.first() {
        return Err(Error::Refused(format!(
            "trigger {name} is disabled, so changes are not captured: run ALTER TABLE … ENABLE TRIGGER"
        )));
    }
    print_next_occurrences(&config)?;
    Ok(say!("{} fits the database.", options.file().display())?)
}

fn print_next_occurrences(config: &Config) -> Result<(), Error> {
    for schedule in &config.scheduler.schedules {
        let first = schedule.cron.next(chrono::Utc::now());
        let occurrences = std::iter::successors(first, |&previous| schedule.cron.next(previous));
        let times: Vec<_> = occurrences.take(OCCURRENCES_SHOWN).map(time).collect();
        say!("schedule {} fires next at {}", schedule.name, times.join(", "))?;
    }
    Ok(())
}

pub(super) async fn uninstall(options: &Options, force: bool) -> Result<(), Error> {
    let config = options.load_or_default(Secrets::Unneeded)?;
    let schema = &config.schema;
    let database = options.database(&config)?.with_deadline(Duration::from_secs(600));
    if !is_installed(&mut database.session().await?).await? {
        return Ok(say!("Schema {schema} is not installed.")?);
    }

    let mut outage = Outage::default();
    let Usage { undelivered, instances } = loop {
        match drop_schema(&database, force).await.map_err(InstallError::from) {
            Err(error @ InstallError::Locked) => {
                sleep(outage.failed("uninstall", &error).max(Duration::from_secs(1))).await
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
        let instances = count(instances, "instance");
        tracing::warn!(
            "{instances} may still be running, and would install again at the next start"
        );
    }
    Ok(say!("Removed the triggers and schema {schema}.")?)
}

/// What was using the schema when `uninstall` looked.
struct Usage {
    undelivered: u64,
    instances: u64,
}

/// Drops the schema, unless it has undelivered events and `force` is off.
async fn drop_schema(database: &Database, force: bool) -> Result<Usage, DatabaseError> {
    let mut session = database.session().await?;
    session.begin().await?;
    session.query("SELECT set_config('lock_timeout', '200ms', true)", &[]).await?;
    // The lock is taken first, so that no event can arrive between counting and dropping.
    session.query("LOCK @schema@.event IN EXCLUSIVE MODE", &[]).await?;
    let sql = include_str!("undelivered.sql");
    let row = session.query_one(sql, &[&INSTANCE_TIMEOUT.as_secs_f64()]).await?;
    let usage = Usage {
        undelivered: row.try_get::<_, i64>("undelivered")?.unsigned_abs(),
        instances: row.try_get::<_, i64>("instances")?.unsigned_abs(),
    };
    if force || usage.undelivered == 0 {
        session.query("DROP SCHEMA @schema@ CASCADE", &[]).await?;
        session.commit().await?;
    }
    Ok(usage)
}
