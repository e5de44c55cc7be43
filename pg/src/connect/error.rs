//! A connection string, a file that it names, or the command for its password can be refused for these reasons.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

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

/// Why `password_command` gave no password. No message repeats its arguments or its output.
#[derive(Debug, thiserror::Error)]
pub enum PasswordError {
    #[error("cannot run {} for password_command: {cause}. Install it, or give its whole path", program.display())]
    NotRun { program: PathBuf, cause: std::io::Error },
    #[error("password_command has failed ({status}): {complaint}")]
    Failed { status: ExitStatus, complaint: String },
    #[error("password_command has not ended within {} s: it must not wait for input", .0.as_secs())]
    TooSlow(Duration),
    #[error("password_command must print the password on one line, and nothing else")]
    NotOneLine,
}

fn name_of(option: &Option<String>) -> String {
    match option {
        Some(name) => format!(" `{name}`"),
        None => String::new(),
    }
}
