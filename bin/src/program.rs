//! The program starts here: it reads its arguments, runs one command, and reports how that ended.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::cli::{Cli, Command, LogFormat};
use crate::error::Error;
use crate::{commands, logging, output};

/// The commands and options, for the man pages.
pub fn command_line() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let format = cli.options.log_format;
    // `.env` may set what is logged, so it is read first, and its error is reported afterwards.
    let environment = match &cli.command {
        // A customer runs this in a project of their own, whose `.env` is not for us.
        Some(Command::Listen(listen)) if listen.from.is_some() => Ok(()),
        _ => commands::load_dotenv(),
    };
    logging::start(format);
    logging::exit_on_panic();
    match environment.and_then(|()| actix::System::new().block_on(commands::dispatch(cli))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Error::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            report(&error, format);
            ExitCode::from(error.exit_code())
        }
    }
}

fn report(error: &Error, format: LogFormat) {
    match format {
        LogFormat::Json => tracing::error!("{error}"),
        LogFormat::Text => {
            writeln!(std::io::stderr(), "error: {}", output::lines(&error.to_string())).ok();
        }
    }
}
