//! This crate holds the Dispatchers. Each queue with work has one, which takes events from the
//! Claimer, delivers them, and reports the outcomes.
//!
//! Start with `actor.rs` for what a Dispatcher can be asked, and with `delivery/pipeline.rs` for
//! what happens to one event.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod buffer;
mod delivery;
mod factory;
mod masking;
mod retry;
mod route;
mod settings;
#[cfg(test)]
mod tests;
mod threads;
mod transport;

pub use actor::GetState;
pub use buffer::DispatcherState;
pub use delivery::{FetchedEvent, Handout, Report, SignedRequest};
pub use retry::RetryPolicy;
pub use route::{
    Additions, MAX_HEADERS, Route, RouteError, RouteOptions, SharedHeader, Signature, method,
};
pub use settings::{
    Batching, ConfiguredDestination, DatabaseAccess, DispatcherSettings, MakeBodies, Policy,
    WebhookPolicy,
};
pub use threads::Threads;
pub use transport::{
    Amqp, AuthMethod, AwsEndpoint, KEPT_BYTES, Kafka, Nats, OAuth2, QueueSettings, Sasl,
    SaslMechanism, Sns, Sqs,
};
