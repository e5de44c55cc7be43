//! Kafka, NATS and RabbitMQ each have one lasting connection for a destination. This file opens it when a message
//! first needs it, opens another once it has closed, and keeps each call within its timeout.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use graphpg_events_http::Cooldown;
use tokio::sync::Mutex;

use super::error::SendError;
use super::interface::{Message, Sent, Transport};

/// The name under which a broker lists our connections.
pub(super) const CLIENT_NAME: &str = "graphpg-events";

pub(super) trait Broker: Send + Sync {
    type Connection: Send + Sync;
    const NAME: &str;
    const BYTES_PER_CALL: usize;

    /// The error is the cause, in the words of the broker or its library.
    async fn connect(&self, timeout: Duration) -> Result<Self::Connection, String>;

    fn is_open(connection: &Self::Connection) -> bool;

    async fn publish(&self, connection: &Self::Connection, messages: &[Message]) -> Vec<Sent>;
}

pub(super) struct Connected<B: Broker> {
    broker: B,
    /// Connecting holds this lock, so that the calls which wait for it share its result.
    latest: Mutex<Option<Result<Arc<B::Connection>, Cooldown>>>,
}

impl<B: Broker> Connected<B> {
    pub(super) fn new(broker: B) -> Self {
        Self { broker, latest: Mutex::default() }
    }

    async fn connection(&self, timeout: Duration) -> Result<Arc<B::Connection>, Cooldown> {
        let mut latest = self.latest.lock().await;
        match &*latest {
            Some(Ok(connection)) if B::is_open(connection) => return Ok(connection.clone()),
            Some(Err(cooldown)) if !cooldown.is_over() => return Err(cooldown.clone()),
            _ => *latest = None,
        }
        let connected = self.broker.connect(timeout).await.map(Arc::new);
        let failed = |cause| Cooldown::start(format!("cannot connect to {}: {cause}", B::NAME));
        latest.insert(connected.map_err(failed)).clone()
    }
}

impl<B: Broker> Transport for Connected<B> {
    fn bytes_per_call(&self) -> usize {
        B::BYTES_PER_CALL
    }

    fn send<'a>(
        &'a self,
        messages: &'a [Message],
        timeout: Duration,
    ) -> LocalBoxFuture<'a, Vec<Sent>> {
        Box::pin(async move {
            let publishing = async {
                let connection = self.connection(timeout).await?;
                Ok(self.broker.publish(&connection, messages).await)
            };
            let error = match tokio::time::timeout(timeout, publishing).await {
                Ok(Ok(results)) => return results,
                Ok(Err(cooldown)) => SendError::Unreachable(cooldown),
                Err(_) => SendError::Timeout(timeout),
            };
            vec![Err(error); messages.len()]
        })
    }
}
