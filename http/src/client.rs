//! A Client finds a connection for each request, and says why there was no reply. Every thread can share it.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use awc::http::StatusCode;
use rustls::ClientConfig;
use tokio::time::{Instant, timeout_at};

use crate::body::read_body;
use crate::connection::Connection;
use crate::connector::Connector;
use crate::failure::Failure;
use crate::fetch::fetch;
use crate::guard::AddressPolicy;
use crate::head::Head;
use crate::idle::{self, IdlePool, PoolKey};
use crate::proxy::ProxyClient;
use crate::reply::{Keep, Reply};
use crate::request::{Forwarder, Request, Target};

/// Where the status alone decides, the body is worth no more than this much time.
const DRAIN_TIME: Duration = Duration::from_secs(1);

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

    /// Sends a request that is a delivery, on a connection that is then kept for the next one.
    pub async fn deliver(
        &self,
        request: &Request<'_>,
        timeout: Duration,
        keep: Keep,
    ) -> Result<Reply, Failure> {
        let (target, deadline) = (request.target, Instant::now() + timeout);
        let (start, rest) = request.written(self.forwarding(target));
        let sending = || self.send(target, [&start, rest], deadline);
        let (mut connection, head) = making_room(deadline, timeout, sending).await?;
        self.check_proxy(target, head.status, deadline).await?;

        let (max_kept, deadline) = match keep {
            Keep::OfAny(bytes) => (bytes, deadline),
            Keep::OfFailure(bytes) => (
                if head.status.is_success() { 0 } else { bytes },
                deadline.min(Instant::now() + DRAIN_TIME),
            ),
        };
        let mut body = Vec::new();
        let reading = read_body(&mut connection, head.framing, max_kept, &mut body);
        if timeout_at(deadline, reading).await == Ok(true)
            && head.allows_reuse
            && connection.unread.is_empty()
        {
            self.pool().keep(self.key(target), connection, self.max_idle);
        }
        Ok(Reply { status: head.status, retry_after: head.retry_after, body })
    }

    /// Sends any other request, and reads about `max_body` bytes of the reply at most.
    pub async fn fetch(
        &self,
        request: &Request<'_>,
        timeout: Duration,
        max_body: usize,
    ) -> Result<Reply, Failure> {
        let (target, deadline) = (request.target, Instant::now() + timeout);
        let fetching = || async {
            fetch(
                self.connector.open(target, deadline).await?,
                request,
                self.forwarding(target),
                max_body,
            )
            .await
        };
        let reply = making_room(deadline, timeout, fetching).await?;
        self.check_proxy(target, reply.status, deadline).await?;
        Ok(reply)
    }

    /// Sends the request on an idle connection if there is one, and otherwise on a new one.
    async fn send(
        &self,
        target: &Target,
        request: [&[u8]; 2],
        deadline: Instant,
    ) -> Result<(Connection, Head), Failure> {
        if let Some(mut connection) = self.pool().take(&self.key(target)) {
            match connection.send(request).await {
                // The server closed it as idle just as we wrote, which is no fault of the event's.
                Err(Failure::Closed | Failure::Broken(_)) if connection.unread.is_empty() => {}
                head => return Ok((connection, head?)),
            }
        }
        let mut connection =
            Connection::new(Box::pin(self.connector.open(target, deadline)).await?);
        let head = connection.send(request).await?;
        Ok((connection, head))
    }

    fn forwarding(&self, target: &Target) -> Option<Forwarder<'_>> {
        Some(Forwarder { authorization: self.forwarder(target)?.authorization() })
    }

    async fn check_proxy(
        &self,
        target: &Target,
        status: StatusCode,
        deadline: Instant,
    ) -> Result<(), Failure> {
        let Some(proxy) = self.forwarder(target) else { return Ok(()) };
        Box::pin(proxy.check_status(status, &target.authority(), deadline)).await
    }

    fn pool(&self) -> Rc<IdlePool> {
        IdlePool::of_this_thread(self.connector.is_guarded())
    }

    fn key(&self, target: &Target) -> PoolKey {
        PoolKey { client: self.id, origin: target.origin.clone() }
    }
}

/// Tries a request until its deadline. A shortage is reported only once no idle connection is left to give up.
async fn making_room<T, F: Future<Output = Result<T, Failure>>>(
    deadline: Instant,
    timeout: Duration,
    request: impl Fn() -> F,
) -> Result<T, Failure> {
    let mut is_first_try = true;
    loop {
        let shortage = match timeout_at(deadline, request()).await {
            Ok(Err(Failure::Shortage(shortage))) => shortage,
            Ok(result) => return result,
            Err(_) => return Err(Failure::Timeout(timeout)),
        };
        let closed = idle::close_all().await;
        // Another request may have just closed them all, so a second try is always worth making.
        if (closed == 0 && !is_first_try) || Instant::now() >= deadline {
            return Err(shortage.into());
        }
        is_first_try = false;
    }
}
