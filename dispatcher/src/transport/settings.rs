//! This file lists the kinds of queue, and makes the transport for each.

use std::sync::Arc;

use graphpg_events_http::{AddressPolicy, Client, ClientCert, ProxyClient, Verifier, tls_config};

use super::amqp::{Amqp, AmqpBroker};
use super::aws::{Aws, Sns, Sqs};
use super::broker::Connected;
use super::interface::Transport;
use super::kafka::{Kafka, KafkaBroker};
use super::nats::{Nats, NatsBroker};

/// A client may keep an idle connection for each slot, and at least this many.
const LEAST_IDLE_LIMIT: usize = 32;

/// The queue that a destination has in place of a URL.
#[derive(Debug, Clone)]
pub enum QueueSettings {
    Sqs(Sqs),
    Sns(Sns),
    Kafka(Kafka),
    Nats(Nats),
    Amqp(Amqp),
}

/// How every destination is reached: whom we trust, and through which proxy.
pub(crate) struct Network {
    pub verifier: Arc<Verifier>,
    pub proxy: Option<Arc<ProxyClient>>,
}

impl Network {
    pub(crate) fn client(
        &self,
        own: Option<&ClientCert>,
        policy: AddressPolicy,
        slots: usize,
    ) -> Result<Arc<Client>, rustls::Error> {
        let tls = tls_config(&self.verifier, own)?;
        Ok(Arc::new(Client::new(tls, policy, self.proxy.clone(), slots.max(LEAST_IDLE_LIMIT))))
    }
}

impl QueueSettings {
    /// The name of the product.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Sqs(_) => "Amazon SQS",
            Self::Sns(_) => "Amazon SNS",
            Self::Kafka(_) => "Kafka",
            Self::Nats(_) => "NATS JetStream",
            Self::Amqp(_) => "RabbitMQ",
        }
    }

    pub fn has_tls(&self) -> bool {
        match self {
            Self::Sqs(Sqs { endpoint, .. }) | Self::Sns(Sns { endpoint, .. }) => {
                endpoint.url.scheme() == "https"
            }
            Self::Kafka(kafka) => kafka.tls,
            Self::Nats(nats) => nats.has_tls(),
            Self::Amqp(amqp) => amqp.has_tls(),
        }
    }

    /// How many messages one call may have. Ten is AWS's limit.
    pub(crate) fn messages_per_call(&self) -> usize {
        match self {
            Self::Sqs(_) | Self::Sns(_) => 10,
            Self::Kafka(_) | Self::Nats(_) | Self::Amqp(_) => 100,
        }
    }

    /// This connects to nothing yet. `client` is the one that the destination would have for a URL.
    pub(crate) fn transport(
        &self,
        network: &Network,
        client: Arc<Client>,
        own: Option<&ClientCert>,
    ) -> Result<Arc<dyn Transport>, rustls::Error> {
        let tls = tls_config(&network.verifier, own)?;
        let direct =
            |tls| Arc::new(Client::new(tls, AddressPolicy::Unguarded, None, LEAST_IDLE_LIMIT));
        Ok(match self.clone() {
            Self::Sqs(sqs) => Arc::new(Aws::new(sqs, client, direct(tls))),
            Self::Sns(sns) => Arc::new(Aws::new(sns, client, direct(tls))),
            Self::Kafka(settings) => Arc::new(Connected::new(KafkaBroker {
                settings,
                verifier: network.verifier.clone(),
                client_cert: own.cloned(),
            })),
            Self::Nats(settings) => Arc::new(Connected::new(NatsBroker { settings, tls })),
            Self::Amqp(settings) => {
                Arc::new(Connected::new(AmqpBroker { settings, tls: tls.into() }))
            }
        })
    }
}
