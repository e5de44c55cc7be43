//! This crate reads cron expressions, and holds the Scheduler, which turns their occurrences into
//! events.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod expression;
mod occurrences;
mod settings;
mod zone;

pub use actor::Scheduler;
pub use expression::CronError;
pub use occurrences::{Cron, Occurrences};
pub use settings::{Schedule, SchedulerSettings};
pub use zone::ZoneRules;
