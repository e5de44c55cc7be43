//! This crate holds the Dispatchers. Each queue with work has one, which takes events from the
//! Claimer, delivers them, and reports the outcomes.
//!
//! Start with `actor.rs` for what a Dispatcher can be asked, and with `delivery/pipeline.rs` for
//! what happens to one event.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod buffer;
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
mod verifier;

pub use actor::GetState;
pub use buffer::DispatcherState;
pub use guard::permits;
pub use oauth::{AuthMethod, OAuth2};
pub use proxy::{NoProxy, Proxy, ProxyError};
pub use reply::KEPT_BYTES;
pub use retry::RetryPolicy;
pub use route::{Additions, Route, RouteError, RouteOptions, SharedHeader, Signature};
pub use settings::{
    Batching, ConfiguredDestination, DatabaseAccess, DispatcherSettings, Policy, WebhookPolicy,
};
pub use threads::Threads;
pub use tls::{ClientCert, ClientCertError};
