//! All of the program's HTTP requests go through the [`Client`] here. Start with `client.rs`.
//!
//! awc sends them, except for deliveries. It takes a 1xx for the final reply, refuses heads that curl accepts, and
//! misses an early refusal, and making up for that cost the drain a third of its rate. So `connection.rs`, `head.rs`
//! and `body.rs` speak HTTP/1.1 for deliveries.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod body;
mod client;
mod connection;
mod connector;
mod cooldown;
mod failure;
mod fetch;
mod guard;
mod head;
mod idle;
mod proxy;
mod reply;
mod request;
mod shortage;
mod tcp;
mod tls;
mod verifier;

pub use awc::http::{Method, StatusCode};
pub use client::Client;
pub use cooldown::Cooldown;
pub use failure::Failure;
pub use guard::{AddressPolicy, permits};
pub use proxy::{NoProxy, Proxy, ProxyClient, ProxyError};
pub use reply::{Keep, Reply};
pub use request::{Header, HeaderError, Request, Target, basic_authorization};
pub use shortage::Shortage;
pub use tls::{ClientCert, ClientCertError, certificates_as_pem, tls_config};
pub use verifier::Verifier;
