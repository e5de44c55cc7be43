//! A Client finds a connection for each request, and keeps that for the next one. Every thread can share it.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use awc::ClientResponse;
use rustls::ClientConfig;
use tokio::time::{Instant, timeout_at};

use crate::connection::Connection;
use crate::connector::Connector;
use crate::failure::Failure;
use crate::guard::AddressPolicy;
use crate::head::Head;
use crate::idle::{self, IdlePool, PoolKey};
use crate::proxy::ProxyClient;
use crate::reply::{Keep, Reply, read_reply};
use crate::request::{Request, Target};

pub struct Client {
    id: usize,
    connector: Connector,
    /// How many idle connections a thread may keep.
    max_idle: usize,
}

impl Client {
    pub fn new(
        mut tls: ClientConfig,
        policy: AddressPolicy,
        proxy: Option<Arc<ProxyClient>>,
        max_idle: usize,
    ) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        tls.alpn_protocols = vec![b"http/1.1".into()];
        let connector = Connector { tls: Arc::new(tls).into(), policy, proxy };
        Self { id: MADE.fetch_add(1, Ordering::Relaxed), connector, max_idle }
    }

    /// The proxy, if it forwards this target's requests, and so may answer in the server's place.
    pub fn forwarder(&self, target: &Target) -> Option<&ProxyClient> {
        self.connector.forwarder(target)
    }

    pub async fn send(
        &self,
        request: &Request<'_>,
        timeout: Duration,
        keep: Keep,
    ) -> Result<Reply, Failure> {
        let (target, deadline) = (request.target, Instant::now() + timeout);
        let mut is_first_try = true;
        // A shortage is reported only once no idle connection is left to give up.
        let (connection, (head, response)) = loop {
            let shortage = match timeout_at(deadline, self.send_once(request, deadline)).await {
                Ok(Err(Failure::Shortage(shortage))) => shortage,
                Ok(result) => break result?,
                Err(_) => return Err(Failure::Timeout(timeout)),
            };
            // Another request may have just closed them all, so a second try is always worth making.
            if (idle::close_all().await == 0 && !is_first_try) || Instant::now() >= deadline {
                return Err(shortage.into());
            }
            is_first_try = false;
        };
        if let Some(proxy) = self.forwarder(target) {
            Box::pin(proxy.check_status(head.status, &target.authority(), deadline)).await?;
        }
        let (reply, reached_end) = read_reply(head, response, keep, deadline).await;
        if reached_end && head.allows_reuse {
            self.pool().keep(self.key(target), connection, self.max_idle);
        }
        Ok(reply)
    }

    /// Sends the request on an idle connection if there is one, and otherwise on a new one.
    async fn send_once(
        &self,
        request: &Request<'_>,
        deadline: Instant,
    ) -> Result<(Connection, (Head, ClientResponse)), Failure> {
        let forwarder = self.forwarder(request.target);
        if let Some(connection) = self.pool().take(&self.key(request.target)) {
            match connection.send(request, forwarder).await {
                // The server closed it as idle just as we wrote, which is no fault of the request's.
                Err(Failure::Closed | Failure::Broken(_)) if connection.has_read_nothing() => {}
                sent => return Ok((connection, sent?)),
            }
        }
        let connection =
            Connection::new(Box::pin(self.connector.open(request.target, deadline)).await?);
        let sent = connection.send(request, forwarder).await?;
        Ok((connection, sent))
    }

    fn pool(&self) -> Rc<IdlePool> {
        IdlePool::of_this_thread(self.connector.is_guarded())
    }

    fn key(&self, target: &Target) -> PoolKey {
        PoolKey { client: self.id, origin: target.origin.clone() }
    }
}
