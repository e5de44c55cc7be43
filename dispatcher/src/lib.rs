//! This crate holds the Dispatchers. Each destination with work has one, which takes events and
//! slots from the Claimer, delivers the events, and reports the outcomes.
//!
//! Start with `actor.rs` for what a Dispatcher can be asked, and with `delivery/pipeline.rs` for
//! what happens to one event.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod connection;
mod connector;
mod cooldown;
mod delivery;
mod exchange;
mod factory;
mod failure;
mod guard;
mod idle;
mod lane;
mod masking;
mod oauth;
mod proxy;
mod queue;
mod reply;
mod retry;
mod route;
mod settings;
mod shortage;
mod tcp;
#[cfg(test)]
mod tests;
mod threads;
mod tls;
mod turnstile;
mod verifier;

pub use actor::GetState;
pub use guard::permits;
pub use oauth::{AuthMethod, OAuth2};
pub use proxy::{NoProxy, Proxy, ProxyError};
pub use queue::DispatcherState;
pub use reply::KEPT_BYTES;
pub use retry::RetryPolicy;
pub use route::{Route, RouteError, RouteOptions};
pub use settings::{
    Batching, ConfiguredDestination, DatabaseAccess, DispatcherSettings, Policy, WebhookPolicy,
};
pub use threads::Threads;
pub use tls::{ClientCert, ClientCertError};
