//! This finds out why a pending event has not been delivered yet.

use std::fmt;

use chrono::{DateTime, Utc};
use graphpg_events_capture::INSTANCE_TIMEOUT;
use graphpg_events_outbox::{EVERYTHING, EventId};
use graphpg_events_pg::DatabaseError;
use serde::{Deserialize, Serialize};

use crate::handle::Admin;
use crate::missing_settings::MissingSetting;
use crate::scope::Scope;
use crate::summary::EventSummary;

/// The first of these that is true of a pending event.
#[derive(Debug, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Wait {
    InFlight,
    /// Its endpoint has fetched it, and has reported no result yet.
    Fetched,
    EndpointCopied,
    Paused {
        name: String,
    },
    KnownToNoInstance,
    /// The file lacks its endpoint's version or signature scheme.
    MissingSetting(MissingSetting),
    BehindItsKey {
        event_id: EventId,
    },
    DueLater {
        until: DateTime<Utc>,
    },
    #[serde(rename = "resting")]
    BackingOff {
        until: DateTime<Utc>,
    },
    /// Its endpoint fetches, and has not asked for it yet.
    Unfetched,
    RateLimited {
        per_second: f64,
    },
    Queued,
}

impl Wait {
    /// The time that follows its words, if one does.
    pub(crate) fn until(&self) -> Option<DateTime<Utc>> {
        match self {
            Self::DueLater { until } | Self::BackingOff { until } => Some(*until),
            _ => None,
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InFlight => f.write_str("in flight: an instance is sending it"),
            Self::Fetched => f.write_str("fetched, and its result has not been reported yet"),
            Self::Unfetched => f.write_str("due, and waiting to be fetched"),
            Self::EndpointCopied => f.write_str(
                "held back, as its endpoint was restored from a dump: run `adopt --keep` if this database is production, or else `adopt`",
            ),
            Self::Paused { name } if name == EVERYTHING => f.write_str("paused, as everything is"),
            Self::Paused { name } => write!(f, "paused, as all of {name} is"),
            Self::KnownToNoInstance => {
                f.write_str("known to no instance: none that is running has its name in its file")
            }
            Self::MissingSetting(missing) => write!(f, "held back by its endpoint's settings: {missing}"),
            Self::BehindItsKey { .. } => {
                f.write_str("behind its key, of which an earlier event is still pending")
            }
            Self::DueLater { .. } => f.write_str("due later, at "),
            Self::BackingOff { .. } => f.write_str("rate limited by a 429 of its receiver, until "),
            Self::RateLimited { per_second } => write!(f, "rate limited, to {per_second} a second"),
            Self::Queued => f.write_str("due, and waiting for its turn"),
        }
    }
}

#[derive(Deserialize)]
struct Circumstances {
    id: EventId,
    is_held: bool,
    #[serde(default)]
    is_copied: bool,
    paused_as: Option<String>,
    is_known: bool,
    missing: Option<MissingSetting>,
    behind: Option<EventId>,
    due_at: Option<DateTime<Utc>>,
    backs_off_until: Option<DateTime<Utc>>,
    fetches: bool,
    rate_limit: Option<f64>,
}

impl Circumstances {
    fn wait(&self, configured_rate: Option<f64>) -> Wait {
        // The followers of a run are held too, but only its first event is on its way.
        if self.is_held && self.behind.is_none() {
            if self.fetches { Wait::Fetched } else { Wait::InFlight }
        } else if self.is_copied {
            Wait::EndpointCopied
        } else if let Some(name) = &self.paused_as {
            Wait::Paused { name: name.clone() }
        } else if let Some(missing) = &self.missing {
            Wait::MissingSetting(missing.clone())
        } else if !self.is_known {
            Wait::KnownToNoInstance
        } else if let Some(event_id) = self.behind {
            Wait::BehindItsKey { event_id }
        } else if let Some(until) = self.due_at {
            Wait::DueLater { until }
        } else if let Some(until) = self.backs_off_until {
            Wait::BackingOff { until }
        } else if self.fetches {
            Wait::Unfetched
        } else if let Some(per_second) = self.rate_limit.or(configured_rate) {
            Wait::RateLimited { per_second }
        } else {
            Wait::Queued
        }
    }
}

impl<S: Scope> Admin<S> {
    /// Why each of these events waits, if it does.
    pub(crate) async fn waits(
        &self,
        events: &[EventSummary],
    ) -> Result<Vec<Option<Wait>>, DatabaseError> {
        let ids = Vec::from_iter(events.iter().map(|event| event.id));
        let sql = include_str!("sql/waiting.sql").replace("@missing@", &self.missing_settings());
        let found: Vec<Circumstances> =
            self.rows(&sql, &[&ids, &INSTANCE_TIMEOUT.as_secs_f64()]).await?;
        let wait_of = |event: &EventSummary| {
            let rate = self
                .config
                .claimer
                .destinations
                .get(&event.trigger_name)
                .and_then(|limits| limits.rate_limit);
            Some(found.iter().find(|found| found.id == event.id)?.wait(rate))
        };
        Ok(events.iter().map(wait_of).collect())
    }
}
