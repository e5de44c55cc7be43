//! This crate shapes: it turns a stored event into the body of a request, and gives that body's
//! JSON Schema. It does no I/O.
//!
//! A [`Record`] describes a table's columns. Together with the user's [`Rules`] it compiles to a
//! [`Plan`]. Bodies and schemas are both made from the plan, so the two cannot drift apart.
//!
//! Internal to `graphpg-events`: any release may change this API.

pub mod body;
mod event;
mod format;
mod formats;
mod key;
mod name;
mod plan;
mod render;
mod rules;
pub mod schema;
mod schema_parts;
mod table_rules;
mod types;
mod value;

pub use event::StoredEvent;
pub use format::{BodySettings, Format};
pub use key::KeyColumns;
pub use name::{MalformedName, QualifiedName};
pub use plan::{FieldClash, Plan};
pub use rules::{ColumnRule, Naming, Projection, Rules, TypeRule};
pub use types::{Column, Record, Type};
pub use value::{compact, json_or_string};
