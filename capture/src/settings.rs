//! What the file says about capture.

use graphpg_events_outbox::schema::Schema;
use graphpg_events_shape::Rules;

use crate::trigger::Trigger;

#[derive(Debug, Clone)]
pub struct CaptureSettings {
    pub triggers: Vec<Trigger>,
    pub rules: Rules,
    pub install: Install,
    pub notify: Notify,
    /// The environment that the database must belong to.
    pub environment: Option<String>,
    /// Every `trigger_name` that this instance delivers.
    pub names: Vec<String>,
    /// The schema to install, which is this release's except in tests of upgrades.
    pub schema: Schema,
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
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Always => "always",
            Self::Off => "off",
        }
    }
}
