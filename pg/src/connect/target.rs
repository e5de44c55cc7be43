//! A target is a connection string that has been read and checked. It tries its servers in turn,
//! and connects to the first that takes writes.

use std::time::Duration;

use rand::seq::SliceRandom;
use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::choices::{HostOrder, SslMode};
use super::connection::Connection;
use super::error::TargetError;
use super::options::Options;
use super::server::Server;
use super::tls;
use crate::error::DatabaseError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Where and how to connect. It holds a password, so it has no `Debug`.
#[derive(Clone)]
pub struct Target {
    servers: Vec<Server>,
    tls: MakeRustlsConnect,
    /// How long each server has to accept a connection.
    timeout: Duration,
    order: HostOrder,
}

impl Target {
    /// Reads a connection string, with `variable` giving the environment.
    pub fn parse(
        text: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, TargetError> {
        let options = Options::read(text, variable)?;
        let mode = match options.choice("sslmode")? {
            Some(mode) => mode,
            None if options.get("sslrootcert") == Some("system") => SslMode::VerifyFull,
            None => SslMode::Prefer,
        };
        Ok(Self {
            timeout: options.seconds("connect_timeout")?.unwrap_or(CONNECT_TIMEOUT),
            servers: Server::list(&options, mode)?,
            tls: MakeRustlsConnect::new(tls::config(&options, mode)?),
            order: options.choice("load_balance_hosts")?.unwrap_or(HostOrder::AsWritten),
        })
    }

    /// How long [`Self::connect`] can take when no server answers.
    pub(crate) fn longest_connect(&self) -> Duration {
        self.timeout * self.servers.len() as u32 + Duration::from_secs(1)
    }

    /// Connects to the first server that takes writes.
    pub async fn connect(&self) -> Result<Connection, DatabaseError> {
        let mut servers: Vec<_> = self.servers.iter().collect();
        if self.order == HostOrder::Random {
            servers.shuffle(&mut rand::rng());
        }
        let mut failure: Option<DatabaseError> = None;
        for server in servers {
            let cause = match tokio::time::timeout(self.timeout, self.connect_to(server)).await {
                Ok(Ok(connection)) => return Ok(connection),
                Ok(Err(cause)) => cause,
                Err(_) => DatabaseError::Silent(self.timeout),
            };
            // A refusal is kept, because it tells the user more than another server being down.
            if failure.as_ref().is_none_or(DatabaseError::is_outage) {
                let address = server.address.clone();
                failure = Some(DatabaseError::Connect { address, cause: Box::new(cause) });
            }
        }
        Err(failure.expect("a target has at least one server"))
    }

    /// Stops a statement that we have given up on. A backend that waits for a lock does not notice
    /// that its connection has closed, so such backends would otherwise pile up.
    pub(crate) fn cancel(&self, connection: &Connection) {
        let token = connection.client.cancel_token();
        let tls = self.tls.clone();
        let cancel = async move { token.cancel_query(tls).await };
        tokio::spawn(tokio::time::timeout(self.timeout, cancel));
    }

    async fn connect_to(&self, server: &Server) -> Result<Connection, DatabaseError> {
        let mut config = server.config.clone();
        config.ssl_mode(server.encryption.first);
        let connection = match Connection::open(&config, &self.tls).await {
            Ok(connection) => connection,
            Err(outage) if outage.is_outage() => return Err(outage),
            Err(refusal) => {
                let Some(fallback) = server.encryption.fallback else { return Err(refusal) };
                config.ssl_mode(fallback);
                // If this fails too, the first refusal is the one to report.
                Connection::open(&config, &self.tls).await.map_err(|_| refusal)?
            }
        };
        self.with_read_committed(connection, config).await
    }

    /// Connects again if the server's default isolation level is not READ COMMITTED, because claims
    /// count on each statement seeing the latest commits.
    ///
    /// The level is asked for as a startup option. `SET` would leak through a pooler into writers'
    /// sessions, whereas a pooler just refuses the option, and then the first connection is kept.
    async fn with_read_committed(
        &self,
        connection: Connection,
        mut config: Config,
    ) -> Result<Connection, DatabaseError> {
        let row =
            connection.client.query_typed_one("SHOW default_transaction_isolation", &[]).await?;
        let isolation: &str = row.try_get("default_transaction_isolation")?;
        if isolation == "read committed" {
            return Ok(connection);
        }
        let options = config.get_options().unwrap_or_default();
        config.options(format!(r"{options} -c default_transaction_isolation=read\ committed"));
        Ok(Connection::open(&config, &self.tls).await.unwrap_or(connection))
    }
}
