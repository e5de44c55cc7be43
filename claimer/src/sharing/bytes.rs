//! [`Bytes`] bounds the content that a budget holds in memory, and shares it between tenants.
//!
//! A tenant may claim more while it holds less than the budget has left. So one tenant gets half at
//! most, two get a third each, and some room always remains for the next. When many tenants have filled
//! the budget all the same, those that were refused form a line, and some room is kept for the first.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use graphpg_events_store::Tenant;

const BUDGET: usize = 96 << 20;
/// A destination may always hold this much, so that large events cannot keep small ones waiting.
const ALWAYS_ALLOWED: usize = 64 << 10;
const KEPT_FOR_FIRST: usize = 16 << 20;
/// The first in the line loses its place after this time, since its event may have gone.
const LONGEST_AS_FIRST: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Bytes {
    held: usize,
    by_tenant: HashMap<Tenant, usize>,
    line: VecDeque<Tenant>,
    first_since: Option<Instant>,
}

/// How much content a claim may take for one destination.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ByteRoom {
    pub bytes: usize,
    /// Unless the room is strict, the first event fits whatever its size.
    pub is_strict: bool,
}

impl Bytes {
    /// Returns the room for a destination of this tenant that holds `held` bytes.
    pub(crate) fn room(&self, tenant: &Tenant, held: usize) -> ByteRoom {
        let is_kept = self.line.front().is_some_and(|first| first != tenant);
        let kept = if is_kept { KEPT_FOR_FIRST } else { 0 };
        match BUDGET.saturating_sub(self.held + self.held_by(tenant) + kept) {
            0 => ByteRoom { bytes: ALWAYS_ALLOWED.saturating_sub(held), is_strict: true },
            bytes => ByteRoom { bytes, is_strict: false },
        }
    }

    pub(crate) fn take(&mut self, tenant: &Tenant, bytes: usize) {
        if bytes > 0 {
            self.held += bytes;
            *self.by_tenant.entry(tenant.clone()).or_default() += bytes;
        }
        if bytes > ALWAYS_ALLOWED {
            self.first_since.take_if(|_| self.line.front() == Some(tenant));
            self.line.retain(|other| other != tenant);
        }
    }

    pub(crate) fn give_back(&mut self, tenant: &Tenant, bytes: usize) {
        self.held -= bytes;
        if let Some(of_tenant) = self.by_tenant.get_mut(tenant) {
            *of_tenant -= bytes;
            if *of_tenant == 0 {
                self.by_tenant.remove(tenant);
            }
        }
    }

    /// Notes that one of a tenant's events did not fit. It joins the line unless it holds large ones.
    pub(crate) fn refused(&mut self, tenant: &Tenant) {
        if self.held_by(tenant) <= ALWAYS_ALLOWED && !self.line.contains(tenant) {
            self.line.push_back(tenant.clone());
        }
    }

    pub(crate) fn round(&mut self, now: Instant) {
        if !self.line.is_empty() && now >= *self.first_since.get_or_insert(now) + LONGEST_AS_FIRST {
            self.line.pop_front();
            self.first_since = None;
        }
    }

    fn held_by(&self, tenant: &Tenant) -> usize {
        self.by_tenant.get(tenant).copied().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: usize = 8 << 20;

    /// Takes large events until the tenant has no room for one, and returns how many.
    fn fill(bytes: &mut Bytes, tenant: &Tenant) -> usize {
        let mut count = 0;
        while !bytes.room(tenant, 0).is_strict {
            bytes.take(tenant, LARGE);
            count += 1;
        }
        count
    }

    #[test]
    fn each_tenant_leaves_room_for_the_next_and_small_events_always_fit() {
        let mut bytes = Bytes::default();
        let counts = ["a", "b", "c", "d", "e"].map(|name| fill(&mut bytes, &name.into()));
        assert_eq!(counts, [6, 3, 2, 1, 0]);
        assert_eq!(bytes.room(&"e".into(), 1024), ByteRoom { bytes: 63 << 10, is_strict: true });
    }

    #[test]
    fn room_that_comes_free_goes_to_the_tenant_that_was_refused_first() {
        let mut bytes = Bytes::default();
        let [large, .., first, second] = ["a", "b", "c", "d", "e", "f"].map(|name| {
            let tenant = Tenant::from(name);
            fill(&mut bytes, &tenant);
            bytes.refused(&tenant);
            tenant
        });
        bytes.give_back(&large, LARGE);
        assert_eq!([&large, &second, &first].map(|tenant| fill(&mut bytes, tenant)), [0, 0, 1]);
        bytes.give_back(&large, LARGE);
        assert_eq!([&first, &second].map(|tenant| fill(&mut bytes, tenant)), [0, 1]);
    }
}
