//! This is every way in which a request can get no reply.

use std::io;
use std::time::Duration;

use crate::cooldown::Cooldown;
use crate::reply::HeadError;
use crate::shortage::Shortage;

/// These texts go to the database, and so never hold the URL.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("timeout: no reply within {0:?}")]
    Timeout(Duration),
    #[error("the connection closed before a reply")]
    Closed,
    #[error("the connection broke before a reply: {0}")]
    Broken(io::Error),
    #[error("the reply is not valid HTTP: {0}")]
    NotHttp(#[from] HeadError),
    #[error(transparent)]
    Proxy(Cooldown),
    /// The fault is ours, and the receiver may be healthy.
    #[error(transparent)]
    Shortage(#[from] Shortage),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match Shortage::behind(&error) {
            Some(shortage) => Self::Shortage(shortage),
            None => Self::Broken(error),
        }
    }
}
