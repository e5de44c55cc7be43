//! This module counts recorded outcomes by trigger name, for the metrics and the `activity` table.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Attempt, Ending, Verdict, metric};

use super::entry::Entry;
use crate::store::Activity;

const WRITE_INTERVAL: Duration = Duration::from_secs(5);

/// The totals that have not been added to the `activity` table yet.
pub(super) struct ActivityTotals {
    totals: BTreeMap<String, Activity>,
    next_write: Instant,
}

#[derive(Default)]
struct Counts {
    delivered: u64,
    skipped: u64,
    retried: u64,
    dead: u64,
    lags: Vec<Duration>,
}

impl ActivityTotals {
    pub(super) fn new(now: Instant) -> Self {
        Self { totals: BTreeMap::new(), next_write: now }
    }

    /// Adds recorded outcomes to the totals and to the metrics.
    pub(super) fn count(&mut self, recorded: &[Entry]) {
        // Finding a counter allocates, so that is done for each trigger and not for each outcome.
        let mut by_trigger: BTreeMap<&str, Counts> = BTreeMap::new();
        for entry @ Entry { outcome, .. } in recorded {
            let counts = by_trigger.entry(entry.destination().trigger_name()).or_default();
            match outcome.verdict {
                Verdict::Delivered => counts.delivered += 1,
                Verdict::Skipped => counts.skipped += 1,
                Verdict::RetryAt(_) => counts.retried += 1,
                Verdict::Dead => counts.dead += 1,
                Verdict::HandedBack => {}
            }
            if let Some(Attempt { ending: Ending::Accepted { lag }, .. }) = outcome.attempt {
                counts.lags.push(lag);
            }
        }
        for (trigger, Counts { delivered, skipped, retried, dead, lags }) in by_trigger {
            let histogram = metrics::histogram!(metric::DELIVERY_LAG, metric::of_trigger(trigger));
            lags.into_iter().for_each(|lag| histogram.record(lag));
            metric::deliveries(trigger, "delivered").increment(delivered);
            metric::deliveries(trigger, "retry").increment(retried);
            metric::deliveries(trigger, "dead").increment(dead);
            // Only a destination with a transform has this series.
            if skipped > 0 {
                metric::deliveries(trigger, "skipped").increment(skipped);
            }
            let total = self.totals.entry(trigger.into()).or_default();
            total.delivered += delivered as i64;
            total.failed += (retried + dead) as i64;
        }
    }

    pub(super) fn is_due(&self, now: Instant) -> bool {
        now >= self.next_write && !self.totals.is_empty()
    }

    /// Takes the totals to be written, and starts again from zero.
    pub(super) fn take(&mut self, now: Instant) -> BTreeMap<String, Activity> {
        self.next_write = now + WRITE_INTERVAL;
        std::mem::take(&mut self.totals)
    }
}
