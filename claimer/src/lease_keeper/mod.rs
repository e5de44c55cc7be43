//! The LeaseKeeper looks after each event from its claim until its outcome is recorded.

mod actor;
#[cfg(test)]
mod tests;

pub use actor::LeaseKeeperState;
pub(crate) use actor::{GetLeaseKeeperState, Halted, HandBackAndStop, Hold, LeaseKeeper, Release};
