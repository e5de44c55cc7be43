//! The transport to NATS. A message is delivered once a JetStream stream has acknowledged it.

use std::error::Error;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::header::NATS_MESSAGE_ID;
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{ConnectOptions, HeaderMap, ServerAddr, Subject};
use futures_util::future::join_all;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use secrecy::{ExposeSecret, SecretString};

use super::broker::{Broker, CLIENT_NAME};
use super::error::SendError;
use super::interface::{Message, Sent};
use crate::route::sendable;

/// A server that has gone silent is given up after two of these.
const PING_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct Nats {
    /// The URLs of one cluster's servers.
    servers: Vec<SecretString>,
    subject: Subject,
}

impl Nats {
    /// Returns nothing unless each URL is one of NATS.
    pub fn new(urls: &str, subject: &str) -> Option<Self> {
        let is_valid = |url: &str| {
            ["nats://", "tls://"].iter().any(|scheme| url.starts_with(scheme))
                && url::Url::parse(url).is_ok_and(|url| url.has_host())
        };
        let servers = urls.split(',').map(str::trim).map(|url| is_valid(url).then(|| url.into()));
        Some(Self { servers: servers.collect::<Option<_>>()?, subject: subject.into() })
    }

    pub(super) fn has_tls(&self) -> bool {
        self.servers.iter().any(|url| url.expose_secret().starts_with("tls://"))
    }
}

pub(super) struct NatsBroker {
    pub settings: Nats,
    pub tls: ClientConfig,
}

impl Broker for NatsBroker {
    type Connection = Context;
    const NAME: &str = "NATS";
    const BYTES_PER_CALL: usize = 1 << 20;

    async fn connect(&self, timeout: Duration) -> Result<Context, String> {
        let servers = self.settings.servers.iter().map(|url| url.expose_secret().parse());
        let servers: Vec<ServerAddr> =
            servers.collect::<Result<_, _>>().or(Err("its URL is invalid"))?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = servers.iter().find_map(|server| Some((server.username()?, server.password())));
        let options = match login {
            Some((user, Some(password))) => {
                ConnectOptions::with_user_and_password(decoded(user), decoded(password))
            }
            Some((token, None)) => ConnectOptions::with_token(decoded(token)),
            None => ConnectOptions::new(),
        };
        let options = if self.settings.has_tls() {
            options.require_tls(true)
        } else {
            options.tls_optional()
        };
        // A client that went on reconnecting would publish what it has kept, long after its attempt has failed.
        // That limit also counts the servers of a first connection, so they are tried one by one here.
        let options = options
            .name(CLIENT_NAME)
            .tls_client_config(self.tls.clone())
            .ping_interval(PING_INTERVAL)
            .connection_timeout(timeout / servers.len() as u32)
            .max_reconnects(1);
        let mut cause = String::new();
        for server in &servers {
            match options.clone().connect(server).await {
                Ok(client) => {
                    let mut context = jetstream::new(client);
                    context.set_timeout(timeout);
                    return Ok(context);
                }
                Err(error) => cause = error.to_string(),
            }
        }
        Err(cause)
    }

    fn is_open(context: &Context) -> bool {
        context.client().connection_state() == State::Connected
    }

    async fn publish(&self, context: &Context, messages: &[Message]) -> Vec<Sent> {
        let mut acknowledgements = Vec::with_capacity(messages.len());
        for message in messages {
            let subject = self.settings.subject.clone();
            let sent =
                context.publish_with_headers(subject, headers(message), message.payload()).await;
            acknowledgements.push(async move { sent?.await });
        }
        let results = join_all(acknowledgements).await;
        results.into_iter().map(|result| result.map(|_| None).map_err(refusal)).collect()
    }
}

fn headers(message: &Message) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for header in &message.headers {
        headers.append(header.name(), header.value());
    }
    if let Some(key) = message.key() {
        headers.insert("webhook-key", &*sendable(key));
    }
    headers.insert(NATS_MESSAGE_ID, message.id.as_str());
    headers
}

fn refusal(error: PublishError) -> SendError {
    let of_stream = error.source().and_then(|cause| cause.downcast_ref::<jetstream::Error>());
    let is_over_streams_limit = of_stream.is_some_and(|error| {
        [ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM, ErrorCode::STREAM_HEADER_EXCEEDS_MAXIMUM]
            .contains(&error.error_code())
    });
    if is_over_streams_limit || error.kind() == PublishErrorKind::MaxPayloadExceeded {
        SendError::TooLarge(format!("NATS: {error}"))
    } else if error.kind() == PublishErrorKind::StreamNotFound {
        SendError::Broker("no JetStream stream has this subject: create one that does".into())
    } else {
        SendError::Broker(format!("NATS did not take it: {error}"))
    }
}
