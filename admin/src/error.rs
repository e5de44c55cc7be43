//! This is every way in which a query or an action can fail.

use graphpg_events_capture::Problem;
use graphpg_events_outbox::{EndpointId, TenantId};
use graphpg_events_pg::DatabaseError;
use graphpg_events_sealer::SealingError;
use graphpg_events_sealing::OpenError;
use graphpg_events_shards::ShardsError;

use crate::input::{BadInput, Id};
use crate::text::{count, list_or_none};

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
    #[error("a variable in `webhooks.encryption_keys` is unset, and this needs the keys: set it")]
    KeysUnset,
    #[error(transparent)]
    Sealing(SealingError),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error("endpoint {0} stays sealed, because {damage}", damage = OpenError::Damaged)]
    Damaged(String),
    #[error("{} with `webhooks.encryption_keys` would seal everything again: stop every instance that has the setting first", count(*.0, "running instance"))]
    StillSealing(u64),
    #[error(
        "some endpoints were locked by other transactions, and are still sealed: run this again"
    )]
    StillSealed,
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

impl From<SealingError> for Error {
    fn from(error: SealingError) -> Self {
        match error {
            SealingError::Database(error) => Self::Database(error),
            error => Self::Sealing(error),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(error.into())
    }
}
