//! The queries and actions that the commands and the web pages share.
//!
//! Each is a method of [`Admin`], whose type says for whom it acts. An `Admin<Operator>` reaches
//! everything. An `Admin<Tenant>` reaches one tenant's events, messages and endpoints, and treats
//! another tenant's id exactly as one that does not exist. An `Admin<SelfService>` is that tenant itself:
//! it also keeps to a portal token's limits, and tells nothing of the operator's side.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod audit;
mod batch;
mod body;
mod catalogue;
mod data;
mod detail;
mod endpoints;
mod error;
mod examples;
mod excerpts;
mod facts;
mod filter;
mod filter_checks;
mod handle;
mod input;
mod keys;
mod legacy_errors;
mod list;
mod message_options;
mod missing_settings;
mod names;
mod obstacle;
mod openapi;
mod overview;
mod page;
mod pause;
mod preview;
mod progress;
mod recovery;
mod redaction;
mod replies;
mod schedules;
mod scope;
mod search;
mod sessions;
mod shards;
mod skips;
mod spellings;
mod summary;
mod tally;
mod tenant_search;
mod tenants;
pub mod text;
mod text_search;
mod transaction;
mod waiting;

pub use actor::{Actor, Via};
pub use audit::{AuditEntry, AuditSearch};
pub use batch::{Batch, Change};
pub use body::{Body, BodyRequest};
pub use catalogue::{CatalogueSearch, EventType};
pub use detail::{Attempt, Detail, EventDetail, NO_DELIVERIES, Recipient, Subject};
pub use endpoints::{EndpointSearch, EndpointState, EndpointSummary};
pub use error::Error;
pub use facts::{Fact, FactValue};
pub use filter::Filter;
pub use handle::Admin;
pub use input::{
    BadInput, Id, is_invisible, parse_later_time, parse_status, parse_time, parse_trace, trimmed,
};
pub use keys::Sealing;
pub use message_options::MessageOptions;
pub use missing_settings::{HeldEndpoints, MissingSetting};
pub use obstacle::Obstacle;
pub use openapi::Audience;
pub use overview::{DestinationStatus, Overview, Period, TriggerProblem};
pub use page::{Page, Paging};
pub use preview::{Group, Preview};
pub use progress::Progress;
pub use recovery::{LeftOut, Recovered, Recovery, Unreceived};
pub use replies::ReplyKey;
pub use scope::{OneTenant, Operator, Scope, SelfService, Tenant, Trusted};
pub use sessions::SessionId;
pub use shards::{ShardState, ShardStatus};
pub use summary::{EventSummary, MessageSummary};
pub use tally::Tally;
pub use tenants::{
    AttemptSearch, Cancellation, Created, Deliveries, Delivery, DeliveryCounts, DeliveryState,
    EndpointHealth, Finding, FoundMessage, MessageSearch, NewMessage, PortalAccess, TenantAttempt,
    TenantDetails, TenantMessage, TenantRecord,
};
pub use tenants::{Subscription, TriedMessage, split_position};
pub use text_search::Key;
pub use waiting::Wait;
