//! This crate holds the Listener, which wakes the Claimer when writers commit. `protocol.rs` explains
//! how it does so without slowing the writers down.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod protocol;
mod session;

pub use actor::Listener;
