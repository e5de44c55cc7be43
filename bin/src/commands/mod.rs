//! One function per command, and what they share.

mod demo;
mod events;
mod install;
mod listen;
mod run;
mod status;
mod tenants;

use std::path::Path;

use clap::{CommandFactory, ValueEnum};
use graphpg_events_pg::Database;
use graphpg_events_pg::connect::Target;
use graphpg_events_signer::Secret;

use crate::cli::{Cli, Command, EventsCommand, Mode, Options};
use crate::error::Error;
use crate::inspect::Action;
use crate::output;
use graphpg_events_config::{Config, ConfigError, Secrets, Source, read_text, variable};

const DEFAULT_FILE: &str = "graphpg.yaml";

pub(crate) async fn run(Cli { command, once, options }: Cli) -> Result<(), Error> {
    let command = match command {
        None | Some(Command::Run { .. }) if once => Command::Run { once },
        Some(_) if once => {
            return Err(Error::WrongCall("--once goes after `run` or `demo`".into()));
        }
        command => command.unwrap_or(Command::Run { once }),
    };
    match command {
        Command::Run { once } => run::run(&options, once).await,
        Command::Demo { once } => demo::demo(&options, once).await,
        Command::Init => install::init(options.file()),
        Command::Check => install::check(&options).await,
        Command::Sql | Command::Events(EventsCommand::Sql) => install::sql(&options),
        Command::Uninstall { force } => install::uninstall(&options, force).await,
        Command::Status(format) => status::status(&options.open().await?, format).await,
        Command::List { filter, limit, format } => {
            events::list(&options.open().await?, &filter, limit, format).await
        }
        Command::Show { id, format } => events::show(&options.open().await?, &id, format).await,
        Command::Replay(selection) => {
            events::change(&options.open().await?, Action::Replay, selection).await
        }
        Command::Discard(selection) => {
            events::change(&options.open().await?, Action::Discard, selection).await
        }
        Command::Pause { name } => events::set_paused(&options.open().await?, &name, true).await,
        Command::Resume { name } => events::set_paused(&options.open().await?, &name, false).await,
        Command::Backfill { name, condition } => {
            events::backfill(&options.open().await?, &name, condition.as_deref()).await
        }
        Command::Send { tenant, event_type, payload, idempotency_key, format } => {
            tenants::send(
                &options.open().await?,
                [&tenant, &event_type],
                &payload,
                idempotency_key.as_deref(),
                format,
            )
            .await
        }
        Command::Endpoint { command, format } => {
            tenants::endpoint(&options.open().await?, command, format).await
        }
        Command::Listen { secret } => listen::listen(&options, &secret).await,
        Command::Secret => Ok(output::write(&new_secret())?),
        Command::Openapi => install::openapi(&options).await,
        Command::ConfigSchema => Ok(output::json(&Config::json_schema())?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "graphpg-events", &mut script);
            Ok(output::write(String::from_utf8_lossy(&script).trim_end())?)
        }
    }
}

fn new_secret() -> String {
    Secret::encode(&rand::random::<[u8; 32]>())
}

/// Adds the variables of `./.env` that the environment lacks. Must run before any thread starts.
pub(crate) fn load_dotenv() -> Result<(), Error> {
    let path = Path::new(".env");
    // A directory of that name is a Python environment.
    if !path.is_file() {
        return Ok(());
    }
    let text = read_text(path)?.replace("\r\n", "\n");
    dotenvy::from_read(text.as_bytes()).map_err(|error| {
        // The library's message would repeat the line, secret and all.
        let line = match error {
            dotenvy::Error::LineParse(rest, _) => rest
                .lines()
                .next()
                .and_then(|start| text.lines().position(|line| line.contains(start))),
            _ => None,
        };
        let place = line.map_or("a line".into(), |index| format!("line {}", index + 1));
        ConfigError::Unreadable {
            path: path.into(),
            cause: format!("{place} is not NAME=value: put a value with spaces in quotes"),
        }
        .into()
    })
}

/// An installed outbox, for the commands that look at it or change it.
struct Outbox {
    database: Database,
    config: Config,
}

impl Options {
    fn file(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE))
    }

    fn load(&self, secrets: Secrets) -> Result<Config, Error> {
        let config = Config::load(self.file(), secrets)?;
        config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(config)
    }

    /// The file, or the defaults if none was named and there is none here.
    fn load_or_default(&self, secrets: Secrets) -> Result<Config, Error> {
        match Config::load(self.file(), secrets) {
            Err(ConfigError::Missing(_)) if self.config.is_none() => parse_own(""),
            result => Ok(result?),
        }
    }

    fn target(&self) -> Result<Target, Error> {
        let by_variables = ["PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGUSER", "PGSERVICE"]
            .into_iter()
            .find_map(variable);
        let text = self
            .database_url
            .clone()
            .or_else(|| variable("DATABASE_URL"))
            .or(by_variables.map(|_| String::new()));
        let text = text.ok_or_else(|| Error::WrongCall("no database is named: set DATABASE_URL, in the environment or in .env, or pass --database-url".into()))?;
        Ok(Target::parse(&text, &variable)?)
    }

    fn database(&self, config: &Config) -> Result<Database, Error> {
        Ok(Database::new(self.target()?, &config.schema, 2))
    }

    fn mode(&self) -> Result<Mode, Error> {
        let unknown = |_| Error::WrongCall("GRAPHPG_MODE must be dev or prod".into());
        let from_variable = || {
            variable("GRAPHPG_MODE")
                .map_or(Ok(Mode::Prod), |mode| Mode::from_str(&mode, true).map_err(unknown))
        };
        self.mode.map_or_else(from_variable, Ok)
    }

    async fn open(&self) -> Result<Outbox, Error> {
        let config = self.load_or_default(Secrets::Unneeded)?;
        let database = self.database(&config)?;
        if !database.session().await?.has_schema().await? {
            let schema = &config.schema;
            return Err(Error::Refused(format!(
                "schema {schema} is not installed: run `graphpg-events` first, or apply what `graphpg-events sql` prints"
            )));
        }
        Ok(Outbox { database, config })
    }
}

/// Reads a configuration that the program itself wrote.
fn parse_own(text: &str) -> Result<Config, Error> {
    let source =
        Source { directory: Path::new("."), variable: &|_| None, secrets: Secrets::Needed };
    Ok(Config::parse(text, &source)
        .map_err(|mistake| ConfigError::Invalid { path: "(built in)".into(), mistake })?)
}

/// Resolves on SIGTERM or SIGINT. They are caught from this call on, not from the first poll.
fn stop_signal() -> Result<impl Future<Output = ()>, Error> {
    use tokio::signal::unix::{SignalKind, signal};
    let catch = |kind| signal(kind).map_err(Error::system("catch signals"));
    let (mut terminate, mut interrupt) =
        (catch(SignalKind::terminate())?, catch(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
