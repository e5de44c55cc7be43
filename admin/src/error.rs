//! This is every way in which a query or an action can fail.

use graphpg_events_capture::Problem;
use graphpg_events_outbox::{EndpointId, TenantId};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shards::ShardsError;

use crate::input::{BadInput, Id};
use crate::text::list_or_none;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] BadInput),
    #[error(
        "there is no {} {}: retention may have deleted it, and `graphpg-events list` shows what exists",
        .0.noun(), .0
    )]
    UnknownId(Id),
    #[error("there is no endpoint {0}: `graphpg-events endpoint list` shows them")]
    UnknownEndpoint(EndpointId),
    #[error(
        "{id} is not an endpoint of tenant {tenant}: `graphpg-events endpoint list` shows them"
    )]
    NotTenantsEndpoint { tenant: TenantId, id: EndpointId },
    #[error("no trigger or schedule is named `{name}`: there are {}", list_or_none(known))]
    UnknownName { name: String, known: Vec<String> },
    #[error("there is no tenant `{0}`: it has no endpoint and no message")]
    UnknownTenant(TenantId),
    #[error("the catalogue and the latest messages have no event type `{0}`")]
    UnknownType(String),
    #[error(
        "no captured table has a column `{0}`, and none of the latest payloads has such a field"
    )]
    UnknownColumn(String),
    #[error(
        "there have been {0} tests, resends and recoveries in a minute, which is the limit: wait a minute"
    )]
    TooManyActions(i32),
    #[error(
        "the answers that are kept for repeats have passed {0} MiB in 12 hours, which is the limit: wait, or send no idempotency-key"
    )]
    TooManyReplies(i64),
    #[error("there are {0} endpoints, which is the limit: delete one first")]
    TooManyEndpoints(usize),
    #[error("the tenant's portal tokens have been revoked: make a new one")]
    TokensRevoked,
    /// A trigger of the configuration file does not fit the database.
    #[error("trigger {trigger}: {problem}")]
    Mismatch { trigger: String, problem: Box<Problem> },
    #[error(transparent)]
    Shards(ShardsError),
    #[error(transparent)]
    Database(#[from] DatabaseError),
}

impl From<ShardsError> for Error {
    fn from(error: ShardsError) -> Self {
        match error {
            ShardsError::Database(error) => Self::Database(error),
            error => Self::Shards(error),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(error.into())
    }
}
