//! These are the reasons for which a replay or a discard leaves an event out.

use serde::{Deserialize, Serialize};

use crate::text::count;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Delivered,
    Superseded,
    Future,
    InFlight,
    Unchecked,
    Expunged,
    Cancelled,
    EndpointDisabled,
    EndpointDeleted,
    Removed,
}

impl Obstacle {
    /// It goes on from "left out".
    pub(crate) fn describe(self, events: u64) -> String {
        let events = count(events, if self == Self::Unchecked { "row" } else { "event" });
        let reason = match self {
            Self::Delivered => "with the status delivered",
            Self::Superseded => "superseded by a later change of the same row",
            Self::Future => "whose time has not come yet",
            Self::InFlight => "that an instance is sending now",
            Self::Unchecked => {
                "that a broken trigger could not judge: look at them with `show`, then pass --unchecked to `replay`"
            }
            Self::Expunged => "whose content was deleted",
            Self::Cancelled => "whose message was cancelled",
            Self::EndpointDisabled => "whose endpoint is disabled: enable it first",
            Self::EndpointDeleted => "whose endpoint was deleted",
            Self::Removed => {
                "whose trigger or schedule is no longer in the file: put it back first"
            }
        };
        format!("{events} {reason}")
    }
}
