//! This module runs a PostgreSQL server in a temporary directory, for the demo, the tests and the
//! benchmarks. The server and its directory are removed however the process ends.

mod command;
mod error;
mod port;
mod programs;
mod server;

pub use error::ThrowawayError;
pub use port::free_port;
pub use server::Postgres;
