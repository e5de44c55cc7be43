//! These are the commands. Their doc comments are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use graphpg_events_outbox::{MessageId, TenantId};

use super::filter::{AuditOptions, FilterOptions, Pausable, Selection};
use super::options::{Format, ListenOptions, Options};
use super::tenants::{EndpointCommand, EventTypeCommand, NewMessage, TenantCommand};

const EXAMPLES: &str = "\
Getting started:
  graphpg-events demo     see it work, on a throw-away PostgreSQL
  graphpg-events init     write a graphpg.yaml, then name your table in it
  graphpg-events listen   in a second terminal: a receiver that prints what it gets
  DATABASE_URL=postgres://user@host/db graphpg-events

When something fails:
  graphpg-events status
  graphpg-events list --key id=123
  graphpg-events list --status dead
  graphpg-events replay --status dead

Exit codes: 0 success, 1 failure, 2 a wrong call or an invalid file.";

/// Turns a PostgreSQL database into a reliable webhook sender.
///
/// Row changes, cron occurrences and send() calls are stored in the application's own transaction, then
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

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Install or check the schema, then deliver until stopped; SIGHUP reloads (the default)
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
    /// Print a graphpg.yaml for another product's triggers
    #[command(subcommand)]
    Import(ImportCommand),
    /// Check the file against the database, change nothing, and print each schedule's next occurrences
    Check,
    /// Print the DDL for a migration tool; needs no connection and no secrets
    Sql(SqlOptions),
    /// As in graphpg: `events sql`
    #[command(subcommand, hide = true)]
    Events(EventsCommand),
    /// Show the backlog, its age and the failures of each destination
    Status(Format),
    /// List the latest events that match the filters
    List {
        #[command(flatten)]
        filter: FilterOptions,
        /// List the page that follows this event
        #[arg(long, value_name = "ID")]
        before: Option<uuid::Uuid>,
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
    Replay {
        #[command(flatten)]
        selection: Selection,
        /// Also send tenants the rows that a broken trigger could not judge; alone, send all of those
        #[arg(long)]
        unchecked: bool,
        /// Leave out a change if a later one of the same row was delivered [default: true, unless ids are given]
        #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        skip_superseded: Option<bool>,
    },
    /// Delete events, by ids or filters
    Discard {
        #[command(flatten)]
        selection: Selection,
        /// Do not ask first on a terminal
        #[arg(long)]
        yes: bool,
    },
    /// Hold a destination's events on all instances; capture goes on
    Pause(Pausable),
    /// Let a paused destination's events go
    Resume(Pausable),
    /// Queue a trigger's existing rows; run it again to resume after an interruption
    Backfill {
        /// The trigger
        name: String,
        /// Only rows for which this SQL condition holds
        #[arg(long = "where", value_name = "SQL")]
        condition: Option<String>,
    },
    /// Send a message to a tenant's endpoints
    Send(NewMessage),
    /// Withdraw a message from each endpoint for which no request can have started
    CancelMessage {
        tenant: TenantId,
        /// Its msg_…
        message: MessageId,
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
    /// Let a tenant into its portal, or erase it
    Tenant {
        #[command(subcommand)]
        command: TenantCommand,
        #[command(flatten)]
        format: Format,
    },
    /// Manage the catalogue of event types
    EventType {
        #[command(subcommand)]
        command: EventTypeCommand,
        #[command(flatten)]
        format: Format,
    },
    /// List who has changed what, with the latest first
    Audit {
        #[command(flatten)]
        filter: AuditOptions,
        /// How many to list
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        limit: u32,
        #[command(flatten)]
        format: Format,
    },
    /// Store endpoints' secrets in the clear again, so that `encryption_keys` can be removed
    Unseal,
    /// Receive webhooks on 127.0.0.1:9000 (or --listen), or fetch them with --from, and verify and print them
    Listen(ListenOptions),
    /// Print a new whsec_ secret
    Secret,
    /// Print the OpenAPI document of the requests that are sent
    Openapi(OpenapiOptions),
    /// Print the JSON Schema of graphpg.yaml, for editors
    ConfigSchema,
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Make a restored copy of a database safe to send from, and give it the file's environment
    Adopt {
        /// Declare this database the real one: release restored endpoints, store the file's environment, and delete nothing
        #[arg(long)]
        keep: bool,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
    /// Remove the triggers and the schema, with every event, message and endpoint
    Uninstall {
        /// Even though undelivered events exist, or objects of yours depend on the schema
        #[arg(long)]
        force: bool,
    },
}

#[derive(Subcommand)]
pub(crate) enum EventsCommand {
    /// Print the DDL for a migration tool
    Sql(SqlOptions),
}

#[derive(Subcommand)]
pub(crate) enum ImportCommand {
    /// Read Hasura's event triggers and cron triggers, and name on stderr what cannot be carried over
    Hasura {
        /// A metadata folder of version 2 or 3, or an exported JSON file
        path: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct OpenapiOptions {
    /// Print the one that tenants may see, which has only the catalogue
    #[arg(long)]
    pub tenants: bool,
    /// For endpoints with this version [default: the one that a new endpoint gets]
    #[arg(long, value_name = "VERSION", requires = "tenants")]
    pub payload_version: Option<String>,
    /// For endpoints with no version
    #[arg(long, requires = "tenants", conflicts_with = "payload_version")]
    pub no_payload_version: bool,
    /// For endpoints that are also signed by this scheme
    #[arg(long, value_name = "SCHEME", requires = "tenants")]
    pub signature: Option<String>,
}

#[derive(Args)]
pub(crate) struct SqlOptions {
    /// Connect, and print only what the database lacks
    #[arg(long)]
    pub pending: bool,
    /// Print what this shard needs, in place of the home
    #[arg(long, value_name = "NAME")]
    pub shard: Option<String>,
}
