//! The leases that this instance holds. Each is kept for as long as any of its events' receipts exists, which is until
//! their outcomes are recorded.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use graphpg_events_outbox::Lease;

#[derive(Default)]
pub(super) struct Leases {
    all: Vec<Weak<Lease>>,
    pub is_renewing: bool,
}

impl Leases {
    pub(super) fn add(&mut self, lease: &Arc<Lease>) {
        self.all.push(Arc::downgrade(lease));
    }

    pub(super) fn held(&mut self) -> Vec<Arc<Lease>> {
        self.all.retain(|lease| lease.strong_count() > 0);
        self.all.iter().filter_map(Weak::upgrade).collect()
    }

    /// Returns the leases that have used up a third of their time, and have not run out.
    pub(super) fn due(&mut self, duration: Duration, now: Instant) -> Vec<Arc<Lease>> {
        let mut leases = self.held();
        leases.retain(|lease| (now..now + duration * 2 / 3).contains(&lease.until()));
        leases
    }
}
