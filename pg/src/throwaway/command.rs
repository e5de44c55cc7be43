//! PostgreSQL's programs are run through these functions, as the server's user and in a clean
//! environment.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::User;

use super::error::ThrowawayError;

/// Prepares a program to run as `user`, or as the present user if there is none.
pub(super) fn as_user(program: &Path, user: Option<&User>) -> Command {
    let mut command = Command::new(program);
    // The environment is cleared because its PG* variables are meant for the user's real database.
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("LC_ALL", "C")
        .current_dir("/");
    if let Some(user) = user {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

/// Runs a command to its end. If it fails, the error holds what it printed.
pub(super) fn run(command: &mut Command) -> Result<(), ThrowawayError> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(ThrowawayError::Failed {
        program: command.get_program().display().to_string(),
        output: String::from_utf8_lossy(&output.stderr).into(),
    })
}
