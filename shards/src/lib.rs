//! This crate has what passes between the home and its shards. A shard's row events never do.
//!
//! The [`Directory`] says which shards there are. The [`Forwarder`] takes a shard's messages to the home, and
//! [`copy_pauses`] takes the home's pauses to a shard.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod dead_letters;
mod directory;
mod forwarder;
mod pauses;
mod transforms;

pub use directory::{Directory, Shard, ShardsError};
pub use forwarder::{Forwarder, WakeBoth};
pub use pauses::{PauseCopier, copy_pauses};
