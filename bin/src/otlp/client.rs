//! The client makes the exporter's requests. The library's own client takes no certificates, and
//! does not say why a request failed.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use parking_lot::Mutex;
use reqwest::{Certificate, Identity, StatusCode};

use super::variables::exporter_setting;

/// The specification's limit on a collector's reply.
const LARGEST_REPLY: u64 = 4 << 20;

#[derive(Debug)]
pub(super) struct Client {
    timeout: Duration,
    /// Why the last request failed. A cause is logged once, however long it lasts.
    failure: Mutex<Option<String>>,
}

/// No message repeats the collector's URL or a header, which can hold a password.
#[derive(Debug, thiserror::Error)]
enum PushError {
    #[error("cannot read {path}, which OTEL_EXPORTER_OTLP_{setting} names: {cause}")]
    File { setting: &'static str, path: String, cause: std::io::Error },
    #[error(
        "set both OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY, or neither"
    )]
    HalfIdentity,
    #[error("{}: check OTEL_EXPORTER_OTLP_ENDPOINT and the certificates", with_causes(.0))]
    Request(reqwest::Error),
    #[error("cannot read the collector's reply: {0}")]
    Reply(#[from] std::io::Error),
}

impl From<reqwest::Error> for PushError {
    fn from(error: reqwest::Error) -> Self {
        Self::Request(error.without_url())
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    /// This blocks, which is what the provider's thread is for.
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let result = self.send(request);
        self.log_change(match &result {
            Ok(response) => refusal(response.status()),
            Err(error) => Some(error.to_string()),
        });
        Ok(result?)
    }
}

impl Client {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, failure: Mutex::default() }
    }

    fn send(&self, request: Request<Bytes>) -> Result<Response<Bytes>, PushError> {
        let (head, body) = request.into_parts();
        // Exports are far apart, so each gets a new client, and with it any rotated certificate.
        let client = self.reqwest_client(head.uri.scheme_str() == Some("https"))?;
        let mut reply =
            client.post(head.uri.to_string()).headers(head.headers).body(body).send()?;
        let mut body = Vec::new();
        reply.by_ref().take(LARGEST_REPLY).read_to_end(&mut body)?;
        let mut response = Response::new(body.into());
        *response.status_mut() = reply.status();
        *response.headers_mut() = reply.headers().clone();
        Ok(response)
    }

    fn reqwest_client(&self, is_secure: bool) -> Result<reqwest::blocking::Client, PushError> {
        let mut builder = reqwest::blocking::Client::builder().timeout(self.timeout);
        if !is_secure {
            return Ok(builder.build()?);
        }
        if let Some(roots) = read_file("CERTIFICATE")? {
            builder = builder.tls_built_in_root_certs(false);
            builder = builder.add_root_certificate(Certificate::from_pem(&roots)?);
        }
        match (read_file("CLIENT_CERTIFICATE")?, read_file("CLIENT_KEY")?) {
            (Some(chain), Some(key)) => {
                builder = builder.identity(Identity::from_pem(&[chain, key].join(&b'\n'))?);
            }
            (None, None) => {}
            _ => return Err(PushError::HalfIdentity),
        }
        Ok(builder.build()?)
    }

    fn log_change(&self, failure: Option<String>) {
        let mut previous = self.failure.lock();
        if failure == *previous {
            return;
        }
        match &failure {
            Some(cause) => tracing::warn!("cannot push metrics, and will keep trying: {cause}"),
            None => tracing::info!("can push metrics again"),
        }
        *previous = failure;
    }
}

/// Reads the file that a setting names, if it is set.
fn read_file(setting: &'static str) -> Result<Option<Vec<u8>>, PushError> {
    let Some(path) = exporter_setting(setting) else { return Ok(None) };
    std::fs::read(&path).map(Some).map_err(|cause| PushError::File { setting, path, cause })
}

/// Words a status that is not a success.
fn refusal(status: StatusCode) -> Option<String> {
    let fix = match status.as_u16() {
        200..300 => return None,
        401 | 403 => ": check the credentials in OTEL_EXPORTER_OTLP_HEADERS",
        404 | 405 => ": check OTEL_EXPORTER_OTLP_ENDPOINT",
        _ => "",
    };
    Some(format!("the collector answered {status}{fix}"))
}

fn with_causes(error: &dyn Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {}", with_causes(cause)),
        None => error.to_string(),
    }
}
