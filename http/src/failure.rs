//! This is every way in which a request can get no reply.

use std::io;
use std::time::Duration;

use graphpg_events_outbox::ErrorCode;

use crate::cooldown::Cooldown;
use crate::shortage::Shortage;
use crate::tcp::NoAddress;

/// These texts go to the database, and so never hold the URL.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("timeout: no reply within {0:?}")]
    Timeout(Duration),
    #[error("the connection closed before a reply")]
    Closed,
    #[error("the connection broke before a reply: {0}")]
    Broken(io::Error),
    #[error("the reply is not valid HTTP: {0}")]
    NotHttp(#[from] httparse::Error),
    #[error("the reply is not valid HTTP: its status line and headers are over 128 KiB")]
    HeadTooLarge,
    #[error(transparent)]
    Proxy(Cooldown),
    /// The fault is ours, and the receiver may be healthy.
    #[error(transparent)]
    Shortage(#[from] Shortage),
}

impl Failure {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::Connect(error) => connect_code(error),
            Self::Timeout(_) => ErrorCode::Timeout,
            Self::Closed | Self::Broken(_) | Self::NotHttp(_) | Self::HeadTooLarge => {
                ErrorCode::BadReply
            }
            Self::Proxy(_) | Self::Shortage(_) => ErrorCode::Internal,
        }
    }
}

fn connect_code(error: &io::Error) -> ErrorCode {
    use rustls::Error::{InvalidCertificate, NoCertificatesPresented};

    let cause = error.get_ref();
    let tls_error = cause.and_then(|cause| cause.downcast_ref::<rustls::Error>());
    if cause.is_some_and(|cause| cause.is::<NoAddress>()) {
        ErrorCode::NoPublicAddress
    } else if matches!(tls_error, Some(InvalidCertificate(_) | NoCertificatesPresented)) {
        ErrorCode::BadCertificate
    } else if error.kind() == io::ErrorKind::ConnectionRefused {
        ErrorCode::ConnectionRefused
    } else {
        ErrorCode::CannotConnect
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match Shortage::behind(&error) {
            Some(shortage) => Self::Shortage(shortage),
            None => Self::Broken(error),
        }
    }
}
