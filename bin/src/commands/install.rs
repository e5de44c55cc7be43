//! These are the commands about the file and the schema: `init`, `sql`, `openapi` and `check`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use graphpg_events_admin::text::time;
use graphpg_events_admin::{Admin, Audience, Operator};
use graphpg_events_capture::{
    CaptureSettings, CopiedEndpoints, Differences, Install, InstallError, InstalledTriggers,
};
use graphpg_events_config::{Config, Secrets, Shards};
use graphpg_events_pg::Database;

use super::options::{on_each_shard, shards_of};
use crate::cli::{Mode, OpenapiOptions, Options};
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

pub(super) async fn sql(
    options: &Options,
    only_pending: bool,
    shard: Option<&str>,
) -> Result<(), Error> {
    let config = options.load(Secrets::Unneeded)?;
    let settings = match shard {
        Some(name) => shard_settings(&config, name)?,
        None => config.capture.clone(),
    };
    let script = match config.idle_reason() {
        Some(_) if only_pending => return Ok(()),
        Some(reason) => return Ok(say!("-- Nothing to install: {reason}.")?),
        None if only_pending => {
            let mut database = options.database(&config)?;
            if let Some(name) = shard {
                let found = shards_of(&database, &config)
                    .await?
                    .into_iter()
                    .find(|shard| shard.name == name);
                database = found.ok_or_else(|| unknown_shard(name))?.database;
            }
            Differences::read(&database, &settings).await?.ddl
        }
        None => graphpg_events_capture::script(&config.schema, &settings),
    };
    if settings.role.is_home() {
        output::hint("This is for the home. `sql --shard NAME` prints what a shard needs.");
    }
    if script.is_empty() {
        return Ok(());
    }
    say!(
        "-- graphpg-events {}. Apply in one transaction; applying again changes nothing.",
        env!("CARGO_PKG_VERSION")
    )?;
    Ok(output::write(script.trim_end())?)
}

/// Every shard needs the same, so the name of a worker of Citus can be taken on trust.
fn shard_settings(config: &Config, name: &str) -> Result<CaptureSettings, Error> {
    match &config.shards {
        Some(Shards::Citus) => Ok(config.for_shard().capture),
        Some(Shards::Listed(shards)) if shards.contains_key(name) => Ok(config.for_shard().capture),
        _ => Err(unknown_shard(name)),
    }
}

fn unknown_shard(name: &str) -> Error {
    Error::WrongCall(format!(
        "there is no shard `{name}`: use a name under `shards`, or a worker's host:port"
    ))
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

pub(super) async fn openapi_for_tenants(
    admin: &Admin<Operator>,
    wanted: &OpenapiOptions,
) -> Result<(), Error> {
    let Some(webhooks) = &admin.config().capture.webhooks else {
        return Err(Error::WrongCall(
            "the file sends nothing to tenants: add `webhooks: {}` under `events`".into(),
        ));
    };
    let default = webhooks.default_version.as_deref().filter(|_| !wanted.no_payload_version);
    let audience = Audience {
        version: wanted.payload_version.as_deref().or(default),
        signature: wanted.signature.as_deref(),
    };
    Ok(output::json(&admin.openapi_for_tenants(audience).await?)?)
}

pub(super) async fn check(options: &Options) -> Result<(), Error> {
    let config = options.load(Secrets::Needed)?;
    if let Some(reason) = config.idle_reason() {
        return Ok(say!("Nothing to check: {reason}.")?);
    }
    let database = options.database(&config)?;
    let (mode, shard_config) = (options.mode()?, config.for_shard());
    let shards = shards_of(&database, &config).await?;
    check_database(&database, &config, mode, "").await?;
    on_each_shard(&shards, async |shard| {
        check_database(&shard.database, &shard_config, mode, &format!("shard {}: ", shard.name))
            .await
    })
    .await?;
    let admin = Admin::operator(database, Arc::new(config));
    for held in admin.endpoints_held_by_file().await? {
        tracing::warn!("{held}");
    }
    print_next_occurrences(&admin).await?;
    Ok(say!(
        "{} fits the database{}.",
        options.file().display(),
        if shards.is_empty() { "" } else { "s" }
    )?)
}

/// `prefix` starts each line that it prints.
async fn check_database(
    database: &Database,
    config: &Config,
    mode: Mode,
    prefix: &str,
) -> Result<(), Error> {
    let warnings = check_fit(database, config, InstalledTriggers::LikeOthers).await?;
    let differences = Differences::read(database, &config.capture).await?;
    for warning in warnings.into_iter().chain(CopiedEndpoints::count(database).await?.warning()) {
        tracing::warn!("{prefix}{warning}");
    }

    let would_fail = !differences.needed.is_empty() || differences.has_loose_rights;
    let all = [&differences.needed[..], &differences.tolerated].concat();
    if config.capture.install == Install::Auto {
        for difference in &differences.needed {
            say!("{prefix}{difference}, and the next start will install it")?;
        }
        for difference in &differences.tolerated {
            say!("{prefix}{difference}, and the next start will mend that")?;
        }
    } else if would_fail && mode == Mode::Prod {
        return Err(InstallError::NotApplied(all).into());
    } else if !all.is_empty() {
        tracing::warn!("{prefix}{}", InstallError::NotApplied(all));
    }
    if let Some(name) = differences.disabled.first() {
        return Err(Error::Refused(format!(
            "trigger {name} is disabled, so changes are not captured: run ALTER TABLE … ENABLE TRIGGER"
        )));
    }
    Ok(())
}

async fn print_next_occurrences(admin: &Admin<Operator>) -> Result<(), Error> {
    for schedule in &admin.config().scheduler.schedules {
        let times: Vec<_> =
            admin.next_occurrences(&schedule.cron).await?.into_iter().map(time).collect();
        say!("schedule {} fires next at {}", schedule.name, times.join(", "))?;
    }
    Ok(())
}
