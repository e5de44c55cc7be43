//! What the file says about capture.

use std::time::Duration;

use graphpg_events_outbox::schema::Schema;
use graphpg_events_shape::Rules;

use crate::trigger::Trigger;

#[derive(Debug, Clone)]
pub struct CaptureSettings {
    pub triggers: Vec<Trigger>,
    pub rules: Rules,
    pub install: Install,
    pub role: Role,
    pub notify: Notify,
    /// The environment that the database must belong to.
    pub environment: Option<String>,
    /// Every `trigger_name` that this instance delivers.
    pub names: Vec<String>,
    pub webhooks: Option<WebhookSettings>,
    /// The DDL stores this, so that an engine which is not the schema's owner may delete what is older.
    pub audit_retention: Duration,
    /// The schema to install, which is this release's except in tests of upgrades.
    pub schema: Schema,
}

/// What an endpoint can choose. The database has a copy, so that SQL can refuse anything else.
#[derive(Debug, Clone)]
pub struct WebhookSettings {
    pub default_version: Option<String>,
    pub versions: Vec<String>,
    /// The built-in schemes are among these.
    pub signatures: Vec<String>,
    /// The ids of the encryption keys, which go into the instance's own row.
    pub key_ids: Vec<String>,
}

/// What a database is among others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Alone,
    /// It captures those of the tables that it has, which may be none.
    Home,
    Shard,
    /// The home under Citus, which installs the triggers for all nodes.
    Coordinator,
    Worker,
}

impl Role {
    pub fn is_shard(self) -> bool {
        matches!(self, Self::Shard | Self::Worker)
    }

    pub fn is_home(self) -> bool {
        matches!(self, Self::Home | Self::Coordinator)
    }

    pub(crate) fn is_of_citus(self) -> bool {
        matches!(self, Self::Coordinator | Self::Worker)
    }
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
