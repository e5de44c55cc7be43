//! This is the address that faces tenants and strangers, and what the API and the portal on it share.
//!
//! It has a thread and database connections of its own, so that a flood here delays neither deliveries nor probes.

mod body;
mod endpoint_url;
mod error;
mod fetch_places;
mod gate;
mod semaphores;
mod server;

pub(crate) use body::{LARGEST_BODY, longest_body, read_body};
pub(crate) use endpoint_url::check_address;
pub(crate) use error::{Error, Place};
pub use gate::Gate;
pub(crate) use gate::{TenantPlace, Visitor};
pub use server::serve_public;
