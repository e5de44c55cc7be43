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

#[derive(Args)]
pub(crate) struct ListenOptions {
    /// Verify with this, in place of the secrets in the file. With --from, the endpoint gets this secret
    #[arg(long)]
    pub secret: Vec<String>,
    /// Add a temporary endpoint at the sender whose portal has this address, and fetch from it
    #[arg(long, value_name = "URL")]
    pub from: Option<String>,
    /// The token of a link to that portal [env: GRAPHPG_PORTAL_TOKEN]
    #[arg(long, requires = "from")]
    pub token: Option<String>,
    /// Pass each request on to this URL, and report its reply
    #[arg(long, value_name = "URL", requires = "from")]
    pub forward_to: Option<String>,
    /// Fetch only these event types, in which * is any text
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', requires = "from")]
    pub types: Vec<String>,
}
