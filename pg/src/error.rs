use std::error::Error;
use std::time::Duration;

use tokio_postgres::error::SqlState;

#[derive(Debug, thiserror::Error)]
pub enum DatabaseError {
    #[error("cannot connect to PostgreSQL at {address}: {cause}")]
    Connect { address: String, cause: Box<DatabaseError> },
    #[error("{}", describe(.0))]
    Postgres(#[from] tokio_postgres::Error),
    #[error("the database did not answer within {} s", .0.as_secs())]
    Silent(Duration),
    #[error("the database returned no row where one was expected")]
    NoRow,
}

/// The library's own text is only "db error".
fn describe(error: &tokio_postgres::Error) -> String {
    if let Some(error) = error.as_db_error() {
        let hint = match error.code() {
            &SqlState::INVALID_PASSWORD => Some("Check the password in the connection string."),
            _ => error.hint(),
        };
        return [error.message()].into_iter().chain(hint).collect::<Vec<_>>().join(". ");
    }
    let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl DatabaseError {
    pub fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Connect { cause, .. } => cause.code(),
            Self::Postgres(error) => error.code(),
            Self::Silent(_) | Self::NoRow => None,
        }
    }

    /// Whether the database is away or not the primary, which time can cure, as opposed to having
    /// refused us.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Connect { cause, .. } => cause.is_outage(),
            Self::Silent(_) => true,
            Self::NoRow => false,
            Self::Postgres(error) => match error.code() {
                Some(code) => {
                    *code == SqlState::READ_ONLY_SQL_TRANSACTION
                        || ["08", "53", "57"].iter().any(|class| code.code().starts_with(class))
                }
                None => {
                    let io =
                        error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
                    let is_tls = io
                        .and_then(|io| io.get_ref())
                        .is_some_and(|cause| cause.is::<rustls::Error>());
                    error.is_closed() || (io.is_some() && !is_tls)
                }
            },
        }
    }
}
