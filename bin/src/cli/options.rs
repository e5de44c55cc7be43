//! These are the options that many commands take. Their doc comments are the text of `--help`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Options {
    /// The configuration file [default: ./graphpg.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Any connection string that psql accepts [env: DATABASE_URL, also from .env]
    #[arg(long, global = true, value_name = "URL")]
    pub database_url: Option<String>,
    /// The address to serve HTTP on, in place of the file's `listen`
    #[arg(long, global = true, value_name = "ADDR", value_parser = graphpg_events_config::address)]
    pub listen: Option<SocketAddr>,
    /// Under `install: manual`, a missing piece stops the start in prod and only warns in dev [env: GRAPHPG_MODE] [default: prod]
    #[arg(long, global = true, value_enum)]
    pub mode: Option<Mode>,
    /// How logs are written to stderr
    #[arg(long, global = true, value_enum, default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mode {
    Dev,
    Prod,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Format {
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}
