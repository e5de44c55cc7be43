//! The store is all that this crate's actors ask of the database. [`Store`] lists the calls, and
//! [`PostgresStore`] makes them.

mod claim;
mod claim_rows;
mod interface;
mod postgres;
mod record;

pub use claim::{
    Claim, ClaimReply, Look, Next, Position, Progress, QueueReply, Request, Tenant, Work,
};
pub use interface::{Activity, DisabledEndpoint, EndpointHealth, HealthReply, NotRecorded, Store};
pub use postgres::PostgresStore;
