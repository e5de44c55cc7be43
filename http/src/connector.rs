//! A Connector opens connections: directly or through the proxy, with or without TLS.

use std::io;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;

use crate::connection::Stream;
use crate::failure::Failure;
use crate::guard::AddressPolicy;
use crate::proxy::ProxyClient;
use crate::request::Target;
use crate::shortage::Shortage;
use crate::tcp;

pub(crate) struct Connector {
    pub tls: TlsConnector,
    pub policy: AddressPolicy,
    pub proxy: Option<Arc<ProxyClient>>,
}

impl Connector {
    pub(crate) fn is_guarded(&self) -> bool {
        matches!(self.policy, AddressPolicy::Guarded { .. })
    }

    fn proxy_for(&self, target: &Target) -> Option<&ProxyClient> {
        self.proxy.as_deref().filter(|proxy| proxy.settings.carries(target.host()))
    }

    /// The proxy, if it is to forward this target's requests. HTTPS needs a tunnel instead. So does a
    /// tenant's URL, or the proxy would look the name up again, and could find another address than the
    /// guard has judged.
    pub(crate) fn forwarder(&self, target: &Target) -> Option<&ProxyClient> {
        self.proxy_for(target).filter(|_| !target.is_https() && !self.is_guarded())
    }

    pub(crate) async fn open(
        &self,
        target: &Target,
        deadline: Instant,
    ) -> Result<Box<dyn Stream>, Failure> {
        let (host, port) = (target.host(), target.port());
        let stream = match self.proxy_for(target) {
            None => tcp::connect(host, port, &self.policy).await.map_err(cannot_connect)?,
            Some(proxy) if self.is_guarded() => {
                let addresses = tcp::permitted_addresses(host, port, &self.policy).await;
                proxy.tunnel_to_any(&addresses.map_err(cannot_connect)?, deadline).await?
            }
            Some(proxy) if target.is_https() => proxy.tunnel(&target.authority(), deadline).await?,
            Some(proxy) => proxy.connect(deadline).await?,
        };
        if !target.is_https() {
            return Ok(Box::new(stream));
        }
        let name = ServerName::try_from(host.to_owned())
            .map_err(|error| Failure::Connect(io::Error::other(error)))?;
        Ok(Box::new(self.tls.connect(name, stream).await.map_err(cannot_connect)?))
    }
}

fn cannot_connect(error: io::Error) -> Failure {
    match Shortage::behind(&error) {
        Some(shortage) => Failure::Shortage(shortage),
        None => Failure::Connect(error),
    }
}
