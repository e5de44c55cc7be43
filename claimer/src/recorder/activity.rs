//! This module counts recorded outcomes by trigger name, for the metrics and the `activity` table.

use std::collections::BTreeMap;
use std::time::Duration;

use graphpg_events_outbox::{Attempt, Ending, Outcome, Verdict, metric};
use graphpg_events_store::Activity;

/// The totals that have not been added to the `activity` table yet.
#[derive(Default)]
pub(super) struct ActivityTotals(pub BTreeMap<String, Activity>);

#[derive(Default)]
struct Counts {
    delivered: u64,
    skipped: u64,
    retried: u64,
    dead: u64,
    lags: Vec<Duration>,
}

impl ActivityTotals {
    /// Adds recorded outcomes to the totals and to the metrics.
    pub(super) fn count(&mut self, recorded: &[Outcome]) {
        // Finding a counter allocates, so that is done for each trigger and not for each outcome.
        let mut by_trigger: BTreeMap<&str, Counts> = BTreeMap::new();
        for outcome in recorded {
            let counts = by_trigger.entry(outcome.destination().trigger_name()).or_default();
            match outcome.verdict {
                Verdict::Delivered => counts.delivered += 1,
                Verdict::Skipped(_) => counts.skipped += 1,
                Verdict::RetryAt(_) => counts.retried += 1,
                Verdict::Dead => counts.dead += 1,
                Verdict::HandedBack => {}
            }
            if let Some(Attempt { ending: Ending::Accepted { lag }, .. }) = outcome.attempt {
                counts.lags.extend(lag);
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
            let total = self.0.entry(trigger.into()).or_default();
            total.delivered += delivered as i64;
            total.failed += (retried + dead) as i64;
        }
    }
}
