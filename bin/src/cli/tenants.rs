//! These are the arguments of `send`, `endpoint`, `tenant` and `event-type`. Their doc comments are the text
//! of `--help`.

use chrono::{DateTime, Utc};
use clap::{Args, Subcommand};
use graphpg_events_admin::{parse_later_time, parse_time};
use graphpg_events_outbox::{EndpointId, MessageId, TenantId};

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
    /// Also reach the endpoints on this channel; repeat it for more
    #[arg(long)]
    pub channel: Vec<String>,
    /// At each endpoint, the tenant's messages with this key go out one at a time, in order
    #[arg(long, value_name = "KEY")]
    pub ordering_key: Option<String>,
    /// Wait this long, up to 1h, and send only the last of the messages that follow with the same key and type
    #[arg(long, value_name = "DURATION", requires = "ordering_key")]
    pub debounce: Option<humantime::Duration>,
    /// Make no attempt before then: a time from now such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_later_time, conflicts_with = "ordering_key")]
    pub deliver_at: Option<DateTime<Utc>>,
    /// A tag to find it by; repeat it for up to 5
    #[arg(long)]
    pub tag: Vec<String>,
    /// The trace that it is part of, as W3C Trace Context writes that
    #[arg(long, env = "TRACEPARENT", hide_env_values = true)]
    pub traceparent: Option<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub(crate) enum EndpointCommand {
    /// Add an endpoint, and print its id and its secret
    Create {
        tenant: TenantId,
        /// Where its webhooks go, or `poll:` for an endpoint that fetches them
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
    /// Send now what has failed for an endpoint, what waits for a retry, and what it missed while disabled
    Recover {
        tenant: TenantId,
        id: EndpointId,
        /// A time ago such as 2h, a date, or an RFC 3339 time [default: all that is kept]
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        since: Option<DateTime<Utc>>,
        /// Leave out a change if a later one of the same row was delivered [default: true]
        #[arg(long, value_name = "true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
        skip_superseded: Option<bool>,
    },
    /// Send a message to one endpoint alone, whatever it subscribes to
    Test {
        tenant: TenantId,
        id: EndpointId,
        event_type: String,
        /// JSON [default: an example of the type, or {}]
        #[arg(allow_negative_numbers = true)]
        payload: Option<String>,
    },
    /// Send one message to one endpoint again
    Resend { tenant: TenantId, id: EndpointId, message: MessageId },
    /// Delete an endpoint; what waits for it is never sent
    Delete { tenant: TenantId, id: EndpointId },
}

#[derive(Subcommand)]
pub(crate) enum TenantCommand {
    /// Print a link that opens the tenant's portal
    PortalLink {
        tenant: TenantId,
        /// How long the link works, up to 30 days
        #[arg(long, default_value = "1h")]
        expires_in: humantime::Duration,
        /// Let it change nothing and see no secret
        #[arg(long)]
        read_only: bool,
        /// Who the link is for, as the audit trail and the portal will name them
        #[arg(long, value_name = "NAME")]
        actor: Option<String>,
    },
    /// End the tenant's portal links, tokens and sessions
    RevokeTokens { tenant: TenantId },
    /// Delete the tenant's endpoints, messages, events, attempts, tokens and notices
    Erase { tenant: TenantId },
}

#[derive(Subcommand)]
pub(crate) enum EventTypeCommand {
    /// Add a type to the catalogue, or replace its description, schema and example
    Define {
        name: String,
        description: String,
        /// The JSON Schema of its payloads
        #[arg(long, value_name = "JSON")]
        schema: Option<String>,
        /// A payload, which tests send too
        #[arg(long, value_name = "JSON")]
        example: Option<String>,
    },
    /// List the catalogue
    List,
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
    #[arg(long, conflicts_with_all = ["event_type", "event_pattern"])]
    pub all_event_types: bool,
    /// Get messages whatever their channels
    #[arg(long, conflicts_with = "channel")]
    pub all_channels: bool,
    /// Get messages whatever their data
    #[arg(long, conflicts_with = "filter")]
    pub no_filter: bool,
    /// Get each body as it is, in no version
    #[arg(long, conflicts_with = "payload_version")]
    pub no_payload_version: bool,
    /// Sign only as Standard Webhooks does
    #[arg(long, conflicts_with = "signature")]
    pub no_signature: bool,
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
    /// Get the types that fit this, in which * is any run of characters; repeat it for more
    #[arg(long, value_name = "PATTERN")]
    pub event_pattern: Vec<String>,
    /// Get only the messages on this channel; repeat it for more
    #[arg(long)]
    pub channel: Vec<String>,
    /// Get only the messages whose data matches this, such as '{"total": {"$gte": 1000}}'
    #[arg(long, value_name = "JSON")]
    pub filter: Option<String>,
    /// Get bodies in this one of webhooks.versions; a new endpoint otherwise gets the default version
    #[arg(long, value_name = "VERSION")]
    pub payload_version: Option<String>,
    /// Also sign by this scheme: stripe, github, shopify, slack or one of webhooks.signatures
    #[arg(long, value_name = "SCHEME")]
    pub signature: Option<String>,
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
