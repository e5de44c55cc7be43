//! This is every way in which a request to the public address can fail. Each message is fit for a stranger
//! to read: what went wrong on our side is logged, and not told.

use actix_web::http::StatusCode;
use graphpg_events_admin::{self as admin, BadInput};
use graphpg_events_fetching::FetchError;
use graphpg_events_pg::DatabaseError;
use graphpg_events_sealing::OpenError;
use tokio_postgres::error::SqlState;

use crate::fields::Mistake;

/// A repeat of the request may well succeed after these. The first four mean that the install is not done yet.
const PASSING: [SqlState; 7] = [
    SqlState::INVALID_SCHEMA_NAME,
    SqlState::UNDEFINED_TABLE,
    SqlState::UNDEFINED_COLUMN,
    SqlState::UNDEFINED_FUNCTION,
    SqlState::LOCK_NOT_AVAILABLE,
    SqlState::T_R_DEADLOCK_DETECTED,
    SqlState::T_R_SERIALIZATION_FAILURE,
];

/// The SQL function `note_action` raises this.
const TOO_MANY_ROWS_IN_TRAIL: &str = "GE429";

/// The arguments of SQL functions that requests know by another name.
const FIELDS: [(&str, &str); 14] = [
    ("debounce", "debounceSeconds"),
    ("deliver_at", "deliverAt"),
    ("event_patterns", "eventPatterns"),
    ("event_type", "eventType"),
    ("event_types", "eventTypes"),
    ("example", "schemas"),
    ("expires_in", "expiry"),
    ("grace", "gracePeriodSeconds"),
    ("idempotency_key", "eventId"),
    ("ordering_key", "orderingKey"),
    ("rate_limit", "throttleRate"),
    ("schema", "schemas"),
    ("tenant_id", "uid"),
    ("version", "payloadVersion"),
];

/// The part of a request that holds a field.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Place {
    Body,
    Query,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the token is missing, wrong or expired: send a valid one as `Authorization: Bearer`")]
    Unauthorized,
    #[error(
        "there is no such endpoint, or the token is not its secret: send that as `Authorization: Bearer`"
    )]
    WrongSecret,
    #[error("this token {0}")]
    Forbidden(&'static str),
    /// This is the same for what does not exist and for what is another tenant's.
    #[error("there is no such thing")]
    NotFound,
    #[error("this path takes only {allowed}")]
    WrongMethod { allowed: String },
    #[error("the body broke off, or took more than 30 s to arrive")]
    IncompleteBody,
    #[error("{0}")]
    Conflict(String),
    #[error("the body has more than {0} bytes, which is the limit")]
    TooLarge(usize),
    /// `field` is a path with dots, or empty for the whole place. `problem` goes on from its name.
    #[error("{} {problem}", if field.is_empty() { "the request" } else { field })]
    Invalid { place: Place, field: String, problem: String },
    #[error("{0}")]
    TooMany(String),
    #[error("the service is unavailable for the moment: try again shortly")]
    Unavailable,
    #[error("something went wrong on our side")]
    Internal,
}

impl Error {
    pub(crate) fn invalid(field: &str, problem: &str) -> Self {
        Self::Invalid { place: Place::Body, field: field.into(), problem: problem.into() }
    }

    pub(crate) fn invalid_in_query(field: &str, problem: &str) -> Self {
        Self::Invalid { place: Place::Query, field: field.into(), problem: problem.into() }
    }

    /// Blames another field, for a request that has a name of its own for it.
    pub(crate) fn renaming(self, from: &str, to: &str) -> Self {
        match self {
            Self::Invalid { place, field, problem } if field == from => {
                Self::Invalid { place, field: to.into(), problem }
            }
            other => other,
        }
    }

