//! A connection string, or a file that it names, can be refused for these reasons.

use std::path::PathBuf;

/// Why a connection string cannot be used.
///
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
    #[error(
        "no service file has a section [{0}]: add one to ~/.pg_service.conf, or set PGSERVICEFILE"
    )]
    UnknownService(String),
    #[error("cannot use {} as {option}: {cause}", path.display())]
    File { option: &'static str, path: PathBuf, cause: String },
    #[error("cannot set up TLS for the database: {0}")]
    Tls(String),
}

fn name_of(option: &Option<String>) -> String {
    match option {
        Some(name) => format!(" `{name}`"),
        None => String::new(),
    }
}
