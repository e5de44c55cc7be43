//! What the actors share: the schema, the connection, the domain types and the messages.
//!
//! Internal to `graphpg-events`: any release may change this API.

pub mod connect;
mod database;
mod error;
mod event;
pub mod messages;
pub mod metric;
pub mod migrations;
mod param;
pub mod sql;

pub use database::{Database, PRIMARY_PROBE, Session};
pub use error::{DatabaseError, Outage};
pub use event::{
    Attempt, Bodies, BodyError, ClaimedEvent, Destination, Endpoint, Lease, Outcome, Receipt,
    Verdict, WEBHOOKS,
};
pub use param::Param;
