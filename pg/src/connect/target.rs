//! From options to an open connection to the primary.

use std::future::poll_fn;
use std::path::Path;
use std::time::Duration;

use rand::seq::SliceRandom;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_postgres::config::{ChannelBinding, SslMode, SslNegotiation, TargetSessionAttrs};
use tokio_postgres::{AsyncMessage, Client, Config, Notification};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::Options;
use super::{TargetError, files, tls};
use crate::DatabaseError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A connection string, understood. Holds a password, and so has no `Debug`.
#[derive(Clone)]
pub struct Target {
    servers: Vec<Server>,
    tls: MakeRustlsConnect,
    timeout: Duration,
    shuffles: bool,
}

#[derive(Clone)]
struct Server {
    address: String,
    config: Config,
    /// Tried in turn, as libpq does for `allow` and `prefer`.
    modes: &'static [SslMode],
}

/// An open connection. Dropping it closes the socket, even if the server has gone silent.
pub struct Connection {
    pub client: Client,
    pub notifications: mpsc::Receiver<Notification>,
    task: JoinHandle<()>,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Target {
    /// Reads a connection string, with `variable` giving the environment.
    pub fn parse(
        text: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, TargetError> {
        let options = Options::read(text, variable)?;
        let default_mode =
            if options.get("sslrootcert") == Some("system") { "verify-full" } else { "prefer" };
        let mode = options
            .choice("sslmode", "disable, allow, prefer, require, verify-ca or verify-full")?;
        let mode = mode.unwrap_or(default_mode);
        let timeout = options.number("connect_timeout")?.filter(|&seconds: &u32| seconds > 0);
        Ok(Self {
            servers: servers(&options, mode)?,
            tls: MakeRustlsConnect::new(tls::config(&options, mode)?),
            timeout: timeout.map_or(CONNECT_TIMEOUT, |seconds| Duration::from_secs(seconds.into())),
            shuffles: options.choice("load_balance_hosts", "disable or random")? == Some("random"),
        })
    }

    pub(crate) fn longest_connect(&self) -> Duration {
        self.timeout * self.servers.len() as u32 + Duration::from_secs(1)
    }

    /// Connects to the first server that takes writes.
    pub async fn connect(&self) -> Result<Connection, DatabaseError> {
        let mut servers: Vec<_> = self.servers.iter().collect();
        if self.shuffles {
            servers.shuffle(&mut rand::rng());
        }
        let mut failure = DatabaseError::NoRow;
        for server in servers {
            let attempt = tokio::time::timeout(self.timeout, self.connect_to(server)).await;
            let cause = match attempt.unwrap_or(Err(DatabaseError::Silent(self.timeout))) {
                Ok(connection) => return Ok(connection),
                Err(cause) => Box::new(cause),
            };
            // A refusal says more than another server being down.
            if !matches!(&failure, DatabaseError::Connect { cause, .. } if !cause.is_outage()) {
                failure = DatabaseError::Connect { address: server.address.clone(), cause };
            }
        }
        Err(failure)
    }

    /// Stops a statement that we have given up on. A backend that waits for a lock does not notice
    /// its connection closing, and they would pile up.
    pub(crate) fn cancel(&self, connection: &Connection) {
        let (token, tls) = (connection.client.cancel_token(), self.tls.clone());
        tokio::spawn(tokio::time::timeout(
            self.timeout,
            async move { token.cancel_query(tls).await },
        ));
    }

    async fn connect_to(&self, server: &Server) -> Result<Connection, DatabaseError> {
        let mut config = server.config.clone();
        let mut result = self.open(config.ssl_mode(server.modes[0])).await;
        if let (Err(error), Some(&fallback)) = (&result, server.modes.get(1))
            && !error.is_outage()
        {
            result = self.open(config.ssl_mode(fallback)).await.or(result);
        }
        let connection = result?;

        // Claims count on each statement seeing the latest commits. SET would leak through a pooler
        // into the application's sessions, whereas a pooler just refuses the startup option.
        let isolation =
            connection.client.query_typed_one("SHOW default_transaction_isolation", &[]).await?;
        if isolation.try_get::<_, &str>(0)? == "read committed" {
            return Ok(connection);
        }
        let options = config.get_options().unwrap_or_default();
        let options = format!(r"{options} -c default_transaction_isolation=read\ committed");
        self.open(config.options(options)).await.or(Ok(connection))
    }

    async fn open(&self, config: &Config) -> Result<Connection, DatabaseError> {
        let (client, mut connection) = config.connect(self.tls.clone()).await?;
        // One waiting notification says all that any number would.
        let (sender, notifications) = mpsc::channel(16);
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if let AsyncMessage::Notification(notification) = message {
                    sender.try_send(notification).ok();
                }
            }
        });
        Ok(Connection { client, notifications, task })
    }
}

