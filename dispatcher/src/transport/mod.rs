//! A transport takes messages to one kind of destination: a URL, or a queue. Retries, order, limits and batches are
//! the same for all kinds, and lie above this module. `interface.rs` says what is left for a kind to do.

mod amqp;
mod aws;
mod broker;
mod error;
mod http;
mod interface;
mod kafka;
mod nats;
mod oauth;
mod settings;

pub use amqp::Amqp;
pub use aws::{AwsEndpoint, Sns, Sqs};
pub(crate) use error::{Refusal, SendError};
pub(crate) use http::Http;
pub use http::KEPT_BYTES;
pub(crate) use interface::{Message, Sent, Transport};
pub use kafka::{Kafka, Sasl, SaslMechanism};
pub use nats::Nats;
pub(crate) use oauth::Tokens;
pub use oauth::{AuthMethod, OAuth2};
pub(crate) use settings::Network;
pub use settings::QueueSettings;
