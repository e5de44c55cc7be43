//! Receivers behind OAuth2, mutual TLS or a proxy.

mod client_certificates;
mod oauth;
mod proxies;
