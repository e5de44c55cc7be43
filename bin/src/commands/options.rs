//! This turns the options that every command has into a configuration, a database and an opened
//! outbox.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use clap::ValueEnum;
use graphpg_events_admin::{Actor, Admin, Operator, Via};
use graphpg_events_capture::check_row_security;
use graphpg_events_config::{Config, ConfigError, Secrets, Source, environment, variable};
use graphpg_events_outbox::schema::is_installed;
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_shards::{Directory, Shard};
use nix::unistd::{Uid, User};

use crate::cli::{Mode, Options};
use crate::error::Error;

const DEFAULT_FILE: &str = "graphpg.yaml";

/// Any of these names a database without a connection string, as it does for psql.
const PG_VARIABLES: [&str; 6] =
    ["PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE"];

/// An outbox that is known to be installed.
pub(super) struct Outbox {
    pub database: Database,
    pub config: Config,
}

/// A pool for each shard. Two names for one database are refused.
pub(super) async fn shards_of(home: &Database, config: &Config) -> Result<Vec<Shard>, Error> {
    let directory = Directory::of(home, config.shards.as_ref());
    directory.check_distinct().await?;
    Ok(directory.list().await?)
}

/// Does the same work on every shard in turn. If it fails on some, the error names them all.
pub(super) async fn on_each_shard<'a, T>(
    shards: &'a [Shard],
    mut work: impl AsyncFnMut(&'a Shard) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let (mut results, mut failures) = (Vec::new(), Vec::new());
    for shard in shards {
        match work(shard).await {
            Ok(result) => results.push(result),
            Err(error) => failures.push((shard.name.clone(), error.to_string())),
        }
    }
    Error::of_shards(failures).map(|()| results)
}

impl Options {
    pub(super) fn file(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
    }

    pub(super) fn load(&self, secrets: Secrets) -> Result<Config, Error> {
        self.load_in(&environment(), secrets)
    }

    pub(super) fn load_in(
        &self,
        environment: &HashMap<String, String>,
        secrets: Secrets,
    ) -> Result<Config, Error> {
        let config = Config::load_in(environment, self.file(), secrets)?;
        for warning in &config.warnings {
            tracing::warn!("{warning}");
        }
        Ok(config)
    }

    /// The file, or the defaults if none was named and there is none here.
    pub(super) fn load_or_default(&self, secrets: Secrets) -> Result<Config, Error> {
        match Config::load(self.file(), secrets) {
            Err(ConfigError::Missing(_)) if self.config.is_none() => parse_built_in(""),
            result => Ok(result?),
        }
    }

    pub(super) fn target_in(
        &self,
        config: &Config,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Target, Error> {
        let text = match self.database_url.clone().or_else(|| variable("DATABASE_URL")) {
            Some(text) => text,
            None if PG_VARIABLES.iter().any(|name| variable(name).is_some()) => String::new(),
            None => {
                return Err(Error::WrongCall(
                    "no database is named: set DATABASE_URL, in the environment or in .env, or pass --database-url".into(),
                ));
            }
        };
        Ok(Target::parse(&text, variable)?.with_password_from(config.password_command.clone()))
    }

    pub(super) fn database(&self, config: &Config) -> Result<Database, Error> {
        Ok(Database::new(self.target_in(config, &variable)?, &config.schema, 2))
    }

    pub(super) fn mode(&self) -> Result<Mode, Error> {
        if let Some(mode) = self.mode {
            return Ok(mode);
        }
        let Some(text) = variable("GRAPHPG_MODE") else { return Ok(Mode::Prod) };
        Mode::from_str(&text, true)
            .map_err(|_| Error::WrongCall("GRAPHPG_MODE must be dev or prod".into()))
    }

    pub(super) async fn open(&self) -> Result<Outbox, Error> {
        self.open_with(self.load_or_default(Secrets::Unneeded)?).await
    }

    pub(super) async fn open_with(&self, config: Config) -> Result<Outbox, Error> {
        let database = self.database(&config)?;
        if !is_installed(&mut database.session().await?).await? {
            let schema = &config.schema;
            return Err(Error::Refused(format!(
                "schema {schema} is not installed: run `graphpg-events` first, or apply what `graphpg-events sql` prints"
            )));
        }
        check_row_security(&mut database.session().await?).await?;
        Ok(Outbox { database, config })
    }

    /// Opens the outbox with the operator's scope, which whoever runs a command has.
    pub(super) async fn open_admin(&self) -> Result<Admin<Operator>, Error> {
        let Outbox { database, config } = self.open().await?;
        Ok(Admin::operator(database, Arc::new(config)).acting_as(own_actor()))
    }
}

/// A command acts under the name of its user on this machine. A container's user often has only a number.
pub(super) fn own_actor() -> Actor {
    let uid = Uid::effective();
    let user = User::from_uid(uid).ok().flatten();
    Actor::new(user.map_or(format!("uid {uid}"), |user| user.name), Via::Command)
}

/// Reads a configuration that the program itself wrote.
pub(super) fn parse_built_in(text: &str) -> Result<Config, Error> {
    let source =
        Source { directory: Path::new("."), variable: &|_| None, secrets: Secrets::Needed };
    Config::parse(text, &source)
        .map_err(|mistake| ConfigError::Invalid { path: "(built in)".into(), mistake }.into())
}
