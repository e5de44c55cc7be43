//! An HTTP proxy can carry every request. `settings` says which hosts go through it, and `client` talks
//! to it.

mod client;
mod settings;

pub use client::ProxyClient;
pub use settings::{NoProxy, Proxy, ProxyError};
