//! This crate reads and stores endpoints' credentials. It holds the Sealer, which keeps all of them under one key.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod store;

pub use actor::Sealer;
pub use store::{Moved, SealingError, choose_key, move_endpoints, store};
