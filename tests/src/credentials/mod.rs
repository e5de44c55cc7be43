//! Receivers behind OAuth2, mutual TLS or a proxy, and the credentials that they are sent.

mod client_certificates;
mod masking;
mod oauth;
mod proxies;
