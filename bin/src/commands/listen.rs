//! `listen`, and the receiver that `demo` uses too.

use std::net::SocketAddr;
use std::pin::pin;

use actix_web::web::{self, Bytes, PayloadConfig};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use graphpg_events_signer::{Secret, VerifyError, verify};
use tokio::sync::mpsc;

use super::stop_signal;
use crate::cli::Options;
use crate::error::Error;
use crate::output::{self, line, say};
use graphpg_events_config::Secrets;

pub(super) struct Arrival {
    path: String,
    id: String,
    body: Bytes,
    /// None if there is no secret to check it with.
    pub verdict: Option<Result<(), VerifyError>>,
}

impl Arrival {
    pub(super) fn print(&self) -> std::io::Result<()> {
        let verdict = match &self.verdict {
            Some(Ok(())) => "signature verified".into(),
            Some(Err(error)) => format!("REJECTED with 401: {error}"),
            None => "not verified, as there is no secret".into(),
        };
        let (time, body) = (output::time(chrono::Utc::now()), String::from_utf8_lossy(&self.body));
        say!("{time}  POST {}  {}  {verdict}\n{body}\n", line(&self.path), line(&self.id))
    }
}

/// Starts a receiver that accepts any of the secrets, and returns its address and what arrives.
pub(super) fn receive(
    address: SocketAddr,
    secrets: Vec<Secret>,
) -> Result<(SocketAddr, mpsc::Receiver<Arrival>), Error> {
    let (sender, arrivals) = mpsc::channel(64);
    let handle = move |request: HttpRequest, body: Bytes| {
        let header = |name| {
            request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
        };
        let (id, timestamp, signature) =
            (header("webhook-id"), header("webhook-timestamp"), header("webhook-signature"));
        let verdict = secrets
            .iter()
            .map(|secret| verify(secret, id, timestamp, signature, &body))
            .min_by_key(Result::is_err);
        let mut response = if let Some(Err(_)) = verdict {
            HttpResponse::Unauthorized()
        } else {
            HttpResponse::NoContent()
        };
        let (arrival, sender) =
            (Arrival { path: request.path().into(), id: id.into(), body, verdict }, sender.clone());
        async move {
            sender.send(arrival).await.ok();
            response.finish()
        }
    };
    let app = move || {
        App::new()
            .app_data(PayloadConfig::new(256 << 20))
            .default_service(web::post().to(handle.clone()))
    };
    let server = HttpServer::new(app)
        .workers(1)
        .disable_signals()
        .bind(address)
        .map_err(|cause| Error::Listen { address, cause })?;
    let bound = server.addrs().first().copied().unwrap_or(address);
    actix_rt::spawn(server.run());
    Ok((bound, arrivals))
}

pub(super) async fn listen(options: &Options, given: &[String]) -> Result<(), Error> {
    let mut stop = pin!(stop_signal()?);
    let secrets = match given {
        [] => options
            .load_or_default(Secrets::Needed)?
            .dispatcher
            .destinations
            .values()
            .flat_map(|destination| destination.route.secrets.clone())
            .collect(),
        _ => given
            .iter()
            .map(|text| text.parse())
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| Error::WrongCall(format!("--secret: {error}")))?,
    };
    let known = output::count(secrets.len() as u64, "secret");
    let (address, mut arrivals) =
        receive(options.listen.unwrap_or(([127, 0, 0, 1], 9000).into()), secrets)?;
    tracing::info!("listening on http://{address}, and verifying with {known}");
    loop {
        tokio::select! {
            Some(arrival) = arrivals.recv() => arrival.print()?,
            () = &mut stop => return Ok(()),
        }
    }
}
