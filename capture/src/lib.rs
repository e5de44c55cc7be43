//! Getting changes into the outbox: the triggers, their install, and backfill.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod backfill;
mod catalog;
mod check;
mod definition;
mod error;
mod function;
mod install;
mod instances;
mod layouts;
mod plan;
mod script;
mod settings;
mod state;
mod trigger;
mod watcher;

pub use backfill::{Backfill, BackfillError};
pub use check::{Conditions, Findings, Misfit, Problem, check};
pub use error::InstallError;
pub use install::{Installer, Start};
pub use instances::INSTANCE_TIMEOUT;
pub use layouts::{Layouts, describe};
pub use script::script;
pub use settings::{CaptureSettings, Install, Notify};
pub use trigger::{Operation, TenantRoute, Trigger};
pub use watcher::Watcher;
