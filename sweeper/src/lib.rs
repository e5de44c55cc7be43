//! This crate holds the Sweeper, which deletes what is past its retention.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;

pub use actor::Sweeper;
