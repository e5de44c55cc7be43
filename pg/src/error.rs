//! A call to the database fails either through an outage, which time can cure, or through a
//! refusal, which it cannot. The error here tells the two apart, and words them for a user.

use std::error::Error;
use std::time::Duration;

use tokio_postgres::error::SqlState;

/// These classes of SQLSTATE are connection exceptions, insufficient resources, and operator
/// intervention.
const OUTAGE_CLASSES: [&str; 3] = ["08", "53", "57"];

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

/// Words an error with its hint or its causes, since the library's own text is only "db error".
fn describe(error: &tokio_postgres::Error) -> String {
    if let Some(error) = error.as_db_error() {
        let hint = match error.code() {
            &SqlState::INVALID_PASSWORD => Some("Check the password in the connection string."),
            _ => error.hint(),
        };
        return match hint {
            Some(hint) => format!("{}. {hint}", error.message()),
            None => error.message().into(),
        };
    }
    let mut text = error.to_string();
    let mut next = error.source();
    while let Some(cause) = next {
        text = format!("{text}: {cause}");
        next = cause.source();
    }
    text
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
                Some(code) => is_outage_code(code),
                None => error.is_closed() || is_network_failure(error),
            },
        }
    }
}

fn is_outage_code(code: &SqlState) -> bool {
    *code == SqlState::READ_ONLY_SQL_TRANSACTION
        || OUTAGE_CLASSES.iter().any(|class| code.code().starts_with(class))
}

/// A failure of TLS also arrives as an I/O error, but it is a refusal.
fn is_network_failure(error: &tokio_postgres::Error) -> bool {
    let Some(cause) = error.source() else { return false };
    let Some(io_error) = cause.downcast_ref::<std::io::Error>() else { return false };
    let is_tls = io_error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>());
    !is_tls
}
