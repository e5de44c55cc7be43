//! This writes the OpenAPI documents of the requests that the engine sends.

mod operation;
mod operator;
mod tenants;

pub use tenants::Audience;
