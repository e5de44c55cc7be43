//! This crate holds the Scheduler, which turns the occurrences of schedules into events.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;

pub use actor::Scheduler;
