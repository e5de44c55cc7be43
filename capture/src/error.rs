//! Why an install did not happen.

use graphpg_events_outbox::schema::RELEASE;
use graphpg_events_pg::DatabaseError;
use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Database(DatabaseError),
    #[error(
        "a table is in use by a long transaction, a vacuum or an index build, so the install has to wait"
    )]
    Locked,
    #[error(
        "{0}. This role needs CREATE on the database to install the schema, and to own it to change it; or else use `install: manual` and grant_access(role, 'manage')"
    )]
    NoRight(DatabaseError),
    #[error("the schema needs release {0} or later, and this is {RELEASE}: upgrade graphpg-events")]
    TooOld(String),
}

impl From<DatabaseError> for InstallError {
    fn from(error: DatabaseError) -> Self {
        match error.code() {
            Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED) => Self::Locked,
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => Self::NoRight(error),
            _ => Self::Database(error),
        }
    }
}
