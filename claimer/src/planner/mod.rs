//! The planner decides what the Claimer claims next, and when. It does no I/O.
//!
//! The [`Planner`] has two lanes. Each lane shares out its slots, and keeps the credits of each of
//! its destinations.

mod backlog;
mod claims;
mod destination;
mod lane;
mod runs;
#[cfg(test)]
mod tests;

pub(crate) use backlog::Freed;
pub(crate) use claims::Planner;
