//! This crate holds the Claimer. It finds due events, leases them, hands them to the Dispatchers, and
//! records what became of them. It reaches the database only through a [`graphpg_events_store::Store`].
//!
//! `claimer` has the actor, which runs the statements. What they are to do is decided without any I/O: by
//! `planner` for claims, by `recorder` for outcomes, and by `sharing` for slots and memory.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod claimer;
mod gauges;
mod planner;
mod recorder;
mod sharing;
#[cfg(test)]
mod testing;

pub use claimer::{Claimer, Drain, WhenIdle};
pub use gauges::Gauges;
pub use sharing::Budgets;
