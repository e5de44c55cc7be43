//! A fetch holds a connection for as long as it waits. So fetches may have only part of the connections, and a third of
//! that part is kept for the tenants that have few.

use std::sync::Arc;

use graphpg_events_outbox::TenantId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::semaphores::Semaphores;

const FIRST_FEW: usize = 8;

pub(super) struct FetchPlaces {
    all: Arc<Semaphore>,
    first_few: Semaphores<TenantId>,
    /// All tenants share these, for their fetches beyond the first few.
    further: Arc<Semaphore>,
}

impl FetchPlaces {
    pub(super) fn new(max_connections: usize) -> Self {
        Self {
            all: Arc::new(Semaphore::new(max_connections * 3 / 4)),
            first_few: Semaphores::new(FIRST_FEW),
            further: Arc::new(Semaphore::new(max_connections / 2)),
        }
    }

    pub(super) fn take(&self, tenant: &TenantId) -> Option<[OwnedSemaphorePermit; 2]> {
        let own = self.first_few.of(tenant).try_acquire_owned();
        let own = own.or_else(|_| self.further.clone().try_acquire_owned()).ok()?;
        Some([own, self.all.clone().try_acquire_owned().ok()?])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_tenant_leaves_places_for_others_and_all_leave_connections() {
        let places = FetchPlaces::new(1024);
        let all_of = |tenant: usize| {
            Vec::from_iter(std::iter::from_fn(|| places.take(&tenant.to_string().as_str().into())))
        };
        let held = Vec::from_iter((0..40).map(all_of));
        assert_eq!([held[0].len(), held[1].len(), held[39].len()], [520, 8, 0]);
        assert_eq!(held.iter().flatten().count(), 768);
    }
}
