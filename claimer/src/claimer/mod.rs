//! The Claimer finds due events, leases them, and hands them to the Dispatchers.

mod actor;
mod dispatchers;
mod handlers;
mod leases;
mod search;
mod statements;
#[cfg(test)]
mod tests;
mod unknown_names;

pub use actor::Claimer;
pub use handlers::{Drain, WhenIdle};
