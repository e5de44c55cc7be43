//! The outbox's schema and its upgrades, and what the actors share: ids, the domain types and the
//! messages.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod bodies;
mod destination;
mod error_code;
mod event;
mod full_disk;
mod heartbeat;
mod ids;
mod kind;
pub mod messages;
pub mod metric;
mod outage;
mod parts;
mod periodic;
pub mod schema;
mod share;
mod skip_reason;
mod traceparent;

pub use bodies::{Bodies, BodyError, Merged, Transformed};
pub use destination::{Destination, EVERYTHING, Endpoint, NOTICES, POLL, Queue, WEBHOOKS};
pub use error_code::{ErrorCode, EventError};
pub use event::{Attempt, ClaimedEvent, Ending, Lease, Outcome, Receipt, Verdict};
pub use full_disk::is_disk_full;
pub use heartbeat::{Heartbeat, Heartbeats};
pub use ids::{EndpointId, EventId, LeaseToken, MessageId, TenantId};
pub use kind::{EventKind, KindColumns, Status};
pub use outage::Outage;
pub use parts::{BodyKind, Parts};
pub use periodic::{LastRound, OnStop, Periodic, PeriodicWork, Rounds, RunNow};
pub use share::{Share, TURN};
pub use skip_reason::SkipReason;
pub use traceparent::Traceparent;
