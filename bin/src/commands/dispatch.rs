//! This calls the function of the command that was given.

use clap::CommandFactory;
use graphpg_events_admin::{Admin, Change, Operator};
use graphpg_events_config::Config;
use graphpg_events_outbox::EventId;
use tokio::sync::OnceCell;

use super::{
    adopt, audit, backfill, catalogue, changes, demo, endpoints, events, import, install, listen,
    pause, run, secret, status, tenants, uninstall, unseal,
};
use crate::cli::{Cli, Command, EventsCommand, Options};
use crate::error::Error;
use crate::output;

pub(crate) async fn dispatch(Cli { command, once, options }: Cli) -> Result<(), Error> {
    let command = match command {
        None => Command::Run { once },
        Some(Command::Run { .. }) if once => Command::Run { once },
        Some(_) if once => {
            return Err(Error::WrongCall("--once goes after `run` or `demo`".into()));
        }
        Some(command) => command,
    };
    let opened = OnceCell::new();
    let result = call(command, &options, &opened).await;
    let unreached = Error::of_shards(opened.get().map(Admin::unreached).unwrap_or_default());
    if let (Err(error), Err(_)) = (&result, &unreached) {
        tracing::error!("{error}");
    }
    unreached.and(result)
}

/// A command that needs the outbox leaves its handle in `opened`.
async fn call(
    command: Command,
    options: &Options,
    opened: &OnceCell<Admin<Operator>>,
) -> Result<(), Error> {
    let admin = || opened.get_or_try_init(|| options.open_admin());
    match command {
        Command::Run { once } => run::run(options, once).await,
        Command::Demo { once } => demo::demo(options, once).await,
        Command::Init => install::init(options.file()),
        Command::Import(product) => import::import(product),
        Command::Check => install::check(options).await,
        Command::Sql(sql) | Command::Events(EventsCommand::Sql(sql)) => {
            install::sql(options, sql.pending, sql.shard.as_deref()).await
        }
        Command::Adopt { keep, yes } => adopt::adopt(options, keep, yes).await,
        Command::Openapi(wanted) if wanted.tenants => {
            install::openapi_for_tenants(admin().await?, &wanted).await
        }
        Command::Openapi(_) => install::openapi(options).await,
        Command::Uninstall { force } => uninstall::uninstall(options, force).await,
        Command::Status(format) => status::status(admin().await?, format).await,
        Command::List { filter, before, limit, format } => {
            events::list(admin().await?, filter.into(), before.map(EventId), limit, format).await
        }
        Command::Show { id, format } => events::show(admin().await?, &id, format).await,
        Command::Replay { selection, unchecked, skip_superseded } => {
            let change = if unchecked { Change::ReplayWithUnchecked } else { Change::Replay };
            changes::replay(admin().await?, change, selection, skip_superseded).await
        }
        Command::Discard { selection, yes } => {
            changes::discard(admin().await?, selection, yes).await
        }
        Command::Pause(which) => pause::pause(admin().await?, which.name()).await,
        Command::Resume(which) => pause::resume(admin().await?, which.name()).await,
        Command::Backfill { name, condition } => {
            backfill::backfill(&options.open().await?, &name, condition.as_deref()).await
        }
        Command::Send(message) => tenants::send(admin().await?, message).await,
        Command::CancelMessage { tenant, message, format } => {
            tenants::cancel_message(&admin().await?.for_tenant(tenant), &message, format).await
        }
        Command::Endpoint { command, format } => {
            endpoints::endpoint(admin().await?, command, format).await
        }
        Command::Tenant { command, format } => {
            tenants::tenant(admin().await?, command, format).await
        }
        Command::EventType { command, format } => {
            catalogue::event_type(admin().await?, command, format).await
        }
        Command::Audit { filter, limit, format } => {
            audit::audit(admin().await?, filter.into(), limit, format).await
        }
        Command::Unseal => unseal::unseal(admin().await?).await,
        Command::Listen(wanted) => listen::listen(options, wanted).await,
        Command::Secret => Ok(output::write(&secret::new_secret())?),
        Command::ConfigSchema => Ok(output::json(&Config::json_schema())?),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<(), Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "graphpg-events", &mut script);
    Ok(output::write(String::from_utf8_lossy(&script).trim_end())?)
}
