//! These are the ways in which a fetch can fail. Its caller may read each, but for the database's.

use graphpg_events_pg::DatabaseError;

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    /// This is the same for an endpoint that does not exist.
    #[error("the token is not a secret of this endpoint")]
    WrongSecret,
    #[error("this endpoint is disabled: enable it, and then recover what it has missed")]
    Disabled,
    #[error("this endpoint's messages are sent to its URL: change that to poll: to fetch them")]
    HasUrl,
    /// An event's row is locked, a lease has run out, or this instance lacks the key that seals the endpoint.
    #[error("this cannot be done for the moment")]
    Unavailable,
    #[error(transparent)]
    Database(#[from] DatabaseError),
}

impl From<tokio_postgres::Error> for FetchError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(error.into())
    }
}
