//! The Claimer can find due events for a trigger, a schedule, a version, a signature scheme or a key that this instance
//! does not configure. This module warns of each such name once, and counts it in a metric.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Queue, WEBHOOKS, metric};

/// Each name becomes a label's value, and a scrape can bear only so many.
const MAX_NAMES: usize = 100;
const COUNT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct UnknownNames {
    counted_at: HashMap<String, Instant>,
}

impl UnknownNames {
    pub(super) fn note(&mut self, queue: &Queue, now: Instant) {
        let name = queue.send_trigger.as_deref().unwrap_or(queue.destination.trigger_name());
        self.count(name, name, now);
    }

    /// Notes what an endpoint needs, such as `version 2026-01`.
    pub(super) fn note_lacking(&mut self, lacking: &str, now: Instant) {
        self.count(&format!("endpoints with {}", lacking.escape_debug()), WEBHOOKS, now);
    }

    fn count(&mut self, name: &str, label: &str, now: Instant) {
        match self.counted_at.get(name) {
            Some(&counted_at) if now < counted_at + COUNT_INTERVAL => return,
            Some(_) => {}
            None if self.counted_at.len() >= MAX_NAMES => return,
            None => tracing::warn!(
                "events for {name} are due, but this instance does not configure it: leaving them for one that does"
            ),
        }
        self.counted_at.insert(name.into(), now);
        metric::deliveries(label, "unknown").increment(1);
    }
}
