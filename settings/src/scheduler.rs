//! These are the schedules of the configuration file, as the Scheduler needs them.

use graphpg_events_cron::Cron;

#[derive(Debug, Clone, Default)]
pub struct SchedulerSettings {
    pub schedules: Vec<Schedule>,
}

#[derive(Debug, Clone)]
pub struct Schedule {
    pub name: String,
    pub cron: Cron,
    /// Whether the latest occurrence that was missed is sent late.
    pub catches_up: bool,
}
