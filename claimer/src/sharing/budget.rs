//! The process has one budget of slots and memory for the file's destinations, and one for tenants'
//! endpoints. Every database's Claimer and Dispatchers draw on the same two, so the limits hold for all
//! of them together.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use graphpg_events_outbox::{Attempt, Destination, Share};
use graphpg_events_settings::ClaimerSettings;
use graphpg_events_store::Tenant;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::bytes::{ByteRoom, Bytes};
use super::slots::Slots;

const MAX_BYTES_PER_QUEUE: usize = 16 << 20;

#[derive(Clone)]
pub struct Budgets {
    configured: Arc<Mutex<Budget>>,
    endpoints: Arc<Mutex<Budget>>,
}

struct Budget {
    slots: Slots,
    bytes: Bytes,
    members: HashMap<Destination, Member>,
}

/// A destination, which may have queues in several databases.
struct Member {
    queues: usize,
    concurrency: usize,
    slots: usize,
    waiting: VecDeque<oneshot::Sender<()>>,
    held_back_until: Instant,
}

/// One queue's part in a budget.
pub(crate) struct QueueShare {
    budget: Arc<Mutex<Budget>>,
    destination: Destination,
    tenant: Tenant,
    bytes: AtomicUsize,
    /// Whether a body has outgrown the room. The queue's next ones are likely to do the same.
    has_outgrown: AtomicBool,
}

impl Budgets {
    pub fn new(settings: &ClaimerSettings) -> Self {
        let budget = |slots| {
            Arc::new(Mutex::new(Budget { slots, bytes: Bytes::default(), members: HashMap::new() }))
        };
        Self {
            configured: budget(Slots::new(settings.slots, Some(settings.destinations.len()))),
            endpoints: budget(Slots::new(settings.endpoint_slots(), None)),
        }
    }

    pub(crate) fn join(
        &self,
        destination: &Destination,
        tenant: &Tenant,
        concurrency: Option<usize>,
    ) -> Arc<QueueShare> {
        let budget = if destination.is_endpoint() { &self.endpoints } else { &self.configured };
        let Budget { slots, members, .. } = &mut *budget.lock();
        slots.join(destination, tenant.clone());
        let new = || Member {
            queues: 0,
            concurrency: concurrency.unwrap_or(usize::MAX),
            slots: 0,
            waiting: VecDeque::new(),
            held_back_until: Instant::now(),
        };
        members.entry(destination.clone()).or_insert_with(new).queues += 1;
        Arc::new(QueueShare {
            budget: budget.clone(),
            destination: destination.clone(),
            tenant: tenant.clone(),
            bytes: AtomicUsize::new(0),
            has_outgrown: AtomicBool::new(false),
        })
    }

    pub(crate) fn round(&self, now: Instant) {
        for budget in [&self.configured, &self.endpoints] {
            let mut budget = budget.lock();
            budget.slots.forget_long_idle(now);
            budget.bytes.round(now);
        }
    }
}

impl Budget {
    /// Changes a member, and then gives out the slots that the rules allow.
    fn change(&mut self, destination: &Destination, change: impl FnOnce(&mut Member)) {
        let now = Instant::now();
        self.update(destination, now, change);
        while let Some(granted) = self.slots.grant(now) {
            self.update(&granted, now, |member| {
                let is_taken =
                    member.waiting.pop_front().is_some_and(|waiter| waiter.send(()).is_ok());
                member.slots += usize::from(is_taken);
            });
        }
    }

    fn update(
        &mut self,
        destination: &Destination,
        now: Instant,
        change: impl FnOnce(&mut Member),
    ) {
        let Some(member) = self.members.get_mut(destination) else { return };
        change(member);
        let wanted = member.concurrency.min(member.slots + member.waiting.len());
        self.slots.set(destination, member.slots, wanted, now);
    }
}

impl QueueShare {
    /// Returns how much content a claim may take for the queue.
    pub(crate) fn byte_room(&self) -> ByteRoom {
        let held = self.bytes.load(Relaxed);
        let ByteRoom { bytes, is_strict } = self.budget.lock().bytes.room(&self.tenant, held);
        let has_outgrown = self.has_outgrown.fetch_and(is_strict, Relaxed) && is_strict;
        let limit = if has_outgrown { 0 } else { MAX_BYTES_PER_QUEUE.saturating_sub(held) };
        ByteRoom { bytes: bytes.min(limit), is_strict }
    }

    pub(crate) fn take_bytes(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        self.budget.lock().bytes.take(&self.tenant, bytes);
    }

    pub(crate) fn give_back_bytes(&self, bytes: usize) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.budget.lock().bytes.give_back(&self.tenant, bytes);
    }

    /// Notes that the queue's next event did not fit.
    pub(crate) fn lacks_bytes(&self) {
        self.budget.lock().bytes.refused(&self.tenant);
    }

    /// Returns how many requests the destination has in flight.
    pub(crate) fn slots(&self) -> usize {
        self.budget.lock().members.get(&self.destination).map_or(0, |member| member.slots)
    }

    fn wait_for_slot(&self, returned: usize) -> oneshot::Receiver<()> {
        let (waiter, granted) = oneshot::channel();
        self.budget.lock().change(&self.destination, |member| {
            member.slots -= returned;
            member.waiting.push_back(waiter);
        });
        granted
    }
}

impl Share for QueueShare {
    fn request_slot(&self) -> oneshot::Receiver<()> {
        self.wait_for_slot(0)
    }

    fn exchange_slot(&self) -> oneshot::Receiver<()> {
        self.wait_for_slot(1)
    }

    fn return_slot(&self) {
        self.budget.lock().change(&self.destination, |member| member.slots -= 1);
    }

    fn observe(&self, attempt: &Attempt) {
        self.budget.lock().slots.observe(&self.destination, [attempt], Instant::now());
    }

    fn hold_back(&self, until: Instant) {
        let later =
            |member: &mut Member| member.held_back_until = until.max(member.held_back_until);
        self.budget.lock().change(&self.destination, later);
    }

    fn held_back_until(&self) -> Instant {
        let budget = self.budget.lock();
        budget
            .members
            .get(&self.destination)
            .map_or_else(Instant::now, |member| member.held_back_until)
    }

    fn reserve(&self, bytes: usize) -> bool {
        let room = self.budget.lock().bytes.room(&self.tenant, self.bytes.load(Relaxed));
        let fits = !room.is_strict || bytes <= room.bytes;
        if fits {
            self.take_bytes(bytes);
        } else {
            self.has_outgrown.store(true, Relaxed);
            self.lacks_bytes();
        }
        fits
    }
}

impl Drop for QueueShare {
    fn drop(&mut self) {
        self.give_back_bytes(self.bytes.load(Relaxed));
        let Budget { slots, members, .. } = &mut *self.budget.lock();
        let Some(member) = members.get_mut(&self.destination) else { return };
        member.queues -= 1;
        if member.queues == 0 {
            members.remove(&self.destination);
            slots.leave(&self.destination, Instant::now());
        }
    }
}
