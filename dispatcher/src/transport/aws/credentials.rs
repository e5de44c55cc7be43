//! The `reqsign` crates look for credentials where AWS's own tools do, renew them, and sign requests. This file
//! gives them our HTTP client.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use graphpg_events_http::{Client, Header, Method, Reply, Request, Target};
use reqsign_aws_v4::{Credential, DefaultCredentialProvider, RequestSigner};
use reqsign_command_execute_tokio::TokioCommandExecute;
use reqsign_core::{Context, Error, HttpSend, OsEnv, Signer};
use reqsign_crypto_rustcrypto::RustCryptoProvider;
use reqsign_file_read_tokio::TokioFileRead;
use reqsign_sleep_tokio::TokioSleep;

/// A machine outside AWS has no metadata service, and must not wait long to learn that.
const METADATA_TIMEOUT: Duration = Duration::from_secs(2);
const SERVICE_TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_REPLY: usize = 1 << 20;

pub(super) fn signer(service: &str, region: &str, clients: Clients) -> Signer<Credential> {
    let context = Context::new()
        .with_env(OsEnv)
        .with_file_read(TokioFileRead)
        .with_command_execute(TokioCommandExecute)
        .with_sleep(TokioSleep)
        .with_crypto(RustCryptoProvider::new())
        .with_http_send(clients);
    Signer::new(context, DefaultCredentialProvider::new(), RequestSigner::new(service, region))
}

/// Converts the headers that the library has written. Our client adds `host` and `content-length` itself.
pub(super) fn headers(written: &http::HeaderMap) -> Vec<Header> {
    let own =
        written.iter().filter(|(name, _)| !["host", "content-length"].contains(&name.as_str()));
    own.filter_map(|(name, value)| Header::new(name.as_str(), value.to_str().ok()?).ok()).collect()
}

#[derive(Clone)]
pub(crate) struct Clients {
    /// This follows `delivery.proxy`.
    pub usual: Arc<Client>,
    /// This is for the metadata services of EC2, ECS and EKS. A proxy would reach its own, and only they use plain HTTP.
    pub direct: Arc<Client>,
}

impl fmt::Debug for Clients {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Clients")
    }
}

impl Clients {
    async fn fetch(self, request: http::Request<Bytes>) -> Result<Reply, Error> {
        let invalid = || Error::request_invalid("a request for credentials is invalid");
        let target =
            request.uri().to_string().parse().ok().and_then(Target::new).ok_or_else(invalid)?;
        let method: Method = request.method().as_str().parse().map_err(|_| invalid())?;
        let (client, timeout) = match target.url.scheme() {
            "https" => (self.usual, SERVICE_TIMEOUT),
            _ => (self.direct, METADATA_TIMEOUT),
        };
        let body = (method != Method::GET).then(|| request.body());
        let request = Request {
            method: &method,
            target: &target,
            headers: &headers(request.headers()),
            body,
        };
        let sending = client.fetch(&request, timeout, LARGEST_REPLY);
        sending.await.map_err(|failure| Error::unexpected(failure.to_string()))
    }
}

impl HttpSend for Clients {
    async fn http_send(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, Error> {
        // The library wants a future that can change threads, which awc's cannot.
        let fetching = actix_rt::spawn(self.clone().fetch(request));
        let reply = fetching.await.map_err(|error| Error::unexpected(error.to_string()))??;
        Ok(http::Response::builder().status(reply.status.as_u16()).body(reply.body.into())?)
    }
}
