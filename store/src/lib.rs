//! This crate claims events and records their outcomes, for the Claimer and for fetches. [`Store`] lists the calls, and
//! [`PostgresStore`] makes them.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod claim;
mod claim_rows;
mod interface;
mod postgres;
mod record;
mod token_bucket;

pub use claim::{
    Claim, ClaimReply, Look, Next, Position, Progress, QueueReply, Request, Tenant, Work,
};
pub use interface::{Activity, DisabledEndpoint, EndpointHealth, HealthReply, NotRecorded, Store};
pub use postgres::PostgresStore;
pub use record::record;
pub use token_bucket::take_tokens;
