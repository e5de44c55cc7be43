//! The leases that this instance holds. Each is kept for as long as any of its events' receipts exists, which is until
//! their outcomes are recorded.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use graphpg_events_outbox::Lease;
use graphpg_events_pg::DatabaseError;

use crate::store::Store;

#[derive(Default)]
pub(super) struct Leases(Vec<Weak<Lease>>);

impl Leases {
    pub(super) fn add(&mut self, lease: &Arc<Lease>) {
        self.0.push(Arc::downgrade(lease));
    }

    pub(super) fn held(&mut self) -> Vec<Arc<Lease>> {
        self.0.retain(|lease| lease.strong_count() > 0);
        self.0.iter().filter_map(Weak::upgrade).collect()
    }

    /// Returns the leases that have used up a third of their time, and have not run out.
    pub(super) fn due(&mut self, duration: Duration, now: Instant) -> Vec<Arc<Lease>> {
        let mut leases = self.held();
        leases.retain(|lease| (now..now + duration * 2 / 3).contains(&lease.until()));
        leases
    }
}

pub(super) async fn renew(
    store: &dyn Store,
    leases: &[Arc<Lease>],
    duration: Duration,
) -> Result<(), DatabaseError> {
    // The new end counts from before the statement, so it is never later than the database's.
    let until = Instant::now() + duration;
    let renewed = store.renew(leases).await?;
    for lease in leases.iter().filter(|lease| renewed.contains(&lease.token)) {
        lease.extend(Instant::now(), until);
    }
    Ok(())
}
