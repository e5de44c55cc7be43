//! This passes a fetched request on to the user's own program, as the sender would have sent it.

use std::time::Duration;

use graphpg_events_dispatcher::KEPT_BYTES;
use graphpg_events_http::{Client, Header, Method, Request, Target, basic_authorization};

use super::sender::{Fetched, Handled, client_for};
use crate::error::Error;

/// This leaves some time at a breakpoint, and a whole answer's requests still end within the default `fetch_timeout`.
const TIMEOUT: Duration = Duration::from_secs(50);
/// A gateway says this of a server that it cannot reach.
const NO_REPLY: u16 = 502;

pub(super) struct Forwarder {
    client: Client,
    target: Target,
}

impl Forwarder {
    pub(super) fn new(target: Target) -> Result<Self, Error> {
        Ok(Self { client: client_for(&target.url)?, target })
    }

    /// The URL without any password.
    pub(super) fn shown(&self) -> String {
        self.target.url.origin().ascii_serialization() + self.target.url.path()
    }

    /// Returns the result to report, and what to say of it.
    pub(super) async fn forward(&self, fetched: &Fetched) -> (Handled, String) {
        let mut headers = Vec::from_iter(
            fetched.headers.iter().flat_map(|(name, value)| Header::new(name, value)),
        );
        headers.extend(
            basic_authorization(&self.target.url).map(|value| Header::own("authorization", value)),
        );
        let body = fetched.body.clone().into();
        let request = Request {
            method: &Method::POST,
            target: &self.target,
            headers: &headers,
            body: Some(&body),
        };
        let (status, response, words) = match self.client.fetch(&request, TIMEOUT, KEPT_BYTES).await
        {
            Ok(reply) => {
                // The sender keeps only the start of a failure's reply, and needs some more to mask a secret at its end.
                let kept = if reply.status.is_success() {
                    0
                } else {
                    reply.body.len().min(2 * KEPT_BYTES)
                };
                let start = String::from_utf8_lossy(&reply.body[..kept]).replace('\0', "\u{fffd}");
                (reply.status.as_u16().clamp(200, 599), start, format!("answered {}", reply.status))
            }
            Err(failure) => (NO_REPLY, failure.to_string(), format!("gave no reply: {failure}")),
        };
        let words = format!("{} {words}", self.shown());
        (Handled { receipt: fetched.receipt.clone(), status, response }, words)
    }
}
