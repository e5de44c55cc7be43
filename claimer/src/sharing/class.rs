//! A class is the destinations of one pace. It serves its tenants in turn, and each tenant's
//! destinations in turn, so a tenant gains nothing by having many.

use std::collections::HashMap;
use std::time::Instant;

use graphpg_events_outbox::Destination;
use graphpg_events_store::Tenant;

use super::fair_queue::{FairQueue, Totals};

#[derive(Default)]
pub(super) struct Class {
    tenants: FairQueue<Tenant>,
    destinations: HashMap<Tenant, FairQueue<Destination>>,
    is_turn_of_latest: bool,
}

impl Class {
    /// Notes how many slots a destination holds from now on, and whether it waits for another.
    pub(super) fn set(
        &mut self,
        tenant: &Tenant,
        destination: &Destination,
        slots: usize,
        is_waiting: bool,
        now: Instant,
    ) {
        let queue = self.destinations.entry(tenant.clone()).or_default();
        queue.set(destination, slots, is_waiting, now);
        self.tenants.set(tenant, queue.totals().slots, queue.has_waiting(), now);
    }

    pub(super) fn remove(&mut self, tenant: &Tenant, destination: &Destination, now: Instant) {
        self.set(tenant, destination, 0, false, now);
        let Some(queue) = self.destinations.get_mut(tenant) else { return };
        queue.remove(destination);
        if queue.is_empty() {
            self.destinations.remove(tenant);
            self.tenants.remove(tenant);
        }
    }

    /// Returns the destination whose turn it is. The caller is to give it a slot.
    pub(super) fn serve(&mut self, favours_latest: bool) -> Option<Destination> {
        self.is_turn_of_latest = favours_latest && !self.is_turn_of_latest;
        let tenant = match self.tenants.latest_empty_handed() {
            Some(latest) if self.is_turn_of_latest => latest.clone(),
            _ => self.tenants.serve()?,
        };
        self.destinations.get_mut(&tenant)?.serve()
    }

    pub(super) fn has_waiting(&self) -> bool {
        self.tenants.has_waiting()
    }

    /// Whether a tenant waits that holds no slot. Such a tenant is served before any other.
    pub(super) fn has_empty_handed(&self) -> bool {
        self.tenants.latest_empty_handed().is_some()
    }

    /// Returns how many slots the class holds, and how many tenants hold them.
    pub(super) fn totals(&self) -> Totals {
        self.tenants.totals()
    }

    /// Returns the destination's fair part of the class's slots, as one part in this many.
    pub(super) fn parts(&self, tenant: &Tenant, destination: &Destination) -> usize {
        let siblings = self.destinations.get(tenant).map(|queue| queue.sharers_with(destination));
        self.tenants.sharers_with(tenant) * siblings.unwrap_or(1)
    }
}
