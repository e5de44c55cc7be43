//! The command line. The doc comments here are the text of `--help`.

use std::net::SocketAddr;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::inspect::{Filter, parse_time};

const EXAMPLES: &str = "\
Getting started:
  graphpg-events demo     see it work, on a throw-away PostgreSQL
  graphpg-events init     write a graphpg.yaml, then name your table in it
  graphpg-events listen   in a second terminal: a receiver that prints what it gets
  DATABASE_URL=postgres://user@host/db graphpg-events

When something fails:
  graphpg-events status
  graphpg-events list --status dead
  graphpg-events replay --status dead

Exit codes: 0 success, 1 failure, 2 a wrong call or an invalid file.";

/// Turns a PostgreSQL database into a reliable webhook sender.
///
/// Row changes, cron slots and send() calls are stored in the application's own transaction, then
/// signed, delivered and retried. With no command, it runs.
#[derive(Parser)]
#[command(name = "graphpg-events", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// As `run --once`
    #[arg(long, hide = true)]
    pub once: bool,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Options {
    /// The configuration file [default: ./graphpg.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Any connection string that psql accepts [env: DATABASE_URL, also from .env]
    #[arg(long, global = true, value_name = "URL")]
    pub database_url: Option<String>,
    /// The address to serve HTTP on, in place of the file's `listen`
    #[arg(long, global = true, value_name = "ADDR", value_parser = graphpg_events_config::address)]
    pub listen: Option<SocketAddr>,
    /// Under `install: manual`, a missing piece stops the start in prod and only warns in dev [env: GRAPHPG_MODE] [default: prod]
    #[arg(long, global = true, value_enum)]
    pub mode: Option<Mode>,
    /// How logs are written to stderr
    #[arg(long, global = true, value_enum, default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Mode {
    Dev,
    Prod,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Install or check the schema, then deliver until stopped (the default)
    Run {
        /// Deliver what is due and exit, dropping no trigger
        #[arg(long)]
        once: bool,
    },
    /// Watch events arrive, with a throw-away PostgreSQL and a verifying receiver
    Demo {
        /// Exit once all have arrived
        #[arg(long)]
        once: bool,
    },
    /// Write a short, commented graphpg.yaml
    Init,
    /// Check the file against the database, change nothing, and print each schedule's next slots
    Check,
    /// Print the DDL for a migration tool; needs no connection and no secrets
    Sql,
    /// As in graphpg: `events sql`
    #[command(subcommand, hide = true)]
    Events(EventsCommand),
    /// Show the backlog, its age and the failures of each destination
    Status(Format),
    /// List the latest events that match the filters
    List {
        #[command(flatten)]
        filter: Filter,
        /// How many to list
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        limit: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Show one event or message, with its body and attempts
    Show {
        /// An event's UUID, or a message's msg_…
        id: String,
        #[command(flatten)]
        format: Format,
    },
    /// Send events again, by ids or filters
    Replay(Selection),
    /// Delete events, by ids or filters
    Discard(Selection),
    /// Hold a destination's events on all instances; capture goes on
    Pause {
        /// A trigger, a schedule or an endpoint's id
        name: String,
    },
    /// Let a paused destination's events go
    Resume {
        /// A trigger, a schedule or an endpoint's id
        name: String,
    },
    /// Queue a trigger's existing rows; run it again to resume after an interruption
    Backfill {
        /// The trigger
        name: String,
        /// Only rows for which this SQL condition holds
        #[arg(long = "where", value_name = "SQL")]
        condition: Option<String>,
    },
    /// Send a message to a tenant's endpoints
    Send {
        tenant: String,
        event_type: String,
        /// JSON, or - to read it from stdin
        #[arg(allow_negative_numbers = true)]
        payload: String,
        /// A key that the tenant has used before sends nothing
        #[arg(long, value_name = "KEY")]
        idempotency_key: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Manage tenants' endpoints
    Endpoint {
        #[command(subcommand)]
        command: EndpointCommand,
        #[command(flatten)]
        format: Format,
    },
    /// Receive requests on 127.0.0.1:9000 (or --listen), verify them and print them
    Listen {
        /// Verify with this, in place of the secrets in the file
        #[arg(long)]
        secret: Vec<String>,
    },
    /// Print a new whsec_ secret
    Secret,
    /// Print the OpenAPI document of the requests that are sent
    Openapi,
    /// Print the JSON Schema of graphpg.yaml, for editors
    ConfigSchema,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Remove the triggers and the schema, with every event, message and endpoint
    Uninstall {
        /// Even though undelivered events exist
        #[arg(long)]
        force: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum EventsCommand {
    /// Print the DDL for a migration tool
    Sql,
}

#[derive(Args)]
pub(crate) struct Selection {
    /// Events' UUIDs, or messages' msg_…
    pub ids: Vec<String>,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub(crate) enum EndpointCommand {
    /// Add an endpoint, and print its id and its secret
    Create {
        tenant: String,
        url: String,
        /// A secret of your own, in place of a generated one
        #[arg(long)]
        secret: Option<String>,
        #[command(flatten)]
        details: EndpointDetails,
    },
    /// List endpoints, without their secrets
    List {
        /// Only this tenant's
        tenant: Option<String>,
    },
    /// Change an endpoint
    Update {
        tenant: String,
        id: String,
        /// Where requests go
        #[arg(long)]
        url: Option<String>,
        #[command(flatten)]
        details: EndpointDetails,
        /// Get every type of message
        #[arg(long, conflicts_with = "event_type")]
        all_event_types: bool,
        /// Disabling ends what waits for it; `recover` queues that again
        #[arg(long, value_name = "true|false")]
        enabled: Option<bool>,
        /// Requests per second across all instances, or `none`
        #[arg(long, value_name = "N")]
        rate_limit: Option<String>,
    },
    /// Give an endpoint a new secret, and print it
    Rotate {
        tenant: String,
        id: String,
        /// How long the old secret signs too
        #[arg(long, default_value = "24h")]
        grace: humantime::Duration,
        /// A secret of your own, in place of a generated one
        #[arg(long)]
        secret: Option<String>,
    },
    /// Queue an endpoint's dead deliveries, and the messages that it missed while disabled
    Recover {
        tenant: String,
        id: String,
        /// A time ago such as 2h, a date, or an RFC 3339 time [default: all that is kept]
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        since: Option<DateTime<Utc>>,
    },
    /// Delete an endpoint; what waits for it is never sent
    Delete { tenant: String, id: String },
}

#[derive(Args)]
pub(crate) struct EndpointDetails {
    /// Get only this type of message; repeat it for more
    #[arg(long, value_name = "TYPE")]
    pub event_type: Vec<String>,
    /// A note for people
    #[arg(long)]
    pub description: Option<String>,
    /// `Name: value` to send with every request; repeat it for more
    #[arg(long)]
    pub header: Vec<String>,
    /// JSON for the application's own use
    #[arg(long, value_name = "JSON")]
    pub metadata: Option<String>,
}
