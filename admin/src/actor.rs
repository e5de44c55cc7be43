//! An actor is whoever a call is made for, as the audit trail names them.

use serde::Serialize;

/// The way in which an actor has come in. The trail also has `sql`, which needs no actor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Console,
    Portal,
    Api,
    Command,
}

/// The SQL function `note_action` reads this.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Actor {
    pub name: String,
    pub via: Via,
    /// Whether it has shown a portal token.
    pub is_by_tenant: bool,
}

impl Actor {
    pub fn new(name: impl Into<String>, via: Via) -> Self {
        Self { name: name.into(), via, is_by_tenant: false }
    }
}
