//! These are the keys of the queues that a destination can have in place of `url`.
//!
//! A doc comment on a struct or a key becomes its description in the JSON Schema, which users read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::values::{Hidden, List, Switch, Text, Url};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sqs {
    /// A name that ends in .fifo makes it a FIFO queue.
    pub queue_url: Url,
    /// Default: the one in `queue_url`, or else AWS_REGION.
    pub region: Option<Text>,
    /// Where requests go. Default: the host of `queue_url`.
    pub endpoint_url: Option<Url>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sns {
    /// A name that ends in .fifo makes it a FIFO topic.
    pub topic_arn: Text,
    /// Default: the one in `topic_arn`.
    pub region: Option<Text>,
    /// Where requests go. Default: the region's endpoint.
    pub endpoint_url: Option<Url>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Kafka {
    /// The brokers to start from, each as host:port.
    pub brokers: List<Hidden>,
    pub topic: Text,
    /// Default: false.
    pub tls: Option<Switch>,
    pub sasl: Option<Sasl>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sasl {
    /// plain, scram-sha-256 or scram-sha-512, in any case.
    pub mechanism: Text,
    pub username: Hidden,
    pub password: Hidden,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Nats {
    /// nats:// or tls://, with any user:password@ or token@. Separate a cluster's URLs with commas.
    pub url: Hidden,
    /// A JetStream stream must have it.
    pub subject: Text,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Amqp {
    /// amqp:// or amqps://user:password@host/vhost.
    pub url: Hidden,
    /// Default: the default exchange, which routes to the queue that `routing_key` names.
    pub exchange: Option<String>,
    /// Default: the `ordered_by` key.
    pub routing_key: Option<String>,
}
