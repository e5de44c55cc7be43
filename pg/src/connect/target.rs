//! A target is a connection string that has been checked. It tries each address of each of its
//! servers in turn, and connects to the first that takes writes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rand::seq::SliceRandom;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::choices::HostOrder;
use super::connection::Connection;
use super::error::TargetError;
use super::password_command::{PasswordCommand, TIME_TO_RUN};
use super::server::{Encryption, Server};
use super::settings::{Settings, Source};
use crate::error::DatabaseError;

/// Where and how to connect. It holds a password, so it has no `Debug`.
#[derive(Clone)]
pub struct Target {
    source: Arc<Source>,
    /// How long each address has to accept a connection.
    timeout: Duration,
    /// The maximum number of addresses that the servers have had together. Only connecting looks them up.
    max_addresses: Arc<AtomicUsize>,
    place: Arc<str>,
    password_command: Option<PasswordCommand>,
}

impl PartialEq for Target {
    fn eq(&self, other: &Self) -> bool {
        (Arc::ptr_eq(&self.source, &other.source) || self.source == other.source)
            && self.password_command == other.password_command
    }
}

impl Target {
    /// Reads a connection string, with `variable` giving the environment.
    pub fn parse(
        text: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, TargetError> {
        Self::of(Source::new(text, variable))
    }

    /// The same database, role and options on another server.
    pub fn at(&self, host: &str, port: i32) -> Result<Self, TargetError> {
        let mut source = Source::clone(&self.source);
        source.elsewhere = Some((host.into(), port));
        Ok(Self::of(source)?.with_password_from(self.password_command.clone()))
    }

    /// With a command, no other password is used.
    pub fn with_password_from(self, password_command: Option<PasswordCommand>) -> Self {
        Self { password_command, ..self }
    }

    /// The same, unless the connection string has a password of its own.
    pub fn or_password_from(self, command: Option<PasswordCommand>) -> Self {
        if self.source.has_password() { self } else { self.with_password_from(command) }
    }

    fn of(source: Source) -> Result<Self, TargetError> {
        let Settings { timeout, servers, .. } = source.read()?;
        let place = Vec::from_iter(servers.iter().map(Server::place)).join(",").into();
        Ok(Self {
            place,
            source: source.into(),
            timeout,
            max_addresses: Arc::new(servers.len().into()),
            password_command: None,
        })
    }

    /// The hosts, ports and database that it names. This holds no secret.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// How long [`Self::connect`] can take when no address answers. It grows when a host turns out
    /// to have several addresses.
    pub(crate) fn longest_connect(&self) -> Duration {
        let for_password =
            if self.password_command.is_some() { TIME_TO_RUN } else { Duration::ZERO };
        let addresses = self.max_addresses.load(Ordering::Relaxed) as u32;
        (self.timeout + for_password) * addresses + Duration::from_secs(1)
    }

    /// Connects to the first server that takes writes.
    pub async fn connect(&self) -> Result<Connection, DatabaseError> {
        let Settings { mut servers, tls, order, .. } = self.read_settings().await?;
        shuffle(&mut servers, order);
        let mut address_count = servers.len();
        let mut failure = None;
        for server in &servers {
            // Looking up a host counts towards the time of its first address.
            let mut deadline = Instant::now() + self.timeout;
            let mut addresses = match self.until(deadline, server.addresses()).await {
                Ok(addresses) => addresses,
                Err(cause) => {
                    keep_failure(&mut failure, server, cause);
                    continue;
                }
            };
            shuffle(&mut addresses, order);
            address_count += addresses.len() - 1;
            self.max_addresses.fetch_max(address_count, Ordering::Relaxed);
            for config in addresses {
                match self.log_in(server, config, &tls, deadline).await {
                    Ok(connection) => return Ok(connection),
                    Err(cause) => keep_failure(&mut failure, server, cause),
                }
                deadline = Instant::now() + self.timeout;
            }
        }
        Err(failure.expect("a target has a server, and a server has an address"))
    }

    /// Connects to one address. If the server refuses a password from the command that an earlier connection has
    /// fetched, that may have expired, so a new one gets a try too.
    async fn log_in(
        &self,
        server: &Server,
        mut config: Config,
        tls: &MakeRustlsConnect,
        deadline: Instant,
    ) -> Result<Connection, DatabaseError> {
        let Some(command) = &self.password_command else {
            return self.until(deadline, connect_to(config, &server.encryption, tls)).await;
        };
        let (login, started) = (server.login(), Instant::now());
        loop {
            let password = command.password(&login).await?;
            config.password(&password.text);
            let connecting = connect_to(config.clone(), &server.encryption, tls);
            match self.until(Instant::now() + self.timeout, connecting).await {
                Err(refusal) if !refusal.is_outage() => {
                    command.forget(&login, &password).await;
                    if password.fetched_at >= started {
                        return Err(refusal);
                    }
                }
                result => return result,
            }
        }
    }

    /// Stops a statement that we have given up on. A backend that waits for a lock does not notice
    /// that its connection has closed, so such backends would otherwise pile up.
    pub(crate) fn cancel(&self, connection: &Connection) {
        let token = connection.client.cancel_token();
        let tls = connection.tls.clone();
        let cancel = async move { token.cancel_query(tls).await };
        tokio::spawn(tokio::time::timeout(self.timeout, cancel));
    }

    /// Reads the files on another thread, so that a slow disk holds up no actor.
    async fn read_settings(&self) -> Result<Settings, DatabaseError> {
        let source = self.source.clone();
        let reading = tokio::task::spawn_blocking(move || source.read());
        match tokio::time::timeout(self.timeout, reading).await {
            Ok(Ok(settings)) => Ok(settings?),
            _ => Err(DatabaseError::Silent(self.timeout)),
        }
    }

    async fn until<T>(
        &self,
        deadline: Instant,
        step: impl Future<Output = Result<T, DatabaseError>>,
    ) -> Result<T, DatabaseError> {
        timeout_at(deadline, step).await.unwrap_or(Err(DatabaseError::Silent(self.timeout)))
    }
}

fn shuffle<T>(items: &mut [T], order: HostOrder) {
    if order == HostOrder::Random {
        items.shuffle(&mut rand::rng());
    }
}

/// A refusal is kept, because it tells the user more than another server being down.
fn keep_failure(failure: &mut Option<DatabaseError>, server: &Server, cause: DatabaseError) {
    if failure.as_ref().is_none_or(DatabaseError::is_outage) {
        let address = server.address.clone();
        *failure = Some(DatabaseError::Connect { address, cause: Box::new(cause) });
    }
}

async fn connect_to(
    mut config: Config,
    encryption: &Encryption,
    tls: &MakeRustlsConnect,
) -> Result<Connection, DatabaseError> {
    config.ssl_mode(encryption.first);
    let connection = match Connection::open(&config, tls).await {
        Ok(connection) => connection,
        Err(outage) if outage.is_outage() => return Err(outage),
        Err(refusal) => {
            let Some(fallback) = encryption.fallback else { return Err(refusal) };
            if fallback == SslMode::Disable && !refusal.makes_libpq_try_plain_text() {
                return Err(refusal);
            }
            config.ssl_mode(fallback);
            // If this fails too, the first refusal is the one to report.
            Connection::open(&config, tls).await.map_err(|_| refusal)?
        }
    };
    with_read_committed(connection, config).await
}

/// Connects again if the server's default isolation level is not READ COMMITTED, because claims
/// count on each statement seeing the latest commits.
///
/// The level is asked for as a startup option. `SET` would leak through a pooler into writers'
/// sessions, whereas a pooler just refuses the option, and then the connection does without.
async fn with_read_committed(
    connection: Connection,
    config: Config,
) -> Result<Connection, DatabaseError> {
    let row = connection.client.query_typed_one("SHOW default_transaction_isolation", &[]).await?;
    let isolation: &str = row.try_get("default_transaction_isolation")?;
    if isolation == "read committed" {
        return Ok(connection);
    }
    // The server may have room for only one of the two.
    let tls = connection.tls.clone();
    drop(connection);
    let options = config.get_options().unwrap_or_default();
    let mut with_option = config.clone();
    with_option.options(format!(r"{options} -c default_transaction_isolation=read\ committed"));
    match Connection::open(&with_option, &tls).await {
        Err(error) if !error.is_too_many_connections() => Connection::open(&config, &tls).await,
        result => result,
    }
}
