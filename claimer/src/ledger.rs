//! What this instance holds leases on, and the outcomes that it has yet to record.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{
    Destination, EndpointId, EventId, Lease, LeaseToken, Outcome, Verdict, WEBHOOKS, metric,
};
use graphpg_events_pg::DatabaseError;

use crate::store::{Health, Store};

/// How long an outcome waits for others to be recorded with.
const GATHER: Duration = Duration::from_millis(20);
const MOST_PER_RECORD: usize = 2000;

#[derive(Default)]
pub(crate) struct Ledger {
    leases: HashMap<LeaseToken, (Arc<Lease>, HashSet<EventId>)>,
    unrecorded: Batch,
    record_at: Option<Instant>,
    recording: usize,
    /// Deliveries and failures by trigger name, since they were last added to `activity`.
    pub activity: BTreeMap<String, [i64; 2]>,
}

/// Outcomes, and the destination of each.
#[derive(Default)]
pub(crate) struct Batch {
    destinations: Vec<Destination>,
    outcomes: Vec<Outcome>,
}

impl Ledger {
    pub(crate) fn hold(&mut self, lease: Arc<Lease>, ids: HashSet<EventId>) {
        if !ids.is_empty() {
            self.leases.insert(lease.token, (lease, ids));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.leases.is_empty()
    }

    /// Outcomes that no statement is recording yet.
    pub(crate) fn waiting(&self) -> usize {
        self.unrecorded.outcomes.len()
    }

    pub(crate) fn unrecorded(&self) -> usize {
        self.waiting() + self.recording
    }

    /// The leases that end before `deadline`, and their events' ids and tokens.
    pub(crate) fn ending_before(
        &self,
        deadline: Instant,
    ) -> (Vec<Arc<Lease>>, Vec<(EventId, LeaseToken)>) {
        let ending = || self.leases.values().filter(|(lease, _)| lease.until() < deadline);
        let held = ending().flat_map(|(lease, ids)| ids.iter().map(|&id| (id, lease.token)));
        (ending().map(|(lease, _)| lease.clone()).collect(), held.collect())
    }

    pub(crate) fn add(
        &mut self,
        destination: &Destination,
        outcomes: Vec<Outcome>,
        is_urgent: bool,
        now: Instant,
    ) {
        self.unrecorded
            .destinations
            .extend(std::iter::repeat_n(destination, outcomes.len()).cloned());
        self.unrecorded.outcomes.extend(outcomes);
        let at = if is_urgent { now } else { now + GATHER };
        self.record_at = Some(self.record_at.map_or(at, |earlier| earlier.min(at)));
    }

    pub(crate) fn next_record_at(&self) -> Option<Instant> {
        self.record_at.filter(|_| self.recording == 0)
    }

    /// The outcomes to record, if it is time. They must come back through [`Self::recorded`].
    pub(crate) fn take_due(&mut self, now: Instant) -> Option<Batch> {
        self.next_record_at().filter(|at| *at <= now)?;
        let Batch { destinations, outcomes } = &mut self.unrecorded;
        self.recording = outcomes.len().min(MOST_PER_RECORD);
        let batch = Batch {
            destinations: destinations.drain(..self.recording).collect(),
            outcomes: outcomes.drain(..self.recording).collect(),
        };
        self.record_at = (!outcomes.is_empty()).then_some(now);
        Some(batch)
    }

    /// Lets go of what was recorded, and keeps the rest for `retry_at`. Returns the destinations
    /// for which that frees events, and when the first retry is due.
    pub(crate) fn recorded(
        &mut self,
        batch: Batch,
        is_recorded: impl Fn(&Outcome) -> bool,
        retry_at: Instant,
    ) -> (BTreeSet<Destination>, Option<Instant>) {
        self.recording = 0;
        let (mut freed, mut first_retry) = (BTreeSet::new(), None::<Instant>);
        let mut counts: BTreeMap<&str, [u64; 3]> = BTreeMap::new();
        for (destination, outcome) in batch.destinations.iter().zip(batch.outcomes) {
            if !is_recorded(&outcome) {
                self.unrecorded.destinations.push(destination.clone());
                self.unrecorded.outcomes.push(outcome);
                self.record_at = Some(retry_at);
                continue;
            }
            let token = outcome.receipt.lease.token;
            if self
                .leases
                .get_mut(&token)
                .is_some_and(|(_, ids)| ids.remove(&outcome.receipt.id) && ids.is_empty())
            {
                self.leases.remove(&token);
            }
            let [delivered, retried, dead] = counts.entry(destination.trigger_name()).or_default();
            match outcome.verdict {
                Verdict::Delivered => *delivered += 1,
                Verdict::Dead => *dead += 1,
                Verdict::RetryAt(at) => {
                    *retried += 1;
                    first_retry = Some(first_retry.map_or(at, |first| first.min(at)));
                }
                Verdict::HandedBack => {}
            }
            if (outcome.receipt.is_ordered || outcome.verdict == Verdict::HandedBack)
                && !freed.contains(destination)
            {
                freed.insert(destination.clone());
            }
        }
        for (trigger, [delivered, retried, dead]) in counts {
            for (outcome, count) in [("delivered", delivered), ("retry", retried), ("dead", dead)] {
                metric::deliveries(trigger, outcome).increment(count);
            }
            let totals = self.activity.entry(trigger.into()).or_default();
            *totals = [totals[0] + delivered as i64, totals[1] + (retried + dead) as i64];
        }
        (freed, first_retry)
    }
}

impl Batch {
    /// Writes the outcomes, and returns the ids that are left. Safe to repeat after an error.
    pub(crate) async fn write(&mut self, store: &Store) -> Result<HashSet<EventId>, DatabaseError> {
        let is_handed_back = |outcome: &Outcome| outcome.verdict == Verdict::HandedBack;
        let mut handed_back = Vec::new();
        if self.outcomes.iter().any(is_handed_back) {
            let mut pairs: Vec<_> =
                self.destinations.drain(..).zip(self.outcomes.drain(..)).collect();
            pairs.sort_by_key(|(_, outcome)| is_handed_back(outcome));
            (self.destinations, self.outcomes) = pairs.into_iter().unzip();
            let receipts = self
                .outcomes
                .iter()
                .filter(|outcome| is_handed_back(outcome))
                .map(|outcome| &outcome.receipt);
            handed_back = receipts.map(|receipt| (receipt.id, receipt.lease.token)).collect();
            store.renew(&handed_back, None).await?;
        }
        let judged = self.outcomes.len() - handed_back.len();
        if judged == 0 {
            return Ok(HashSet::new());
        }
        let left = store.record(&self.outcomes[..judged]).await.inspect_err(|error| {
            if !error.is_outage() {
                self.keep_only_ascii();
            }
        })?;
        let health = self.health();
        if !health.is_empty() {
            metric::deliveries(WEBHOOKS, "dead").increment(store.record_health(&health).await?);
        }
        Ok(left.into_iter().collect())
    }

    /// A reply may hold characters that the database's encoding lacks.
    fn keep_only_ascii(&mut self) {
        for Outcome { error, attempt, .. } in &mut self.outcomes {
            let response = attempt.as_mut().and_then(|attempt| attempt.response.as_mut());
            for text in error.iter_mut().chain(response) {
                *text = text.replace(|character: char| !character.is_ascii(), "?");
            }
        }
    }

    fn health(&self) -> BTreeMap<EndpointId, Health> {
        let mut all: BTreeMap<EndpointId, Health> = BTreeMap::new();
        for (destination, outcome) in self.destinations.iter().zip(&self.outcomes) {
            let (Destination::Endpoint(id), Some(attempt)) = (destination, &outcome.attempt) else {
                continue;
            };
            let health = all.entry(id.clone()).or_default();
            health.gone |= attempt.status_code == Some(410);
            if outcome.verdict != Verdict::Delivered {
                health.failed_at = Some(attempt.started);
            } else if !health.gone {
                *health = Health { answered: true, ..Health::default() };
            }
        }
        all
    }
}
