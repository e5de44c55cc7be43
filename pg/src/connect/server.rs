//! The options `host`, `hostaddr` and `port` are lists, which together name the servers to try.
//! Each server gets its own settings for `tokio_postgres` here, with libpq's defaults.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use tokio::net::lookup_host;
use tokio_postgres::Config;
use tokio_postgres::config::{
    ChannelBinding, Host, SslMode as DriverSslMode, SslNegotiation, TargetSessionAttrs,
};

use super::choices::{ServerKind, SslMode};
use super::error::TargetError;
use super::files::{self, Login};
use super::options::{self, Options};
use super::password_command;
use crate::error::DatabaseError;

const DEFAULT_PORT: &str = "5432";
/// Builds of PostgreSQL keep their socket in one of these. The first is the default.
const SOCKET_DIRECTORIES: [&str; 2] = ["/var/run/postgresql", "/tmp"];

/// One server that a connection string names.
pub(super) struct Server {
    /// Its host and port, as an error message shows them.
    pub address: String,
    config: Config,
    pub encryption: Encryption,
}

/// Whether to ask a server for TLS. Under `allow` and `prefer`, libpq tries the other way if the
/// server refuses the first.
pub(super) struct Encryption {
    pub first: DriverSslMode,
    pub fallback: Option<DriverSslMode>,
}

/// What the three lists say about one server.
struct Location<'a> {
    host: Option<&'a str>,
    hostaddr: Option<&'a str>,
    port: &'a str,
}

impl Server {
    /// Lists the servers in the order in which they were written. There is always at least one.
    pub(super) fn list(options: &Options, mode: SslMode) -> Result<Vec<Self>, TargetError> {
        let shared = shared_config(options)?;
        let mut servers = Vec::new();
        for location in locations(options)? {
            servers.push(Self::new(location, shared.clone(), options, mode)?);
        }
        Ok(servers)
    }

    /// The server and the database on it, whoever connects.
    pub(super) fn place(&self) -> String {
        format!(
            "{}/{}",
            self.address,
            self.config.get_dbname().or(self.config.get_user()).unwrap_or_default()
        )
    }

    /// Who connects to what, under the names of libpq's variables.
    pub(super) fn login(&self) -> password_command::Login {
        let (host, port) = self.address.rsplit_once(':').unwrap_or_default();
        let (user, database) = (self.config.get_user(), self.config.get_dbname());
        [("PGHOST", Some(host)), ("PGPORT", Some(port)), ("PGUSER", user), ("PGDATABASE", database)]
            .map(|(name, value)| (name, value.unwrap_or_default().to_owned()))
    }

    /// Gives the settings for each address of the server. There is always at least one.
    pub(super) async fn addresses(&self) -> Result<Vec<Config>, DatabaseError> {
        let ([Host::Tcp(host)], []) = (self.config.get_hosts(), self.config.get_hostaddrs()) else {
            return Ok(vec![self.config.clone()]);
        };
        let mut configs = Vec::new();
        for address in lookup_host((host.as_str(), 0)).await.map_err(DatabaseError::Lookup)? {
            let mut config = self.config.clone();
            config.hostaddr(address.ip());
            configs.push(config);
        }
        if configs.is_empty() {
            return Err(DatabaseError::Lookup(ErrorKind::NotFound.into()));
        }
        Ok(configs)
    }

    fn new(
        location: Location<'_>,
        mut config: Config,
        options: &Options,
        mode: SslMode,
    ) -> Result<Self, TargetError> {
        let Location { host, hostaddr, port } = location;
        let Ok(port_number) = port.parse() else {
            let expected = "a number (is the password percent-encoded?)";
            return Err(TargetError::Invalid { option: "port", expected });
        };
        config.port(port_number);
        if let Some(hostaddr) = hostaddr {
            let Ok(ip_address) = hostaddr.parse() else {
                return Err(TargetError::Invalid { option: "hostaddr", expected: "an IP address" });
            };
            config.hostaddr(ip_address);
        }
        let host = host.or(hostaddr).unwrap_or_else(|| socket_directory(port));
        if let Some(password) = password(options, &config, host, port) {
            config.password(password);
        }
        // An address wins over a socket's directory, and then the connection needs its encryption.
        let host = if host.starts_with('/') { hostaddr.unwrap_or(host) } else { host };
        config.host(host);
        let is_socket = host.starts_with('/');
        let encryption = Encryption::new(if is_socket { SslMode::Disable } else { mode });
        Ok(Self { address: format!("{host}:{port}"), config, encryption })
    }
}

