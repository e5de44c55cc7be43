//! A transform is a user's query that turns an event into the body that is sent. This crate checks
//! one, and runs it for many events at a time.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod check;
mod query;
mod row_security;
mod run;

pub use check::TransformMismatch;
pub use query::Transform;
pub use row_security::HiddenTable;
pub use run::Transformer;
