//! These are the commands about the file and the schema: `init`, `sql`, `openapi` and `check`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use graphpg_events_admin::text::time;
use graphpg_events_admin::{Admin, Operator};
use graphpg_events_capture::{Differences, Install, InstallError, InstalledTriggers};
use graphpg_events_config::{Config, Secrets};
use graphpg_events_pg::Database;

use crate::cli::{Mode, Options};
use crate::error::Error;
use crate::output::{self, say};
use crate::startup::check_fit;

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

pub(super) async fn sql(options: &Options, only_pending: bool) -> Result<(), Error> {
    let config = options.load(Secrets::Unneeded)?;
    let script = match config.idle_reason() {
        Some(_) if only_pending => return Ok(()),
        Some(reason) => return Ok(say!("-- Nothing to install: {reason}.")?),
        None if only_pending => {
            Differences::read(&options.database(&config)?, &config.capture).await?.ddl
        }
        None => graphpg_events_capture::script(&config.schema, &config.capture),
    };
    if script.is_empty() {
        return Ok(());
    }
    say!(
        "-- graphpg-events {}. Apply in one transaction; applying again changes nothing.",
        env!("CARGO_PKG_VERSION")
    )?;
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

pub(super) async fn openapi_for_tenants(admin: &Admin<Operator>) -> Result<(), Error> {
    if admin.config().dispatcher.webhooks.is_none() {
        return Err(Error::WrongCall(
            "the file sends nothing to tenants: add `webhooks: {}` under `events`".into(),
        ));
    }
    Ok(output::json(&admin.openapi_for_tenants().await?)?)
}

pub(super) async fn check(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Needed)?;
    if let Some(reason) = config.idle_reason() {
        return Ok(say!("Nothing to check: {reason}.")?);
    }
    let database = options.database(&config)?;
    for warning in check_fit(&database, &config, InstalledTriggers::LikeOthers).await? {
        tracing::warn!("{warning}");
    }

    let differences = Differences::read(&database, &config.capture).await?;
    let mode = options.mode()?;
    let would_fail = !differences.needed.is_empty() || differences.has_loose_rights;
    let all = [&differences.needed[..], &differences.tolerated].concat();
    if config.capture.install == Install::Auto {
        for difference in &differences.needed {
            say!("{difference}, and the next start will install it")?;
        }
        for difference in &differences.tolerated {
            say!("{difference}, and the next start will mend that")?;
        }
    } else if would_fail && mode == Mode::Prod {
        return Err(InstallError::NotApplied(all).into());
    } else if !all.is_empty() {
        tracing::warn!("{}", InstallError::NotApplied(all));
    }
    if let Some(name) = differences.disabled.first() {
        return Err(Error::Refused(format!(
            "trigger {name} is disabled, so changes are not captured: run ALTER TABLE … ENABLE TRIGGER"
        )));
    }
    print_next_occurrences(&config, &database).await?;
    Ok(say!("{} fits the database.", options.file().display())?)
}

async fn print_next_occurrences(config: &Config, database: &Database) -> Result<(), Error> {
    let admin = Admin::operator(database.clone(), Arc::new(config.clone()));
    for schedule in &config.scheduler.schedules {
        let times: Vec<_> =
            admin.next_occurrences(&schedule.cron).await?.into_iter().map(time).collect();
        say!("schedule {} fires next at {}", schedule.name, times.join(", "))?;
    }
    Ok(())
}
