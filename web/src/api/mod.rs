//! This is the HTTP API, in the shape that Svix's SDKs expect. What it calls an application is a tenant.
//!
//! Each handler in `routes` takes a `Call`, which has checked the token, and is documented by the
//! attribute above it.

mod call;
mod cors;
mod document;
mod idempotency;
mod input;
mod list;
mod numbers;
mod outgoing;
mod reply;
mod routes;
mod secret;

pub(crate) use cors::allow_any_origin;
pub(crate) use document::add_routes;
