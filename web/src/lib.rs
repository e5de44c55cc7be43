//! This is the engine's own HTTP server: the probes for machines, and the console for the operator.
//!
//! A site, such as the console, has a folder of its own. It builds its pages from `parts`, and
//! reaches the database only through the `admin` crate.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod connections;
mod console;
mod fields;
mod parts;
mod probes;
mod server;

pub use console::{Console, ShortToken};
pub use probes::Probes;
pub use server::serve;
