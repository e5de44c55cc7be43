//! A [`Write`] is one turn at the database: a batch of outcomes, and then the totals that are due.

use std::collections::{BTreeMap, HashSet};

use graphpg_events_outbox::{EndpointId, Outcome};
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{Activity, Store};

use super::health::Health;

#[derive(Default)]
pub(crate) struct Write {
    /// After the write, these are the ones that are to be tried again after its error.
    pub(super) outcomes: Vec<Outcome>,
    /// Whether some were in a write that failed, which the database may still have carried out.
    pub(super) is_repeat: bool,
    pub(super) health: Health,
    /// With these, the health is written too. Otherwise it is only after a failure, which can disable an endpoint.
    pub(super) activity: Option<BTreeMap<String, Activity>>,
    pub(super) recorded: Vec<Outcome>,
    /// These came too late, as their leases had run out or their events had been changed. They count for nothing.
    pub(super) rejected: Vec<Outcome>,
    /// Another transaction has locked these events' rows.
    pub(super) locked: Vec<Outcome>,
    pub disabled: Vec<EndpointId>,
}

impl Write {
    pub(crate) async fn run(&mut self, store: &dyn Store) -> Result<(), DatabaseError> {
        if !self.outcomes.is_empty() {
            self.record(store).await?;
        }
        if self.activity.is_some() || self.health.has_failures() {
            self.disabled = self.health.write(store).await?;
        }
        // These are not tried again, because a write that failed may still have added them.
        match self.activity.take().filter(|totals| !totals.is_empty()) {
            Some(totals) => store.add_activity(totals).await,
            None => Ok(()),
        }
    }

    async fn record(&mut self, store: &dyn Store) -> Result<(), DatabaseError> {
        let result = store.record(&self.outcomes, self.is_repeat).await;
        if result.as_ref().is_err_and(|error| !error.is_outage()) {
            self.outcomes.iter_mut().for_each(keep_only_ascii);
        }
        let left = result?;
        let locked: HashSet<_> = left.locked.into_iter().collect();
        let rejected: HashSet<_> = left.rejected.into_iter().collect();
        for (index, outcome) in self.outcomes.drain(..).enumerate() {
            if locked.contains(&outcome.receipt.id) {
                self.locked.push(outcome);
            } else if rejected.contains(&index) {
                self.rejected.push(outcome);
            } else {
                self.health.add(&outcome);
                self.recorded.push(outcome);
            }
        }
        Ok(())
    }
}

/// The database may have refused the batch because a receiver's reply holds characters that the
/// database's encoding lacks. This takes them out for the next try.
fn keep_only_ascii(Outcome { error, attempt, .. }: &mut Outcome) {
    let response = attempt.as_mut().and_then(|attempt| attempt.response.as_mut());
    for text in [error.as_mut().map(|error| &mut error.text), response].into_iter().flatten() {
        *text = text.replace(|character: char| !character.is_ascii(), "?");
    }
}
