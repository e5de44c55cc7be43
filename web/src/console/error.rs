//! This is every way in which the console can fail, and the HTTP status of each.

use actix_web::http::StatusCode;
use graphpg_events_admin::{self as admin, BadInput};

/// Why a page or an action failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("there is no such page")]
    NoPage,
    #[error("there is no such action")]
    NoAction,
    #[error("the form has no {0}")]
    MissingField(&'static str),
    #[error(transparent)]
    Admin(#[from] admin::Error),
}

impl From<BadInput> for Error {
    fn from(error: BadInput) -> Self {
        Self::Admin(error.into())
    }
}

impl Error {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::NoPage | Self::NoAction => StatusCode::NOT_FOUND,
            Self::MissingField(_) => StatusCode::BAD_REQUEST,
            Self::Admin(error) => match error {
                admin::Error::Input(_) => StatusCode::BAD_REQUEST,
                admin::Error::UnknownId(_)
                | admin::Error::UnknownEndpoint(_)
                | admin::Error::NotTenantsEndpoint { .. }
                | admin::Error::UnknownName { .. } => StatusCode::NOT_FOUND,
                admin::Error::Database(error) if error.is_outage() => {
                    StatusCode::SERVICE_UNAVAILABLE
                }
                _ => StatusCode::CONFLICT,
            },
        }
    }
}
