//! The outbox's schema and its upgrades, and what the actors share: ids, the domain types and the
//! messages.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod bodies;
mod event;
mod full_disk;
mod heartbeat;
mod ids;
mod kind;
pub mod messages;
pub mod metric;
mod outage;
mod periodic;
pub mod schema;

pub use bodies::{Bodies, BodyError, Transformed};
pub use event::{
    Attempt, ClaimedEvent, Destination, EVERYTHING, Ending, Endpoint, Lease, NOTICES, Outcome,
    Receipt, Verdict, WEBHOOKS,
};
pub use full_disk::is_disk_full;
pub use heartbeat::{Heartbeat, Heartbeats};
pub use ids::{EndpointId, EventId, LeaseToken, MessageId, TenantId};
pub use kind::{EventKind, KindColumns, Status};
pub use outage::Outage;
pub use periodic::{LastRound, OnStop, Periodic, PeriodicWork, Rounds, RunNow};
