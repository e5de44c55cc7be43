//! This crate reads cron expressions, and works out when they occur in a time zone.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod expression;
mod occurrences;
mod zone;

pub use expression::CronError;
pub use occurrences::{Cron, Occurrences};
pub use zone::ZoneRules;