fn servers(options: &Options, mode: &str) -> Result<Vec<Server>, TargetError> {
    let shared = shared_config(options)?;
    let (hosts, addresses, ports) =
        (options.list("host"), options.list("hostaddr"), options.list("port"));
    let count = hosts.len().max(addresses.len()).max(1);
    if ports.len() > 1 && ports.len() != count {
        return Err(TargetError::Invalid {
            option: "port",
            expected: "one port, or one for each host",
        });
    }
    let at = |list: &[&str], index: usize| {
        list.get(index).filter(|item| !item.is_empty()).map(|item| item.to_string())
    };
    let sockets = ["/var/run/postgresql", "/tmp"];

    let server =
        |index| {
            let mut config = shared.clone();
            let port = at(&ports, if ports.len() > 1 { index } else { 0 }).unwrap_or("5432".into());
            let invalid_port = TargetError::Invalid {
                option: "port",
                expected: "a number (is the password percent-encoded?)",
            };
            config.port(port.parse().or(Err(invalid_port))?);
            let address = at(&addresses, index);
            if let Some(address) = &address {
                config.hostaddr(address.parse().or(Err(TargetError::Invalid {
                    option: "hostaddr",
                    expected: "an IP address",
                }))?);
            }
            let socket = sockets
                .into_iter()
                .find(|path| Path::new(path).join(format!(".s.PGSQL.{port}")).exists());
            let host = at(&hosts, index).or(address).unwrap_or(socket.unwrap_or(sockets[0]).into());
            config.host(&host);

            let (database, user) =
                (shared.get_dbname().unwrap_or_default(), shared.get_user().unwrap_or_default());
            let known_as = if sockets.contains(&host.as_str()) { "localhost" } else { &host };
            let from_file = || {
                files::password(
                    &options.file("passfile", ".pgpass")?,
                    [known_as, &port, database, user],
                )
            };
            if let Some(password) = options.get("password").map(String::from).or_else(from_file) {
                config.password(password);
            }
            let modes: &[_] = match mode {
                _ if host.starts_with('/') => &[SslMode::Disable],
                "disable" => &[SslMode::Disable],
                "allow" => &[SslMode::Disable, SslMode::Require],
                "prefer" => &[SslMode::Prefer, SslMode::Disable],
                _ => &[SslMode::Require],
            };
            Ok(Server { address: format!("{host}:{port}"), config, modes })
        };
    (0..count).map(server).collect()
}

fn shared_config(options: &Options) -> Result<Config, TargetError> {
    let mut config = Config::new();
    let login = || nix::unistd::User::from_uid(nix::unistd::geteuid()).ok()?.map(|user| user.name);
    let user = options.get("user").map(String::from).or_else(login).unwrap_or_default();
    let application = options.get("application_name").or(options.get("fallback_application_name"));
    config.dbname(options.get("dbname").unwrap_or(&user)).user(&user);
    config.application_name(application.unwrap_or("graphpg-events"));
    if let Some(settings) = options.get("options") {
        config.options(settings);
    }
    options.choice("target_session_attrs", "any, read-write or primary")?;
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    config.channel_binding(
        match options.choice("channel_binding", "disable, prefer or require")? {
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            _ => ChannelBinding::Prefer,
        },
    );
    if options.choice("sslnegotiation", "postgres or direct")? == Some("direct") {
        config.ssl_negotiation(SslNegotiation::Direct);
    }

    let positive =
        |option| Ok::<_, TargetError>(options.number::<u32>(option)?.filter(|&number| number > 0));
    config.keepalives(options.get("keepalives") != Some("0"));
    config.keepalives_idle(Duration::from_secs(positive("keepalives_idle")?.unwrap_or(60).into()));
    config.keepalives_interval(Duration::from_secs(
        positive("keepalives_interval")?.unwrap_or(10).into(),
    ));
    config.keepalives_retries(positive("keepalives_count")?.unwrap_or(6));
    if let Some(milliseconds) = positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(config)
}
