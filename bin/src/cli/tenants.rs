//! These are the arguments of `send` and `endpoint`. Their doc comments are the text of `--help`.

use chrono::{DateTime, Utc};
use clap::{Args, Subcommand};
use graphpg_events_admin::parse_time;
use graphpg_events_outbox::{EndpointId, TenantId};

use super::options::Format;

#[derive(Args)]
pub(crate) struct NewMessage {
    pub tenant: TenantId,
    pub event_type: String,
    /// JSON, or - to read it from stdin
    #[arg(allow_negative_numbers = true)]
    pub payload: String,
    /// A key that the tenant has used before sends nothing
    #[arg(long, value_name = "KEY")]
    pub idempotency_key: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub(crate) enum EndpointCommand {
    /// Add an endpoint, and print its id and its secret
    Create {
        tenant: TenantId,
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
        tenant: Option<TenantId>,
    },
    /// Change an endpoint
    Update(EndpointUpdate),
    /// Give an endpoint a new secret, and print it
    Rotate {
        tenant: TenantId,
        id: EndpointId,
        /// How long the old secret signs too
        #[arg(long, default_value = "24h")]
        grace: humantime::Duration,
        /// A secret of your own, in place of a generated one
        #[arg(long)]
        secret: Option<String>,
    },
    /// Queue an endpoint's dead deliveries, and the messages that it missed while disabled
    Recover {
        tenant: TenantId,
        id: EndpointId,
        /// A time ago such as 2h, a date, or an RFC 3339 time [default: all that is kept]
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        since: Option<DateTime<Utc>>,
    },
    /// Delete an endpoint; what waits for it is never sent
    Delete { tenant: TenantId, id: EndpointId },
}

#[derive(Args)]
pub(crate) struct EndpointUpdate {
    pub tenant: TenantId,
    pub id: EndpointId,
    /// Where requests go
    #[arg(long)]
    pub url: Option<String>,
    #[command(flatten)]
    pub details: EndpointDetails,
    /// Get every type of message
    #[arg(long, conflicts_with = "event_type")]
    pub all_event_types: bool,
    /// Disabling ends what waits for it; `recover` queues that again
    #[arg(long, value_name = "true|false")]
    pub enabled: Option<bool>,
    /// Requests per second across all instances, or `none`
    #[arg(long, value_name = "N")]
    pub rate_limit: Option<String>,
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
