//! A Connector opens connections to receivers, and has a pool of the idle ones. Each thread has one
//! for each lane, and one more for each Dispatcher that shows a client certificate.
//!
//! awc makes direct connections and speaks TLS on them. Its pool and client are not used: they take a
//! 1xx for the final response, never close an idle connection, and do not notice one that the server
//! has closed.

use std::io;
use std::net::Ipv6Addr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix_rt::net::TcpStream;
use actix_service::{Service, fn_service};
use actix_tls::connect::{self, ConnectInfo, Host};
use awc::error::ConnectError;
use awc::http::Uri;
use futures_util::future::LocalBoxFuture;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::guard::AddressPolicy;
use crate::idle::{IdlePool, PoolKey};
use crate::proxy::ProxyClient;
use crate::route::Route;
use crate::shortage::Shortage;
use crate::tcp;

/// This stands for no timeout, since it is longer than any request's own deadline.
const NEVER: Duration = Duration::from_secs(86_400);

type Open = Box<dyn Fn(Uri) -> LocalBoxFuture<'static, Result<Connection, ConnectError>>>;

pub(crate) struct Connector {
    open_with_awc: Open,
    tls: TlsConnector,
    policy: AddressPolicy,
    proxy: Option<Arc<ProxyClient>>,
    idle: Rc<IdlePool>,
    /// The destination whose client certificate its connections show, if they show one.
    identity: Option<Arc<str>>,
}

impl Connector {
    pub(crate) fn start(
        tls: Arc<ClientConfig>,
        policy: AddressPolicy,
        proxy: Option<Arc<ProxyClient>>,
        max_idle: usize,
    ) -> Rc<Self> {
        let open_with_awc = awc_connector(tls.clone(), policy.clone());
        let idle = IdlePool::start(max_idle);
        Rc::new(Self { open_with_awc, tls: tls.into(), policy, proxy, idle, identity: None })
    }

    /// A Connector that shows a destination's certificate. It shares this one's pool, but none of the
    /// connections in it.
    pub(crate) fn with_identity(&self, destination: &str, tls: Arc<ClientConfig>) -> Rc<Self> {
        Rc::new(Self {
            open_with_awc: awc_connector(tls.clone(), self.policy.clone()),
            tls: tls.into(),
            policy: self.policy.clone(),
            proxy: self.proxy.clone(),
            idle: self.idle.clone(),
            identity: Some(destination.into()),
        })
    }

    pub(crate) fn take_idle(&self, route: &Route) -> Option<Connection> {
        self.idle.take(&route.origin, self.identity.as_deref())
    }

    pub(crate) fn keep_idle(&self, route: &Route, connection: Connection) {
        self.idle.keep(
            PoolKey { origin: route.origin.clone(), identity: self.identity.clone() },
            connection,
        );
    }

    fn proxy_for(&self, route: &Route) -> Option<&ProxyClient> {
        self.proxy.as_deref().filter(|proxy| proxy.settings.carries(host(&route.uri)))
    }

    /// The proxy, if it is to forward this route's requests. HTTPS needs a tunnel instead. So does a
    /// tenant's URL, or the proxy would look the name up again, and could find another address than the
    /// guard has judged.
    pub(crate) fn forwarder(&self, route: &Route) -> Option<&ProxyClient> {
        self.proxy_for(route)
            .filter(|_| !is_https(&route.uri) && matches!(self.policy, AddressPolicy::Unguarded))
    }

    pub(crate) async fn open(
        &self,
        route: &Route,
        deadline: Instant,
    ) -> Result<Connection, Failure> {
        let uri = &route.uri;
        if let Some(proxy) = self.forwarder(route) {
            return Ok(Connection::new(proxy.connect(deadline).await?));
        }
        let Some(proxy) = self.proxy_for(route) else {
            return self.open_directly(uri).await.map_err(cannot_connect);
        };
        let tunnel = match self.policy {
            AddressPolicy::Unguarded => proxy.tunnel(&authority(uri), deadline).await?,
            AddressPolicy::Guarded { .. } => {
                let addresses = tcp::permitted_addresses(host(uri), port(uri), &self.policy).await;
                proxy.tunnel_to_any(&addresses.map_err(cannot_connect)?, deadline).await?
            }
        };
        if is_https(uri) {
            self.secure(tunnel, uri).await.map_err(cannot_connect)
        } else {
            Ok(Connection::new(tunnel))
        }
    }

    async fn open_directly(&self, uri: &Uri) -> io::Result<Connection> {
        // awc would give TLS an IPv6 address in its brackets, which is no valid name.
        if is_https(uri) && host(uri).parse::<Ipv6Addr>().is_ok() {
            return self.secure(tcp::connect(host(uri), port(uri), &self.policy).await?, uri).await;
        }
        match (self.open_with_awc)(uri.clone()).await {
            Ok(connection) => Ok(connection),
            Err(ConnectError::Io(error)) => Err(error),
            Err(error) => Err(io::Error::other(error.to_string())),
        }
    }

    async fn secure(&self, stream: TcpStream, uri: &Uri) -> io::Result<Connection> {
        let name = ServerName::try_from(host(uri).to_owned()).map_err(io::Error::other)?;
        Ok(Connection::new(self.tls.connect(name, stream).await?))
    }
}

fn cannot_connect(error: io::Error) -> Failure {
    match Shortage::behind(&error) {
        Some(shortage) => Failure::Shortage(shortage),
        None => Failure::Connect(error),
    }
}

fn awc_connector(tls: Arc<ClientConfig>, policy: AddressPolicy) -> Open {
    let tcp = fn_service(move |request: ConnectInfo<Uri>| {
        let (uri, policy) = (request.request().clone(), policy.clone());
        async move {
            let stream = tcp::connect(host(&uri), port(&uri), &policy).await;
            Ok(connect::Connection::new(uri, stream.map_err(connect::ConnectError::Io)?))
        }
    });
    let service = awc::Connector::new()
        .connector(tcp)
        .rustls_0_23(tls)
        .limit(0)
        .timeout(NEVER)
        .handshake_timeout(NEVER)
        .finish();
    Box::new(move |uri| {
        let connecting = service.call(awc::Connect { uri, addr: None });
        Box::pin(async { Ok(Connection::new(connecting.await?)) })
    })
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn host(uri: &Uri) -> &str {
    uri.hostname().trim_matches(['[', ']'])
}

/// The `host:port` that CONNECT takes.
pub(crate) fn authority(uri: &Uri) -> String {
    format!("{}:{}", uri.hostname(), port(uri))
}

/// Both http and https have a default port.
fn port(uri: &Uri) -> u16 {
    Host::port(uri).unwrap_or_default()
}
