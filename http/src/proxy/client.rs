//! This file talks to the proxy. It opens tunnels with CONNECT, and after a failure it leaves the
//! proxy alone for a moment.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use awc::http::StatusCode;
use bytes::BytesMut;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use super::settings::Proxy;
use crate::cooldown::Cooldown;
use crate::failure::Failure;
use crate::guard::AddressPolicy;
use crate::head::read_final_head;
use crate::shortage::Shortage;
use crate::tcp;

/// The key of a cooldown that holds for every target.
const EVERY_TARGET: &str = "";
/// A tenant's name may have any number of addresses, and each try is a request to the proxy.
const MAX_ADDRESSES: usize = 4;

/// Every thread shares this.
pub struct ProxyClient {
    pub(crate) settings: Proxy,
    /// By the `host:port` that the proxy could not or would not reach.
    cooldowns: Mutex<HashMap<String, Cooldown>>,
    has_let_us_in: AtomicBool,
}

impl ProxyClient {
    pub fn new(settings: Proxy) -> Self {
        Self { settings, cooldowns: Mutex::default(), has_let_us_in: AtomicBool::new(false) }
    }

    /// The value of `Proxy-Authorization`.
    pub fn authorization(&self) -> Option<&str> {
        self.settings.authorization.as_ref().map(ExposeSecret::expose_secret)
    }

    /// Connects to the proxy itself.
    pub(crate) async fn connect(&self, deadline: Instant) -> Result<TcpStream, Failure> {
        self.check_cooldown(EVERY_TARGET)?;
        let Proxy { host, port, .. } = &self.settings;
        let error = match timeout_at(deadline, tcp::connect(host, *port, &AddressPolicy::Unguarded))
            .await
        {
            Ok(Ok(stream)) => return Ok(stream),
            Ok(Err(error)) => error,
            Err(_) => io::ErrorKind::TimedOut.into(),
        };
        Err(match Shortage::behind(&error) {
            Some(shortage) => shortage.into(),
            None => self.fail(EVERY_TARGET, format!("cannot connect to the proxy: {error}")),
        })
    }

    /// Opens a tunnel to `host:port`.
    pub(crate) async fn tunnel(
        &self,
        target: &str,
        deadline: Instant,
    ) -> Result<TcpStream, Failure> {
        self.check_cooldown(target)?;
        let mut stream = self.connect(deadline).await?;
        let authorization =
            self.authorization().map(|value| format!("proxy-authorization: {value}\r\n"));
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nhost: {target}\r\n{}\r\n",
            authorization.unwrap_or_default()
        );
        let asking = async {
            stream.write_all(request.as_bytes()).await?;
            // We speak first in the tunnel, so nothing of the receiver's can follow the head.
            read_final_head(&mut stream, &mut BytesMut::new()).await
        };
        match timeout_at(deadline, asking).await {
            Ok(Ok(head)) if head.status.is_success() => Ok(stream),
            // Some proxies answer a wrong password with 401.
            Ok(Ok(head)) if matches!(head.status.as_u16(), 401 | 407) => {
                Err(self.refused_credentials(head.status))
            }
            Ok(Ok(head)) => Err(self.fail(
                target,
                format!("the proxy answered CONNECT with HTTP {}", head.status.as_u16()),
            )),
            Ok(Err(shortage @ Failure::Shortage(_))) => Err(shortage),
            Ok(Err(failure)) => {
                Err(self.fail(target, format!("the proxy opened no tunnel: {failure}")))
            }
            Err(_) => {
                Err(self.fail(target, "the proxy opened no tunnel within the timeout".into()))
            }
        }
    }

    /// Opens a tunnel to the first of these addresses that the proxy can reach.
    pub(crate) async fn tunnel_to_any(
        &self,
        addresses: &[SocketAddr],
        deadline: Instant,
    ) -> Result<TcpStream, Failure> {
        let addresses = &addresses[..addresses.len().min(MAX_ADDRESSES)];
        let mut result = Err(Failure::Connect(io::Error::other("the host has no address")));
        for (tried, address) in addresses.iter().enumerate() {
            // One that never answers must leave time for the others.
            let now = Instant::now();
            let share = deadline.saturating_duration_since(now) / (addresses.len() - tried) as u32;
            result = self.tunnel(&address.to_string(), now + share).await;
            if !matches!(result, Err(Failure::Proxy(_))) {
                break;
            }
        }
        result
    }

    /// Fails if the status of a forwarded request is the proxy's own refusal of our credentials. Some
    /// proxies refuse with 401, as a receiver may, and only asking for a tunnel tells the two apart.
    pub(crate) async fn check_status(
        &self,
        status: StatusCode,
        target: &str,
        deadline: Instant,
    ) -> Result<(), Failure> {
        if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(self.refused_credentials(status));
        }
        if status == StatusCode::UNAUTHORIZED && !self.has_let_us_in.load(Ordering::Relaxed) {
            self.tunnel(target, deadline).await.ok();
            self.check_cooldown(EVERY_TARGET)?;
        }
        self.has_let_us_in.store(true, Ordering::Relaxed);
        Ok(())
    }

    fn refused_credentials(&self, status: StatusCode) -> Failure {
        let status = status.as_u16();
        self.fail(
            EVERY_TARGET,
            format!(
                "the proxy answered HTTP {status}: check the user and password in delivery.proxy"
            ),
        )
    }

    fn check_cooldown(&self, target: &str) -> Result<(), Failure> {
        match self.cooldowns.lock().get(target) {
            Some(cooldown) if !cooldown.is_over() => Err(Failure::Proxy(cooldown.clone())),
            _ => Ok(()),
        }
    }

    fn fail(&self, target: &str, cause: String) -> Failure {
        let cooldown = Cooldown::start(cause);
        let mut cooldowns = self.cooldowns.lock();
        // Forgetting them only when the map is full keeps the cost of each failure constant.
        if cooldowns.len() == cooldowns.capacity() {
            cooldowns.retain(|_, earlier| !earlier.is_over());
        }
        cooldowns.insert(target.into(), cooldown.clone());
        Failure::Proxy(cooldown)
    }
}
