//! This crate seals and opens what an endpoint must keep secret. It does no I/O.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod cipher;
mod credentials;
mod keys;

pub use cipher::Cipher;
pub use credentials::{Credentials, Opened, is_short_secret, is_standard_secret, split_userinfo};
pub use keys::{BadKey, Key, Keys, OpenError};
