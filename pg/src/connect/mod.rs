//! Connecting as `psql` does: the same strings, variables, files and TLS modes.

mod files;
mod options;
mod parse;
mod target;
mod tls;

use std::path::PathBuf;

pub use target::{Connection, Target};
pub use tls::crypto_provider;

/// No message repeats a value, which could be a piece of a password.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("the connection string is malformed: {0}")]
    Malformed(&'static str),
    #[error("the connection string has an unknown option{}: remove it, or percent-encode the password", name_of(.0))]
    UnknownOption(Option<String>),
    #[error("the connection option {option} must be {expected}")]
    Invalid { option: &'static str, expected: &'static str },
    #[error("the connection option {0} is not supported: remove it")]
    Unsupported(&'static str),
    #[error("cannot use {} as {option}: {cause}", path.display())]
    File { option: &'static str, path: PathBuf, cause: String },
    #[error("cannot set up TLS for the database: {0}")]
    Tls(String),
}

fn name_of(option: &Option<String>) -> String {
    option.as_ref().map(|name| format!(" `{name}`")).unwrap_or_default()
}
