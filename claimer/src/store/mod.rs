//! The store is all that this crate's actors ask of the database. [`Store`] lists the calls, and
//! [`PostgresStore`] makes them.

mod claim_rows;
mod interface;
mod postgres;
mod record_params;

pub use interface::{
    Activity, ClaimReply, ClaimRequest, Cursor, EndpointHealth, EventPosition, LeasedEvent,
    Progress, Store, StoreCall, SurveyPage,
};
pub use postgres::PostgresStore;
