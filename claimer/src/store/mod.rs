//! The store is all that this crate's actors ask of the database. [`Store`] lists the calls, and
//! [`PostgresStore`] makes them.

mod claim_rows;
mod finding;
mod interface;
mod postgres;
mod record_params;

pub use finding::{
    Ages, ClaimReply, ClaimRequest, Cursor, EventPosition, Progress, Since, SurveyPage,
    SurveyRequest, Tenant, Work,
};
pub use interface::{
    Activity, DisabledEndpoint, EndpointHealth, EventQueue, HealthReply, LeasedEvent, NotRecorded,
    Store, StoreCall,
};
#[cfg(test)]
pub(crate) use postgres::BYTES_PER_CLAIM;
pub use postgres::PostgresStore;
