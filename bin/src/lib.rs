//! This is the `graphpg-events` binary: its command line, its output, its telemetry, and the wiring
//! of the other crates.
//!
//! This library is internal: the project's tests and benchmarks use it, and any release may change it.

mod actors;
mod auditor;
mod bodies;
mod cli;
mod commands;
mod descriptors;
mod engine;
mod error;
mod fetching;
mod logging;
mod otlp;
mod output;
mod program;
mod proxy;
mod servers;
mod service;
mod setup;
mod shard_keeper;
mod shard_thread;
mod startup;
mod telemetry;

pub use logging::exit_on_panic;
pub use program::{command_line, main};
