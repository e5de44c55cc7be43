//! These are the arguments that choose events. Their doc comments are the text of `--help`.

use chrono::{DateTime, Utc};
use clap::Args;
use graphpg_events_admin::{Filter, parse_status, parse_time};
use graphpg_events_outbox::{EndpointId, MessageId, Status, TenantId};

use super::options::Format;

#[derive(Args)]
pub(crate) struct FilterOptions {
    /// pending, delivered or dead
    #[arg(long, value_parser = parse_status)]
    status: Option<Status>,
    /// A trigger or a schedule, or _webhooks for tenants' events
    #[arg(long, value_name = "NAME")]
    trigger: Option<String>,
    /// For this tenant's endpoints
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
}

impl From<FilterOptions> for Filter {
    fn from(options: FilterOptions) -> Self {
        let FilterOptions { status, trigger, tenant, endpoint, message, since } = options;
        Self { status, trigger, tenant, endpoint, message, since, unchecked: false }
    }
}

#[derive(Args)]
pub(crate) struct Selection {
    /// Events' UUIDs, or messages' msg_…
    pub ids: Vec<String>,
    #[command(flatten)]
    pub filter: FilterOptions,
    #[command(flatten)]
    pub format: Format,
}
