//! The transport to RabbitMQ. A message is delivered once the broker has routed it to a queue and confirmed it.
//!
//! The broker answers a message that it will not take by closing the channel, so each call has a channel to itself.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use async_rs::TokioRuntime;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions};
use lapin::tcp::AsyncTcpStream;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::{AMQPScheme, AMQPUri};
use lapin::{BasicProperties, Channel, ConnectionProperties};
use parking_lot::Mutex;
use rustls::ClientConfig;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::broker::{Broker, CLIENT_NAME};
use super::error::SendError;
use super::interface::{Message, Sent};

const PERSISTENT: u8 = 2;
/// The most that a routing key, a header's name or a content type may have.
const SHORT_STRING_BYTES: usize = 255;

#[derive(Debug, Clone)]
pub struct Amqp {
    url: SecretString,
    exchange: String,
    routing_key: Option<String>,
}

impl Amqp {
    /// Returns nothing unless the URL is one of AMQP.
    pub fn new(url: &str, exchange: String, routing_key: Option<String>) -> Option<Self> {
        url.parse::<AMQPUri>().ok()?;
        Some(Self { url: url.into(), exchange, routing_key })
    }

    pub(super) fn has_tls(&self) -> bool {
        self.url.expose_secret().parse().is_ok_and(|uri: AMQPUri| uri.scheme == AMQPScheme::AMQPS)
    }
}

pub(super) struct AmqpBroker {
    pub settings: Amqp,
    pub tls: Arc<ClientConfig>,
}

pub(super) struct Connection {
    connection: lapin::Connection,
    idle_channels: Mutex<Vec<Channel>>,
}

impl Broker for AmqpBroker {
    type Connection = Connection;
    const NAME: &str = "RabbitMQ";
    /// A message that may be over a limit thus goes alone, and the others are not published twice for it.
    const BYTES_PER_CALL: usize = 256 << 10;

    async fn connect(&self, _: Duration) -> Result<Connection, String> {
        let mut uri: AMQPUri =
            self.settings.url.expose_secret().parse().or(Err("its URL is invalid"))?;
        // Many clients take a URL that ends in a slash for the default virtual host, and so people write it.
        if uri.vhost.is_empty() {
            uri.vhost = "/".into();
        }
        let tls = self.tls.clone().into();
        let open = async move |uri: AMQPUri, runtime: TokioRuntime| {
            let address = runtime.to_socket_addrs((uri.authority.host.clone(), uri.authority.port));
            let stream = AsyncTcpStream::connect(&runtime, address).await?;
            Ok(match uri.scheme {
                AMQPScheme::AMQP => stream,
                AMQPScheme::AMQPS => stream.into_rustls(&tls, &uri.authority.host).await?,
            })
        };
        let properties = ConnectionProperties::default().with_connection_name(CLIENT_NAME.into());
        let connecting =
            lapin::Connection::connector(uri, TokioRuntime::tokio_current(), open, properties);
        let connection = connecting.await.map_err(|error| error.to_string())?;
        Ok(Connection { connection, idle_channels: Mutex::default() })
    }

    fn is_open(connection: &Connection) -> bool {
        connection.connection.status().connected()
    }

    async fn publish(&self, connection: &Connection, messages: &[Message]) -> Vec<Sent> {
        let published = if connection.connection.status().blocked() {
            Err(SendError::Broker(
                "RabbitMQ blocks publishers, for a lack of memory or disk".into(),
            ))
        } else {
            self.publish_on_a_channel(connection, messages).await
        };
        published.unwrap_or_else(|error| vec![Err(error); messages.len()])
    }
}

impl AmqpBroker {
    async fn publish_on_a_channel(
        &self,
        connection: &Connection,
        messages: &[Message],
    ) -> Result<Vec<Sent>, SendError> {
        let publications: Vec<_> =
            messages.iter().map(|message| self.publication(message)).collect::<Result<_, _>>()?;
        let channel = connection.channel().await?;
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let mut confirms = Vec::with_capacity(messages.len());
        for (message, (key, properties)) in messages.iter().zip(publications) {
            let exchange = short(&self.settings.exchange)?;
            confirms.push(
                channel.basic_publish(exchange, key, options, &message.payload(), properties).await,
            );
        }

        // The library may attach a returned message to another's confirm, so only its id tells which it is.
        let (mut are_accepted, mut returned) = (Vec::new(), HashSet::new());
        for confirm in confirms {
            let confirmation = confirm?.await?;
            are_accepted.push(confirmation.is_ack());
            let message = confirmation.take_message();
            returned.extend(
                message.and_then(|it| Some(it.properties.message_id().as_ref()?.to_string())),
            );
        }
        connection.idle_channels.lock().push(channel);
        let result = |(message, is_accepted): (&Message, bool)| {
            let problem = if returned.contains(&message.id) {
                "RabbitMQ could not route it: bind a queue to the exchange for its routing key"
            } else if !is_accepted {
                "RabbitMQ refused it, as it does when a queue is full"
            } else {
                return Ok(None);
            };
            Err(SendError::Broker(problem.into()))
        };
        Ok(messages.iter().zip(are_accepted).map(result).collect())
    }

    /// A message's routing key and properties.
    fn publication(&self, message: &Message) -> Result<(ShortString, BasicProperties), SendError> {
        let mut properties = BasicProperties::default()
            .with_delivery_mode(PERSISTENT)
            .with_message_id(short(&message.id)?);
        let mut headers = FieldTable::default();
        for header in &message.headers {
            if header.is("content-type") {
                properties = properties.with_content_type(short(header.value())?);
            } else {
                headers.insert(short(header.name())?, AMQPValue::LongString(header.value().into()));
            }
        }
        let order_key = message.order_key.as_ref().map(|key| {
            if key.len() > SHORT_STRING_BYTES {
                hex::encode(Sha256::digest(key))
            } else {
                key.clone()
            }
        });
        let keys = [&message.chosen_key, &self.settings.routing_key, &order_key];
        let key = keys.into_iter().find_map(Option::as_deref).unwrap_or_default();
        Ok((short(key)?, properties.with_headers(headers)))
    }
}

impl Connection {
    async fn channel(&self) -> Result<Channel, lapin::Error> {
        if let Some(idle) = self.idle_channels.lock().pop().filter(|idle| idle.status().connected())
        {
            return Ok(idle);
        }
        let channel = self.connection.create_channel().await?;
        channel.confirm_select(ConfirmSelectOptions::default()).await?;
        Ok(channel)
    }
}

fn short(text: &str) -> Result<ShortString, SendError> {
    if text.len() > SHORT_STRING_BYTES {
        let problem = "its routing key, its content type or a header's name is over RabbitMQ's limit of 255 bytes";
        return Err(SendError::Invalid(problem.into()));
    }
    Ok(text.into())
}

impl From<lapin::Error> for SendError {
    fn from(error: lapin::Error) -> Self {
        let text = error.to_string();
        // The broker has no code of its own for this.
        if text.contains("PRECONDITION_FAILED - message size") {
            Self::TooLarge(format!("RabbitMQ: {text}"))
        } else {
            Self::Broker(format!("RabbitMQ did not take it: {text}"))
        }
    }
}
