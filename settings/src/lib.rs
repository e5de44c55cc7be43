//! These are the plain settings that `config` makes and the actors follow. They lie below both, so that
//! code which only reads the configuration does not depend on the actors.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod claimer;
mod scheduler;
mod sweeper;

pub use claimer::{ClaimerSettings, Limits, WebhookLimits};
pub use scheduler::{Schedule, SchedulerSettings};
pub use sweeper::SweeperSettings;
