//! An event that is skipped ends as delivered with no request, and keeps the reason.

use serde::{Deserialize, Serialize};

/// The column `event.skip_reason`. Later releases read these names, so none may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    /// The transform of its trigger or schedule returned nothing.
    Transform,
    /// It does not match its endpoint's filter.
    Filtered,
    /// The transform of its endpoint's version returned nothing.
    Version,
    /// It was debounced, and another event has taken its place.
    Merged,
}

impl SkipReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Transform => "transform",
            Self::Filtered => "filtered",
            Self::Version => "version",
            Self::Merged => "merged",
        }
    }
}
