//! This is every way in which the console can fail, and the HTTP status of each.

use actix_web::http::StatusCode;
use graphpg_events_admin::{self as admin, BadInput};

use crate::fields::Mistake;
use crate::public;

/// Why a page or an action failed.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("there is no such page")]
    NoPage,
    #[error("this form is not from this console: reload its page, and try again")]
    ForeignForm,
    #[error("this {0}")]
    Forbidden(&'static str),
    #[error("{0} has no role in this console: ask for one under `console.proxy.roles`")]
    NoRole(String),
    #[error(
        "the proxy's header does not name one user: have the proxy replace the header, and not add to it"
    )]
    NotOneUser,
    #[error("the request has no {0}")]
    MissingField(&'static str),
    #[error("{}", .0.problem)]
    Mistake(Mistake),
    /// An endpoint's settings are stored as the portal stores them.
    #[error(transparent)]
    Editing(#[from] public::Error),
    #[error(transparent)]
    Admin(#[from] admin::Error),
}

impl From<BadInput> for Error {
    fn from(error: BadInput) -> Self {
        Self::Admin(error.into())
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(mistake)
    }
}

impl Error {
    /// What to mark in the form of a search, if the error is about what was typed there.
    pub(super) fn into_mistake(self) -> Result<Mistake, Self> {
        let field = match self {
            Self::Mistake(mistake) => return Ok(mistake),
            Self::Admin(admin::Error::UnknownName { .. }) => "trigger",
            Self::Admin(
                admin::Error::UnknownTenant(_)
                | admin::Error::Input(BadInput::SeveralTenants { .. }),
            ) => "tenant",
            Self::Admin(admin::Error::UnknownEndpoint(_)) => "endpoint",
            Self::Admin(admin::Error::UnknownType(_)) => "type",
            Self::Admin(admin::Error::UnknownColumn(_)) => "key",
            Self::Admin(admin::Error::UnknownId(_) | admin::Error::Input(BadInput::Id(_))) => "id",
            other => return Err(other),
        };
        Ok(Mistake::new(field, self))
    }

    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::NoPage => StatusCode::NOT_FOUND,
            Self::ForeignForm | Self::Forbidden(_) | Self::NoRole(_) | Self::NotOneUser => {
                StatusCode::FORBIDDEN
            }
            Self::MissingField(_) | Self::Mistake(_) => StatusCode::BAD_REQUEST,
            Self::Editing(error) => error.status(),
            Self::Admin(error) => match error {
                admin::Error::Input(_) => StatusCode::BAD_REQUEST,
                admin::Error::UnknownId(_)
                | admin::Error::UnknownEndpoint(_)
                | admin::Error::UnknownTenant(_)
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
