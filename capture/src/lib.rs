//! Getting changes into the outbox: the triggers, their install, and backfill.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod backfill;
mod catalog;
mod check;
mod function;
mod install;
mod layouts;
mod plan;
mod trigger;
mod watcher;

use std::time::Duration;

use graphpg_events_outbox::migrations::Migration;
use graphpg_events_shape::Rules;

pub use backfill::{Backfill, BackfillError};
pub use check::{Conditions, Findings, Problem, check};
pub use install::{InstallError, Installer, Start, script};
pub use layouts::{Layouts, describe};
pub use trigger::{Operation, TenantRoute, Trigger};
pub use watcher::Watcher;

/// An instance counts as live for this long after it was last seen.
pub const INSTANCE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone)]
pub struct CaptureSettings {
    pub triggers: Vec<Trigger>,
    pub rules: Rules,
    pub install: Install,
    pub notify: Notify,
    /// Every `trigger_name` that this instance delivers.
    pub names: Vec<String>,
    pub migrations: &'static [Migration],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Install {
    Auto,
    Manual,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Notify {
    Auto,
    Always,
    Off,
}

impl Notify {
    fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Always => "always",
            Self::Off => "off",
        }
    }
}
