//! Cron slots, and the Scheduler actor that turns them into events.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod actor;
mod expression;
mod slots;

pub use actor::Scheduler;
pub use expression::CronError;
pub use slots::Cron;

#[derive(Debug, Clone, Default)]
pub struct SchedulerSettings {
    pub schedules: Vec<Schedule>,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub name: String,
    pub cron: Cron,
    /// Whether the latest slot missed is sent late.
    pub catches_up: bool,
}
