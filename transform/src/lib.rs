//! A transform is a user's query that turns an event into what is sent. This crate checks
//! one, and runs it for many events at a time.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod check;
mod columns;
mod query;
mod row_security;
mod run;

pub use check::TransformMismatch;
pub use columns::ColumnsError;
pub use query::{Output, Transform};
pub use row_security::HiddenTable;
pub use run::Transformer;
