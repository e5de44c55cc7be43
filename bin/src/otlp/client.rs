//! The client makes an exporter's requests. The library's own client takes no certificates, and
//! does not say why a request failed.

use std::sync::Arc;
use std::time::Duration;

use graphpg_events_http::{
    self as http, AddressPolicy, ClientCert, ClientCertError, Failure, Header, Method, ProxyClient,
    Reply, Target, Verifier, basic_authorization, tls_config,
};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use parking_lot::Mutex;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::variables::Signal;
use crate::proxy::proxy_from_environment;

/// The specification's limit on a collector's reply.
const LARGEST_REPLY: usize = 4 << 20;

#[derive(Debug)]
pub(super) struct Client {
    signal: Signal,
    timeout: Duration,
    /// Why the last request failed. A cause is logged once, however long it lasts.
    failure: Mutex<Option<String>>,
}

/// No message repeats the collector's URL or a header, which can hold a password.
#[derive(Debug, thiserror::Error)]
enum PushError {
    #[error("OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL")]
    Url,
    #[error("cannot read {path}, which OTEL_EXPORTER_OTLP_{setting} names: {cause}")]
    File { setting: &'static str, path: String, cause: pem::Error },
    #[error(
        "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY, or neither"
    )]
    HalfIdentity,
    #[error(
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY cannot be used: {0}"
    )]
    Identity(#[from] ClientCertError),
    #[error("{0}: check OTEL_EXPORTER_OTLP_CERTIFICATE")]
    Tls(#[from] rustls::Error),
    #[error("{0}: check OTEL_EXPORTER_OTLP_ENDPOINT and the certificates")]
    Request(#[from] Failure),
    #[error("cannot start a request: {0}")]
    Runtime(#[from] std::io::Error),
}

#[async_trait::async_trait]
impl HttpClient for Client {
    /// This blocks, which is what the exporter's thread is for.
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.send(&request);
        self.log_change(match &result {
            Ok(reply) => refusal(reply),
            Err(error) => Some(error.to_string()),
        });
        let reply = result?;
        let mut response = Response::builder().status(reply.status.as_u16());
        if let Some(wait) = reply.retry_after {
            response = response.header("retry-after", wait.as_secs());
        }
        Ok(response.body(reply.body.into())?)
    }
}

impl Client {
    pub(super) fn new(signal: Signal, timeout: Duration) -> Self {
        Self { signal, timeout, failure: Mutex::default() }
    }

    fn send(&self, request: &Request<Bytes>) -> Result<Reply, PushError> {
        let target = request.uri().to_string().parse().ok().and_then(Target::new);
        let target = target
            .filter(|it| matches!(it.url.scheme(), "http" | "https"))
            .ok_or(PushError::Url)?;
        let given = request.headers().iter().map(|(name, value)| {
            Header::new(name.as_str(), String::from_utf8_lossy(value.as_bytes()))
        });
        let of_url = basic_authorization(&target.url)
            .filter(|_| !request.headers().contains_key("authorization"));
        let headers = Vec::from_iter(
            given.chain(of_url.map(|it| Header::new("authorization", it))).flatten(),
        );
        // Exports are far apart, so each gets a new client, and with it any rotated certificate.
        let client = self.client(target.url.scheme())?;
        let request = http::Request {
            method: &Method::POST,
            target: &target,
            headers: &headers,
            body: Some(request.body()),
        };
        let sending = client.fetch(&request, self.timeout, LARGEST_REPLY);
        Ok(actix_rt::Runtime::new()?.block_on(sending)?)
    }

    fn client(&self, scheme: &str) -> Result<http::Client, PushError> {
        let (mut verifier, mut own) = (Verifier::only(&[])?, None);
        if scheme == "https" {
            let certificates =
                |path: &str| CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>();
            verifier = match self.read("CERTIFICATE", certificates)? {
                Some(roots) => Verifier::only(&roots)?,
                None => Verifier::new(&[])?,
            };
            let key = self.read("CLIENT_KEY", |path| PrivateKeyDer::from_pem_file(path))?;
            own = match (self.read("CLIENT_CERTIFICATE", certificates)?, key) {
                (Some(chain), Some(key)) => Some(ClientCert::new(chain, key)?),
                (None, None) => None,
                _ => return Err(PushError::HalfIdentity),
            };
        }
        let tls = tls_config(&Arc::new(verifier), own.as_ref())?;
        let proxy = proxy_from_environment(scheme).map(|proxy| Arc::new(ProxyClient::new(proxy)));
        Ok(http::Client::new(tls, AddressPolicy::Unguarded, proxy, 0))
    }

    /// Reads the file that a setting names, if it is set.
    fn read<T>(
        &self,
        setting: &'static str,
        parse: impl Fn(&str) -> Result<T, pem::Error>,
    ) -> Result<Option<T>, PushError> {
        let Some(path) = self.signal.setting(setting) else { return Ok(None) };
        parse(&path).map(Some).map_err(|cause| PushError::File { setting, path, cause })
    }

    fn log_change(&self, failure: Option<String>) {
        let mut previous = self.failure.lock();
        if failure == *previous {
            return;
        }
        let what = self.signal.0;
        match &failure {
            Some(cause) => tracing::warn!("cannot push {what}, and will keep trying: {cause}"),
            None => tracing::info!("can push {what} again"),
        }
        *previous = failure;
    }
}

/// Words a status that is not a success.
fn refusal(Reply { status, .. }: &Reply) -> Option<String> {
    let fix = match status.as_u16() {
        200..300 => return None,
        401 | 403 => ": check the credentials in OTEL_EXPORTER_OTLP_HEADERS",
        300..=399 | 404 | 405 => ": check OTEL_EXPORTER_OTLP_ENDPOINT",
        _ => "",
    };
    Some(format!("the collector answered {status}{fix}"))
}