impl Encryption {
    fn new(mode: SslMode) -> Self {
        use DriverSslMode::{Disable, Prefer, Require};
        match mode {
            SslMode::Disable => Self { first: Disable, fallback: None },
            SslMode::Allow => Self { first: Disable, fallback: Some(Require) },
            SslMode::Prefer => Self { first: Prefer, fallback: Some(Disable) },
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => {
                Self { first: Require, fallback: None }
            }
        }
    }
}

/// Pairs up the items of the three lists. A single port applies to every host.
fn locations(options: &Options) -> Result<Vec<Location<'_>>, TargetError> {
    let hosts = options.list("host");
    let hostaddrs = options.list("hostaddr");
    let ports = options.list("port");
    let count = hosts.len().max(hostaddrs.len()).max(1);
    if ports.len() > 1 && ports.len() != count {
        let expected = "one port, or one for each host";
        return Err(TargetError::Invalid { option: "port", expected });
    }
    let mut locations = Vec::new();
    for index in 0..count {
        let port_index = if ports.len() > 1 { index } else { 0 };
        locations.push(Location {
            host: item(&hosts, index),
            hostaddr: item(&hostaddrs, index),
            port: item(&ports, port_index).unwrap_or(DEFAULT_PORT),
        });
    }
    Ok(locations)
}

/// An empty item of a list counts as unset.
fn item<'a>(list: &[&'a str], index: usize) -> Option<&'a str> {
    list.get(index).copied().filter(|item| !item.is_empty())
}

/// Finds the directory in which a local server has its socket for this port.
fn socket_directory(port: &str) -> &'static str {
    for directory in SOCKET_DIRECTORIES {
        if Path::new(directory).join(format!(".s.PGSQL.{port}")).exists() {
            return directory;
        }
    }
    SOCKET_DIRECTORIES[0]
}

/// Takes the password from the options, or else from the password file.
fn password(options: &Options, config: &Config, host: &str, port: &str) -> Option<String> {
    if let Some(password) = options.get("password") {
        return Some(password.into());
    }
    let login = Login {
        // The password file calls the default socket `localhost`.
        host: if SOCKET_DIRECTORIES.contains(&host) { "localhost" } else { host },
        port,
        database: config.get_dbname().unwrap_or_default(),
        user: config.get_user().unwrap_or_default(),
    };
    files::password(&options.file("passfile", ".pgpass")?, &login)
}

/// Builds the settings that are the same for every server.
fn shared_config(options: &Options) -> Result<Config, TargetError> {
    let mut config = Config::new();
    let user = options.get("user").map_or_else(system_user, String::from);
    config.dbname(options.get("dbname").unwrap_or(&user)).user(&user);
    let application = options.get("application_name").or(options.get("fallback_application_name"));
    config.application_name(application.unwrap_or("graphpg-events"));
    if let Some(settings) = startup_settings(options) {
        config.options(settings);
    }
    // The option is only checked, since the engine needs a server that takes writes in any case.
    options.choice::<ServerKind>("target_session_attrs")?;
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    config.channel_binding(options.choice("channel_binding")?.unwrap_or(ChannelBinding::Prefer));
    config.ssl_negotiation(options.choice("sslnegotiation")?.unwrap_or(SslNegotiation::Postgres));
    set_keepalives(&mut config, options)?;
    Ok(config)
}

/// Puts the search path in front of `options`, so that one which is set there wins.
fn startup_settings(options: &Options) -> Option<String> {
    let others = options.get("options");
    let Some(path) = options.get("search_path") else { return others.map(String::from) };
    let escaped = path.replace('\\', r"\\").replace(' ', r"\ ");
    Some(format!("-c search_path={escaped} {}", others.unwrap_or_default()))
}

/// Sets how soon TCP gives up on a server that has vanished.
fn set_keepalives(config: &mut Config, options: &Options) -> Result<(), TargetError> {
    let idle = options.seconds("keepalives_idle")?.unwrap_or(Duration::from_secs(60));
    let interval = options.seconds("keepalives_interval")?.unwrap_or(Duration::from_secs(10));
    config.keepalives(options.is_on("keepalives"));
    config.keepalives_idle(idle);
    config.keepalives_interval(interval);
    config.keepalives_retries(options.positive("keepalives_count")?.unwrap_or(6));
    if let Some(milliseconds) = options.positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(())
}

/// The name of the user who runs this process. It is empty if the system knows none.
fn system_user() -> String {
    options::account().map(|account| account.name).unwrap_or_default()
}
