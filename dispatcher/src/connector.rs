//! Opening connections, and keeping the idle ones. One per thread and kind of destination.
//!
//! awc connects and speaks TLS. Its pool and client are not used: they take a 1xx for the final
//! response, never close an idle connection, and do not notice one that the server has closed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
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
use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};

use crate::exchange::Failure;
use crate::{Route, guard};

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an address gets while the host has others left to try.
const ADDRESS_TIMEOUT: Duration = Duration::from_secs(2);
/// Longer than any request's own deadline.
const NEVER: Duration = Duration::from_secs(86_400);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub(crate) struct Connection {
    pub stream: Box<dyn Stream>,
    pub unread: BytesMut,
}

type Open =
    Box<dyn Fn(Uri) -> LocalBoxFuture<'static, Result<Box<dyn Stream>, awc::error::ConnectError>>>;

pub(crate) struct Connector {
    open: Open,
    /// The most recently used last, each with its origin and the time that it fell idle.
    idle: RefCell<VecDeque<(Arc<str>, Connection, Instant)>>,
    most_idle: usize,
    pub http: actix_http::ServiceConfig,
}

impl Connector {
    /// With `allow_networks`, it connects only to those and to public addresses.
    pub(crate) fn start(
        tls: Arc<rustls::ClientConfig>,
        allow_networks: Option<Arc<[IpNet]>>,
        most_idle: usize,
    ) -> Rc<Self> {
        let tcp = fn_service(move |request| connect_tcp(request, allow_networks.clone()));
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
        let reaped = connector.clone();
        actix_rt::spawn(async move {
            loop {
                actix_rt::time::sleep(IDLE_TIMEOUT / 10).await;
                reaped.idle.borrow_mut().retain(|(_, _, since)| since.elapsed() < IDLE_TIMEOUT);
            }
        });
        connector
    }

    pub(crate) async fn open(&self, route: &Route) -> Result<Connection, Failure> {
        let stream = (self.open)(route.uri.clone())
            .await
            .map_err(|error| Failure::Connect(error.to_string()))?;
        Ok(Connection { stream, unread: BytesMut::new() })
    }

    pub(crate) fn take_idle(&self, route: &Route) -> Option<Connection> {
        let mut idle = self.idle.borrow_mut();
        loop {
            let index = idle.iter().rposition(|(origin, ..)| *origin == route.origin)?;
            let (_, mut connection, _) = idle.remove(index)?;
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
        idle.push_back((route.origin.clone(), connection, Instant::now()));
    }
}

/// The guard looks at the very addresses that are connected to, so DNS cannot change its mind in between.
async fn connect_tcp(
    request: ConnectInfo<Uri>,
    allow_networks: Option<Arc<[IpNet]>>,
) -> Result<actix_tls::connect::Connection<Uri, TcpStream>, ConnectError> {
    let host = request.hostname().trim_matches(['[', ']']);
    let resolved =
        tokio::net::lookup_host((host, request.port())).await.map_err(ConnectError::Io)?;
    let is_permitted = |address: &SocketAddr| {
        allow_networks.as_ref().is_none_or(|allowed| guard::permits(address.ip(), allowed))
    };
    let addresses: Vec<_> = resolved.filter(is_permitted).collect();

    let mut failure = io::Error::other(
        "the address is not public, and webhooks.allow_networks does not include it",
    );
    for (tried, &address) in addresses.iter().enumerate() {
        let patience = if tried + 1 < addresses.len() { ADDRESS_TIMEOUT } else { NEVER };
        match tokio::time::timeout(patience, TcpStream::connect(address))
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
        {
            Ok(stream) => {
                stream.set_nodelay(true).map_err(ConnectError::Io)?;
                return Ok(actix_tls::connect::Connection::new(request.request().clone(), stream));
            }
            Err(error) => failure = error,
        }
    }
    Err(ConnectError::Io(failure))
}