    /// What to tell whoever filled in a form, if the error is theirs to mend.
    pub(crate) fn into_mistake(self) -> Result<Mistake, Self> {
        match self {
            Self::Invalid { field, problem, .. } => {
                Ok(Mistake::new(&field, format!("this {problem}")))
            }
            Self::Conflict(problem) | Self::TooMany(problem) => Ok(Mistake::new("", problem)),
            other => Err(other),
        }
    }

    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::Unauthorized | Self::WrongSecret => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::WrongMethod { .. } => StatusCode::METHOD_NOT_ALLOWED,
            Self::IncompleteBody => StatusCode::REQUEST_TIMEOUT,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Invalid { .. } => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooMany(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("a request to the API or the portal has failed: {cause}");
        Self::Internal
    }

    fn of_database(error: &DatabaseError) -> Self {
        if let (Some(code), Some(message)) = (error.code(), error.refusal()) {
            return Self::of_refusal(code, message);
        }
        match error.code() {
            _ if error.is_outage() || matches!(error, DatabaseError::Connect { .. }) => {
                Self::Unavailable
            }
            Some(code) if PASSING.contains(code) => Self::Unavailable,
            Some(&SqlState::UNIQUE_VIOLATION) => {
                Self::Conflict("another endpoint has this uid".into())
            }
            // These classes are for data that PostgreSQL cannot represent, and for its own limits.
            Some(code) if matches!(code.code().get(..2), Some("22" | "54")) => {
                Self::invalid("", "has text, a number or a depth of nesting that cannot be stored")
            }
            _ => Self::internal(error),
        }
    }

    /// Our functions start each complaint about an argument with its name.
    fn of_refusal(code: &SqlState, message: &str) -> Self {
        match *code {
            SqlState::NO_DATA_FOUND => return Self::NotFound,
            _ if code.code() == TOO_MANY_ROWS_IN_TRAIL => return Self::TooMany(message.into()),
            SqlState::UNIQUE_VIOLATION | SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE => {
                return Self::Conflict(message.into());
            }
            _ => {}
        }
        let about_entry = message.strip_prefix("an entry of ");
        let (argument, problem) =
            about_entry.unwrap_or(message).split_once(' ').unwrap_or_default();
        let field =
            FIELDS.iter().find(|(name, _)| *name == argument).map_or(argument, |(_, field)| field);
        let lead = if about_entry.is_some() { "has an entry that " } else { "" };
        let problem = problem.replace("NULL", "none").replace("ordering_key", "orderingKey");
        Self::invalid(field, &format!("{lead}{problem}"))
    }
}

impl From<FetchError> for Error {
    fn from(error: FetchError) -> Self {
        match &error {
            FetchError::WrongSecret => Self::WrongSecret,
            FetchError::Disabled | FetchError::HasUrl => Self::Conflict(error.to_string()),
            FetchError::Unavailable => Self::Unavailable,
            FetchError::Database(error) => match Self::of_database(error) {
                // No statement of a fetch has an argument that its caller could mend.
                Self::Invalid { .. } | Self::Conflict(_) | Self::NotFound => Self::internal(error),
                other => other,
            },
        }
    }
}

impl From<admin::Error> for Error {
    fn from(error: admin::Error) -> Self {
        use admin::Error::*;
        match &error {
            Input(BadInput::Position) => Self::invalid_in_query(
                "iterator",
                "is not from this list: start from the first page",
            ),
            UnknownId(_) | UnknownEndpoint(_) | NotTenantsEndpoint { .. } => Self::NotFound,
            TokensRevoked => Self::Unauthorized,
            TooManyActions(_) | TooManyReplies(_) => Self::TooMany(error.to_string()),
            TooManyEndpoints(_) => Self::Conflict(error.to_string()),
            Database(error) => Self::of_database(error),
            // The operator has to add a key, and a repeat will then succeed.
            Sealing(_) | KeysUnset | Open(OpenError::MissingKey(_)) => {
                tracing::error!("a request to the API or the portal has failed: {error}");
                Self::Unavailable
            }
            Input(_)
            | Open(_)
            | Damaged(_)
            | StillSealing(_)
            | StillSealed
            | UnknownName { .. }
            | UnknownTenant(_)
            | UnknownType(_)
            | UnknownColumn(_)
            | Shards(_)
            | Mismatch { .. } => Self::internal(error),
        }
    }
}
