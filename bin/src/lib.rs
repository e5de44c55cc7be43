//! The `graphpg-events` binary: configuration, commands, wiring and HTTP.
//!
//! This library is internal: the project's tests and benchmarks use it, and any release may change it.

mod bodies;
mod cli;
mod commands;
mod console;
mod engine;
mod error;
mod http;
mod inspect;
mod logging;
mod output;
mod telemetry;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;
pub use logging::exit_on_panic;

use crate::error::Error;

/// The commands and options, for the man pages.
pub fn command_line() -> clap::Command {
    <cli::Cli as clap::CommandFactory>::command()
}

pub fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    let format = cli.options.log_format;
    let environment = commands::load_dotenv();
    logging::start(format);
    exit_on_panic();
    match environment.and_then(|()| actix::System::new().block_on(commands::run(cli))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            match format {
                cli::LogFormat::Json => tracing::error!("{error}"),
                cli::LogFormat::Text => {
                    _ = writeln!(std::io::stderr(), "error: {}", output::lines(&error.to_string()))
                }
            }
            ExitCode::from(error.exit_code())
        }
    }
}
