//! These types say what a survey or a claim is to look for, and what it found.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{ClaimedEvent, Destination, Endpoint, EventId};
use serde::Deserialize;

/// Asks for one page of the destinations that have due events.
#[derive(Debug, Clone)]
pub struct SurveyRequest {
    pub ages: Ages,
    /// The [`SurveyPage::next`] of the page before.
    pub after: Option<String>,
}

/// Which events a survey looks at. Recent ones have just been raised or promoted. The last two together
/// find all, and overlap.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ages {
    All,
    Recent,
    Older,
}

impl Ages {
    pub(crate) const MOST_RECENT_AGE: Duration = Duration::from_secs(2);
    pub(crate) const LEAST_OLDER_AGE: Duration = Duration::from_secs(1);
}

#[derive(Debug, Default)]
pub struct SurveyPage {
    pub work: Vec<Work>,
    /// Where the next page starts, if there is one.
    pub next: Option<String>,
    /// How long it is until a retry or a future event falls due, or a rest ends.
    pub next_due_in: Option<Duration>,
}

/// A destination that has due events.
#[derive(Debug)]
pub struct Work {
    pub destination: Destination,
    pub tenant: Tenant,
    pub since: Since,
    /// If this is given, the work is only that of this key.
    pub order_key: Option<i64>,
}

/// Whose destination it is. A trigger or schedule of the file counts as a tenant of its own.
pub type Tenant = Arc<str>;

/// A time before which none of the events in question fell due. The earliest sorts first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Since {
    #[default]
    Start,
    Time(DateTime<Utc>),
}

impl Since {
    pub(crate) fn time(self) -> Option<DateTime<Utc>> {
        match self {
            Self::Start => None,
            Self::Time(time) => Some(time),
        }
    }

    /// Returns the place in a backlog that comes just before those events.
    pub(crate) fn position(self) -> Option<EventPosition> {
        Some(EventPosition { deliver_at: self.time()?, id: EventId(Default::default()) })
    }
}

/// What a claim is to take for one destination.
#[derive(Debug, Clone)]
pub struct ClaimRequest {
    pub destination: Destination,
    pub events: usize,
    /// How many of those may follow another event of their key.
    pub followers: usize,
    /// How many of the events may have the same key.
    pub longest_run: usize,
    pub bytes: usize,
    /// Unless this is set, the first event is taken even if it has more than `bytes`.
    pub is_strict: bool,
    pub rate_limit: Option<f64>,
    pub after: Cursor,
}

/// Where a destination's last claim ended. `None` starts the next claim from the beginning.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cursor {
    /// The place among the events that have no key.
    pub event: Option<EventPosition>,
    /// The place among the keys of ordered events.
    pub key: Option<i64>,
    /// The walk through the keys leaves out those that have only earlier events.
    pub keys_since: Since,
    /// If these are given, the walk visits no other keys.
    pub only_keys: Option<BTreeSet<i64>>,
}

/// An event's place in its destination's backlog. Positions sort as the backlog does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventPosition {
    pub deliver_at: DateTime<Utc>,
    pub id: EventId,
}

impl EventPosition {
    pub fn of(event: &ClaimedEvent) -> Self {
        Self { deliver_at: event.deliver_at, id: event.receipt.id }
    }
}

/// What a claim took for one [`ClaimRequest`].
pub struct ClaimReply {
    /// The events are in the order in which to send them.
    pub events: Vec<ClaimedEvent>,
    pub progress: Progress,
}

/// What a claim says about a destination, besides its events.
#[derive(Default, Deserialize)]
pub struct Progress {
    /// Whether another claim from where this one ended may find more.
    pub more: bool,
    /// Whether the destination is paused, resting, disabled or deleted.
    pub halted: bool,
    /// Whether a strict request got nothing, because the next event is larger than it allowed.
    pub is_too_large: bool,
    /// The requests per second that the claim has taken tokens for, if they are limited.
    pub rate_limit: Option<f64>,
    /// Where the walk through the keys stopped, unless it reached the end.
    pub reached_key: Option<i64>,
    /// How many seconds it is until the rate limit allows more.
    pub wait: Option<f64>,
    /// How many events died because their endpoint is disabled or deleted.
    pub abandoned: u64,
    pub endpoint: Option<Endpoint>,
}

impl Progress {
    /// Under a rate limit, an event must go out within this time, or else is handed back and loses its
    /// token. That is a tenth of a second, or a tenth of the wait for the next token if that is longer.
    /// A Dispatcher may need the database too, so the time also grows with the time that the claim took.
    pub(crate) fn time_to_send(&self, claim_took: Duration) -> Option<Duration> {
        let rate = self.rate_limit?.clamp(0.001, 1.0);
        Some(Duration::from_secs_f64(0.1 / rate).max(claim_took * 4))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_delay_does_not_waste_a_rare_token() {
        let milliseconds = |rate_limit| {
            let progress = Progress { rate_limit, ..Progress::default() };
            progress.time_to_send(Duration::from_millis(1)).map(|time| time.as_millis())
        };
        assert_eq!(milliseconds(None), None);
        assert_eq!(milliseconds(Some(500.0)), Some(100));
        assert_eq!(milliseconds(Some(0.001)), Some(100_000));
    }
}
