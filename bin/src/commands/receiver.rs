//! This is the receiver of `listen` and `demo`: an HTTP server that verifies each request's
//! signature, and passes the request on to be printed.

use std::net::SocketAddr;

use actix_web::web::{self, Bytes, PayloadConfig};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use graphpg_events_admin::text::time;
use graphpg_events_signer::{Secret, VerifyError, verify};
use tokio::sync::mpsc;

use crate::error::Error;
use crate::output::{line, say};

const LARGEST_BODY: usize = 256 << 20;

pub(super) struct Receiver {
    pub address: SocketAddr,
    pub arrivals: mpsc::Receiver<Arrival>,
}

/// A request that has arrived.
pub(super) struct Arrival {
    path: String,
    method: String,
    id: String,
    body: Bytes,
    pub signature: Signature,
}

pub(super) enum Signature {
    Verified,
    Rejected(VerifyError),
    /// There is no secret to check it with.
    Unchecked,
}

/// Starts a receiver that accepts any of the secrets.
pub(super) fn receive(address: SocketAddr, secrets: Vec<Secret>) -> Result<Receiver, Error> {
    let (sender, arrivals) = mpsc::channel(64);
    let handle = move |request: HttpRequest, body: Bytes| {
        let arrival = Arrival {
            method: request.method().to_string(),
            path: request.path().into(),
            id: header(&request, "webhook-id").into(),
            signature: check_signature(&secrets, |name| header(&request, name), &body),
            body,
        };
        let mut response = match arrival.signature {
            Signature::Verified | Signature::Unchecked => HttpResponse::NoContent(),
            Signature::Rejected(_) => HttpResponse::Unauthorized(),
        };
        let sender = sender.clone();
        async move {
            sender.send(arrival).await.ok();
            response.finish()
        }
    };
    let app = move || {
        App::new()
            .app_data(PayloadConfig::new(LARGEST_BODY))
            .default_service(web::to(handle.clone()))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .disable_signals()
        .bind(address)
        .map_err(|cause| Error::Listen { address, setting: "--listen", cause })?;
    let address = server.addrs().first().copied().unwrap_or(address);
    actix_rt::spawn(server.run());
    Ok(Receiver { address, arrivals })
}

/// If no secret fits, the first one's error is given.
pub(super) fn check_signature<'a>(
    secrets: &[Secret],
    header: impl Fn(&str) -> &'a str,
    body: &[u8],
) -> Signature {
    let id = header("webhook-id");
    let timestamp = header("webhook-timestamp");
    let signature = header("webhook-signature");
    let mut errors = Vec::new();
    for secret in secrets {
        match verify(secret, id, timestamp, signature, body) {
            Ok(()) => return Signature::Verified,
            Err(error) => errors.push(error),
        }
    }
    errors.into_iter().next().map_or(Signature::Unchecked, Signature::Rejected)
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> &'a str {
    request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Arrival {
    pub(super) fn print(&self) -> std::io::Result<()> {
        print_request(
            &format!("{} {}", self.method, self.path),
            &self.id,
            &self.signature,
            &self.body,
        )
    }
}

/// `how` says how it has come.
pub(super) fn print_request(
    how: &str,
    id: &str,
    signature: &Signature,
    body: &[u8],
) -> std::io::Result<()> {
    let signature = match signature {
        Signature::Verified => "signature verified".into(),
        Signature::Rejected(error) => format!("REJECTED with 401: {error}"),
        Signature::Unchecked => "not verified, as there is no secret".into(),
    };
    let (now, body) = (time(chrono::Utc::now()), String::from_utf8_lossy(body));
    say!("{now}  {}  {}  {signature}\n{body}\n", line(how), line(id))
}
