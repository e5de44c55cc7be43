//! The settings of a connection are read here, from the string, the variables and the files that
//! they name. That is done again for each connection, as libpq does it, so that a password or a
//! certificate can be rotated.

use std::collections::HashMap;
use std::time::Duration;

use tokio_postgres::config::SslNegotiation;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::choices::{HostOrder, SslMode};
use super::error::TargetError;
use super::options::{self, Options};
use super::server::Server;
use super::{parse, tls};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection string, and the variables that were set when it was given.
#[derive(Clone, PartialEq)]
pub(super) struct Source {
    text: String,
    variables: HashMap<&'static str, String>,
    /// A host and a port that replace its own.
    pub elsewhere: Option<(String, i32)>,
}

/// What a [`Source`] and its files say at one moment.
pub(super) struct Settings {
    pub servers: Vec<Server>,
    pub tls: MakeRustlsConnect,
    /// How long each address has to accept a connection.
    pub timeout: Duration,
    pub order: HostOrder,
}

impl Source {
    pub(super) fn new(text: &str, variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let variables = options::variable_names().filter_map(|name| Some((name, variable(name)?)));
        Self { text: text.into(), variables: variables.collect(), elsewhere: None }
    }

    /// Whether the string itself has a password, whatever the variables and the files have.
    pub(super) fn has_password(&self) -> bool {
        let pairs = parse::pairs(&self.text).unwrap_or_default();
        pairs.iter().any(|(key, value)| key == "password" && !value.is_empty())
    }

    pub(super) fn read(&self) -> Result<Settings, TargetError> {
        let mut options = Options::read(&self.text, &|name| self.variables.get(name).cloned())?;
        if let Some((host, port)) = &self.elsewhere {
            options.move_to(host, *port);
        }
        let mode = ssl_mode(&options)?;
        Ok(Settings {
            timeout: options.seconds("connect_timeout")?.unwrap_or(CONNECT_TIMEOUT),
            servers: Server::list(&options, mode)?,
            tls: MakeRustlsConnect::new(tls::config(&options, mode)?),
            order: options.choice("load_balance_hosts")?.unwrap_or(HostOrder::AsWritten),
        })
    }
}

/// Reads `sslmode`, and refuses one that would leave another option without its effect.
fn ssl_mode(options: &Options) -> Result<SslMode, TargetError> {
    let trusts_system = options.get("sslrootcert") == Some("system");
    let default = if trusts_system { SslMode::VerifyFull } else { SslMode::Prefer };
    let mode = options.choice("sslmode")?.unwrap_or(default);
    if trusts_system && mode != SslMode::VerifyFull {
        let expected = "verify-full, with sslrootcert=system";
        return Err(TargetError::Invalid { option: "sslmode", expected });
    }
    let is_direct = options.choice("sslnegotiation")? == Some(SslNegotiation::Direct);
    if is_direct && mode != SslMode::Require && !mode.must_verify() {
        let expected = "require, verify-ca or verify-full, with sslnegotiation=direct";
        return Err(TargetError::Invalid { option: "sslmode", expected });
    }
    Ok(mode)
}
