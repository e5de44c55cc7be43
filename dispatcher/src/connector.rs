//! A Connector opens connections to receivers, and keeps the idle ones for reuse. Each thread has one
//! for each lane.
//!
//! awc connects and speaks TLS. Its pool and client are not used: they take a 1xx for the final
//! response, never close an idle connection, and do not notice one that the server has closed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_rt::net::TcpStream;
use actix_service::{Service, fn_service};
use actix_tls::connect::{ConnectError, ConnectInfo};
use awc::http::Uri;
use bytes::BytesMut;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use crate::guard::AddressPolicy;
use crate::route::Route;

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an address gets while the host has others left to try.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);
/// This stands for no timeout, since it is longer than any request's own deadline.
const NEVER: Duration = Duration::from_secs(86_400);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub(crate) struct Connection {
    pub stream: Box<dyn Stream>,
    pub unread: BytesMut,
}

struct IdleConnection {
    origin: Arc<str>,
    connection: Connection,
    since: Instant,
}

type Open =
    Box<dyn Fn(Uri) -> LocalBoxFuture<'static, Result<Box<dyn Stream>, awc::error::ConnectError>>>;

pub(crate) struct Connector {
    open: Open,
    /// The most recently used connection is last.
    idle: RefCell<VecDeque<IdleConnection>>,
    most_idle: usize,
    pub http: actix_http::ServiceConfig,
}

impl Connector {
    /// Makes a Connector, and starts the task that closes its connections when they stay idle.
    pub(crate) fn start(
        tls: Arc<rustls::ClientConfig>,
        policy: AddressPolicy,
        most_idle: usize,
    ) -> Rc<Self> {
        let tcp = fn_service(move |request| connect_tcp(request, policy.clone()));
        let service = awc::Connector::new()
            .connector(tcp)
            .rustls_0_23(tls)
            .limit(0)
            .timeout(NEVER)
            .handshake_timeout(NEVER)
            .finish();
        let open: Open = Box::new(move |uri| {
            let connecting = service.call(awc::Connect { uri, addr: None });
            Box::pin(async { Ok(Box::new(connecting.await?) as Box<dyn Stream>) })
        });
        let connector =
            Rc::new(Self { open, idle: RefCell::default(), most_idle, http: Default::default() });
        let this = connector.clone();
        actix_rt::spawn(async move {
            loop {
                actix_rt::time::sleep(IDLE_TIMEOUT / 10).await;
                this.idle.borrow_mut().retain(|idle| idle.since.elapsed() < IDLE_TIMEOUT);
            }
        });
        connector
    }

    pub(crate) async fn open(&self, route: &Route) -> Result<Connection, awc::error::ConnectError> {
        let stream = (self.open)(route.uri.clone()).await?;
        Ok(Connection { stream, unread: BytesMut::new() })
    }

    pub(crate) fn take_idle(&self, route: &Route) -> Option<Connection> {
        let mut idle = self.idle.borrow_mut();
        loop {
            let index = idle.iter().rposition(|idle| idle.origin == route.origin)?;
            let mut connection = idle.remove(index)?.connection;
            // Anything to read now is the end of the stream, or a reply to no request.
            if connection.stream.read(&mut [0]).now_or_never().is_none() {
                return Some(connection);
            }
        }
    }

    pub(crate) fn keep(&self, route: &Route, connection: Connection) {
        let mut idle = self.idle.borrow_mut();
        if idle.len() >= self.most_idle {
            idle.pop_front();
        }
        idle.push_back(IdleConnection {
            origin: route.origin.clone(),
            connection,
            since: Instant::now(),
        });
    }
}

/// The guard checks the very addresses that are then connected to. If the host were looked up twice,
/// its DNS server could give the guard a public address and the connection a private one.
async fn connect_tcp(
    request: ConnectInfo<Uri>,
    policy: AddressPolicy,
) -> Result<actix_tls::connect::Connection<Uri, TcpStream>, ConnectError> {
    let host = request.hostname().trim_matches(['[', ']']);
    let resolved =
        tokio::net::lookup_host((host, request.port())).await.map_err(ConnectError::Io)?;
    let addresses: Vec<_> = resolved.filter(|address| policy.permits(address.ip())).collect();

    let mut failure = io::Error::other(
        "the address is not public, and webhooks.allow_networks does not include it",
    );
    for (tried, &address) in addresses.iter().enumerate() {
        let patience = if tried + 1 < addresses.len() { ADDRESS_TIMEOUT } else { NEVER };
        match tokio::time::timeout(patience, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => {
                stream.set_nodelay(true).map_err(ConnectError::Io)?;
                return Ok(actix_tls::connect::Connection::new(request.request().clone(), stream));
            }
            Ok(Err(error)) => failure = error,
            Err(elapsed) => failure = elapsed.into(),
        }
    }
    Err(ConnectError::Io(failure))
}
