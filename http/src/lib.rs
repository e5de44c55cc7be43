//! This is the program's one HTTP client. Deliveries, OAuth2, AWS and OpenTelemetry all use it.
//!
//! Start with `client.rs`. awc sends each request, on a connection that `connector.rs` has opened and that
//! `wire.rs` wraps.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod client;
mod connection;
mod connector;
mod cooldown;
mod failure;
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
mod wire;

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
