//! These are the arguments that choose events, destinations or rows of the audit trail.
//! Their doc comments are the text of `--help`.

use chrono::{DateTime, Utc};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use graphpg_events_admin::{
    AuditSearch, BadInput, Filter, Key, parse_status, parse_time, parse_trace,
};
use graphpg_events_outbox::{EVERYTHING, EndpointId, MessageId, Status, TenantId};

use super::options::Format;

#[derive(Args)]
pub(crate) struct FilterOptions {
    /// pending, delivered, dead or any
    #[arg(long, value_parser = parse_statuses)]
    status: Option<Statuses>,
    /// A trigger or a schedule, or _webhooks for tenants' events
    #[arg(long, value_name = "NAME")]
    trigger: Option<String>,
    /// For the endpoints of the tenant with this id or name
    #[arg(long)]
    tenant: Option<TenantId>,
    /// For this endpoint
    #[arg(long, value_name = "ID")]
    endpoint: Option<EndpointId>,
    /// Of this message
    #[arg(long, value_name = "ID")]
    message: Option<MessageId>,
    /// Created since: a time ago such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<DateTime<Utc>>,
    /// Created before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<DateTime<Utc>>,
    /// Of messages of this type
    #[arg(long = "type", value_name = "TYPE")]
    event_type: Option<String>,
    /// Of messages with this tag
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    tag: Option<String>,
    /// Of the trace with this id
    #[arg(long, value_name = "ID", value_parser = parse_trace)]
    trace: Option<String>,
    /// Whose old or new row has this value in that column, or whose payload has it in that field; may be repeated
    #[arg(long = "key", value_name = "NAME=VALUE")]
    keys: Vec<Key>,
    /// Whose row, payload or idempotency key holds this text, or whose id it is
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    contains: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Statuses {
    Any,
    Only(Status),
}

fn parse_statuses(text: &str) -> Result<Statuses, BadInput> {
    if text == "any" { Ok(Statuses::Any) } else { parse_status(text).map(Statuses::Only) }
}

impl From<FilterOptions> for Filter {
    fn from(options: FilterOptions) -> Self {
        let FilterOptions {
            status,
            trigger,
            tenant,
            endpoint,
            message,
            since,
            until,
            event_type,
            tag,
            trace,
            keys,
            contains,
        } = options;
        Self {
            status: if let Some(Statuses::Only(status)) = status { Some(status) } else { None },
            any_status: status == Some(Statuses::Any),
            trigger,
            tenant,
            endpoint,
            message,
            since,
            until,
            event_type,
            tag,
            trace,
            keys,
            contains,
            unchecked: false,
        }
    }
}

#[derive(Args)]
pub(crate) struct Selection {
    /// Events' UUIDs, or messages' msg_…
    pub ids: Vec<String>,
    #[command(flatten)]
    pub filter: FilterOptions,
    /// Count the events by destination and status, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Pausable {
    /// A trigger, a schedule, an endpoint's id, or _webhooks for all tenants
    name: Option<String>,
    /// Everything at once. This is a pause of its own, beside those of single names
    #[arg(long)]
    all: bool,
}

impl Pausable {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().filter(|_| !self.all).unwrap_or(EVERYTHING)
    }
}

#[derive(Args)]
pub(crate) struct AuditOptions {
    /// By the operator, token, user or database role of this name
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Through this way in
    #[arg(long, value_parser = ["console", "portal", "api", "command", "sql"])]
    via: Option<String>,
    /// Such as secret.reveal, or all of a kind, such as endpoint
    #[arg(long)]
    action: Option<String>,
    /// To the thing with this id or name
    #[arg(long, value_name = "ID")]
    target: Option<String>,
    /// About the tenant with this id
    #[arg(long)]
    tenant: Option<TenantId>,
    /// Since: a time ago such as 2h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<DateTime<Utc>>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<DateTime<Utc>>,
}

impl From<AuditOptions> for AuditSearch {
    fn from(
        AuditOptions { actor, via, action, target, tenant, since, until }: AuditOptions,
    ) -> Self {
        Self { actor, via, action, target, tenant, since, until }
    }
}
