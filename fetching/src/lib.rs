//! This crate serves the endpoints that fetch their requests, and that the engine never calls.
//!
//! A fetch claims events with the Claimer's statements, and has a Dispatcher's stages make their requests. It then
//! leaves them in a lease that no instance holds. So all that a later result needs is in the database, and any instance
//! can record it. The Timekeeper records a failed attempt where none comes.
//!
//! A fetch that finds nothing waits at the [`Board`], with no statement, until the Claimer announces new events there.
//!
//! Start with `waiting.rs`. Internal to `graphpg-events`: any release may change this API.

mod board;
mod cursor;
mod error;
mod fetcher;
mod handing_over;
mod line;
mod receipt;
mod results;
mod service;
mod taking;
mod timekeeper;
mod waiting;

pub use board::Board;
pub use error::FetchError;
pub use fetcher::Fetcher;
pub use receipt::ReceiptId;
pub use service::Fetching;
pub use timekeeper::Timekeeper;
