//! A Connector opens connections to receivers, and has a pool of the idle ones. Each thread has one
//! for each lane.
//!
//! awc connects and speaks TLS. Its pool and client are not used: they take a 1xx for the final
//! response, never close an idle connection, and do not notice one that the server has closed.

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
use tokio_rustls::TlsConnector;

use crate::connection::Connection;
use crate::guard::AddressPolicy;
use crate::idle::IdlePool;
use crate::route::Route;
use crate::tcp;

/// This stands for no timeout, since it is longer than any request's own deadline.
const NEVER: Duration = Duration::from_secs(86_400);

type Open = Box<dyn Fn(Uri) -> LocalBoxFuture<'static, Result<Connection, ConnectError>>>;

pub(crate) struct Connector {
    open_with_awc: Open,
    tls: TlsConnector,
    policy: AddressPolicy,
    pub idle: Rc<IdlePool>,
}

impl Connector {
    pub(crate) fn start(
        tls: Arc<rustls::ClientConfig>,
        policy: AddressPolicy,
        most_idle: usize,
    ) -> Rc<Self> {
        let open_with_awc = awc_connector(tls.clone(), policy.clone());
        Rc::new(Self { open_with_awc, tls: tls.into(), policy, idle: IdlePool::start(most_idle) })
    }

    pub(crate) async fn open(&self, route: &Route) -> io::Result<Connection> {
        let uri = &route.uri;
        // awc would give TLS an IPv6 address in its brackets, which is no valid name.
        if uri.scheme_str() == Some("https")
            && let Ok(address) = host(uri).parse::<Ipv6Addr>()
        {
            let stream = connect_tcp(uri, &self.policy).await?;
            return Ok(Connection::new(self.tls.connect(address.into(), stream).await?));
        }
        match (self.open_with_awc)(uri.clone()).await {
            Ok(connection) => Ok(connection),
            Err(ConnectError::Io(error)) => Err(error),
            Err(error) => Err(io::Error::other(error.to_string())),
        }
    }
}

fn awc_connector(tls: Arc<rustls::ClientConfig>, policy: AddressPolicy) -> Open {
    let tcp = fn_service(move |request: ConnectInfo<Uri>| {
        let (uri, policy) = (request.request().clone(), policy.clone());
        async move {
            let stream = connect_tcp(&uri, &policy).await.map_err(connect::ConnectError::Io)?;
            Ok(connect::Connection::new(uri, stream))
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

async fn connect_tcp(uri: &Uri, policy: &AddressPolicy) -> io::Result<TcpStream> {
    // Both http and https have a default port.
    tcp::connect(host(uri), Host::port(uri).unwrap_or_default(), policy).await
}

fn host(uri: &Uri) -> &str {
    uri.hostname().trim_matches(['[', ']'])
}
