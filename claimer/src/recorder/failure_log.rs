//! This module logs failed deliveries. The database has every attempt, so the log gives only the
//! first few failures of each period, and then counts the others.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, Outcome};

const PERIOD: Duration = Duration::from_secs(5);
/// In a period, this many destinations of each kind get a line each for a retry, and as many for a dead event.
const MAX_LINES: usize = 5;

/// The file's destinations have budgets of their own, so that tenants' failures cannot hide theirs.
#[derive(Default)]
pub(crate) struct FailureLog {
    configured: Period,
    endpoints: Period,
}

#[derive(Default)]
struct Period {
    started: Option<Instant>,
    logged_retries: HashSet<Destination>,
    logged_dead: HashSet<Destination>,
    /// These three are about the failures that got no line.
    failures: usize,
    dead: usize,
    destinations: HashSet<Destination>,
}

impl FailureLog {
    pub(super) fn add(&mut self, recorded: &[Outcome], now: Instant) {
        // That an endpoint is gone is logged when it is disabled.
        for outcome in recorded.iter().filter(|outcome| !outcome.is_gone()) {
            let Some(error) = outcome.error_text() else { continue };
            match outcome.destination() {
                Destination::Configured(_) => self.configured.add(outcome, error, now),
                Destination::Endpoint(_) => self.endpoints.add(outcome, error, now),
            }
        }
    }

    /// Logs the counts of the periods that have ended.
    pub(crate) fn log_counts(&mut self, now: Instant) {
        for period in [&mut self.configured, &mut self.endpoints] {
            if period.started.is_some_and(|started| now >= started + PERIOD) {
                period.end();
            }
        }
    }

    pub(crate) fn log_all_counts(&mut self) {
        self.configured.end();
        self.endpoints.end();
    }
}

impl Period {
    fn add(&mut self, outcome: &Outcome, error: &str, now: Instant) {
        self.started.get_or_insert(now);
        let retry_in = outcome.retry_at().map(|at| at.saturating_duration_since(now));
        let logged = match retry_in {
            Some(_) => &mut self.logged_retries,
            None => &mut self.logged_dead,
        };
        if logged.len() >= MAX_LINES || !logged.insert(outcome.destination().clone()) {
            self.failures += 1;
            self.dead += usize::from(retry_in.is_none());
            self.destinations.insert(outcome.destination().clone());
            return;
        }
        let (destination, event) = (outcome.destination().key(), outcome.receipt.id);
        match retry_in {
            Some(wait) => {
                tracing::warn!(destination, %event, "delivery failed, next try in {wait:.1?}: {error}")
            }
            None => tracing::error!(destination, %event, "the event is dead: {error}"),
        }
    }

    fn end(&mut self) {
        let Self { failures, dead, destinations, .. } = std::mem::take(self);
        if failures > 0 {
            tracing::warn!(
                failures,
                deaths = dead,
                destinations = destinations.len(),
                "more deliveries failed: `graphpg-events list` shows their events"
            );
        }
    }
}
