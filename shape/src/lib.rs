//! A stored row and its column types to a request body, and that body's JSON Schema. No I/O.
//!
//! A [`Record`] describes a table. With the user's [`Rules`] it compiles to a [`Plan`], from which
//! both bodies and schemas are made, so the two cannot drift.
//!
//! Internal to `graphpg-events`: any release may change this API.

pub mod body;
mod event;
mod plan;
mod rules;
pub mod schema;
mod types;
mod value;

pub use event::StoredEvent;
pub use plan::{FieldClash, Plan};
pub use rules::{ColumnRule, MalformedName, Naming, Projection, QualifiedName, Rules, TypeRule};
pub use types::{Column, Record, Type};
