//! A pool's state is its idle connections, the places that are taken, and who waits for one.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::workload::{Held, Workload};
use crate::connect::{Connection, Target};

/// After the server has refused a connection, the pool may try for one more each time that this has passed.
const GROWTH_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Pooled {
    pub connection: Connection,
    pub target: Target,
    /// The workload whose plans are warm on it.
    pub used_for: Workload,
}

/// `W` is whoever waits for a place.
pub(super) struct State<W> {
    configured_limit: usize,
    /// How many connections the pool had when the server last refused another, and when that was.
    refusal: Option<(usize, Instant)>,
    /// The one that was used last is at the end.
    idle: Vec<Pooled>,
    held: Held,
    /// The queue that was served last is at the end.
    queues: Vec<(Workload, VecDeque<W>)>,
}

impl<W> State<W> {
    pub(super) fn new(limit: usize) -> Self {
        Self {
            configured_limit: limit,
            refusal: None,
            idle: Vec::new(),
            held: Held::default(),
            queues: Workload::ALL.map(|workload| (workload, VecDeque::new())).into(),
        }
    }

    pub(super) fn set_limit(&mut self, limit: usize) {
        self.configured_limit = limit;
        self.close_excess();
    }

    fn limit(&self) -> usize {
        let Some((allowed, at)) = self.refusal else { return self.configured_limit };
        let growth = (at.elapsed().as_secs() / GROWTH_INTERVAL.as_secs()) as usize;
        self.configured_limit.min(allowed + growth)
    }

    /// The connections that are open, or are being opened.
    fn size(&self) -> usize {
        self.idle.len() + self.held.total()
    }

    /// Also forgets those at the head of the queue who have given up, so that it cannot grow without end.
    pub(super) fn enqueue(&mut self, workload: Workload, waiter: W, has_left: impl Fn(&W) -> bool) {
        if let Some((_, queue)) = self.queues.iter_mut().find(|(own, _)| *own == workload) {
            while queue.pop_front_if(|waiter| has_left(waiter)).is_some() {}
            queue.push_back(waiter);
        }
    }

    /// The next to be served is of the workload that holds the fewest places. Equals take turns.
    pub(super) fn next_waiter(&mut self) -> Option<(Workload, W)> {
        let limit = self.limit();
        let (index, _) = self
            .queues
            .iter()
            .enumerate()
            .filter(|(_, (workload, queue))| {
                !queue.is_empty() && self.held.admits(*workload, limit)
            })
            .min_by_key(|(_, (workload, _))| self.held.by(*workload))?;
        self.queues[index..].rotate_left(1);
        let (workload, queue) = self.queues.last_mut()?;
        Some((*workload, queue.pop_front()?))
    }

    /// Takes a place, with an idle connection unless its holder is to open one.
    pub(super) fn take(&mut self, workload: Workload, target: &Target) -> Option<Pooled> {
        // A reload can change the role or the password.
        self.idle.retain(|idle| !idle.connection.client.is_closed() && idle.target == *target);
        let mut pooled = self.choose(workload).map(|index| self.idle.remove(index));
        if let Some(pooled) = pooled.as_mut().filter(|pooled| pooled.used_for != Workload::Claims) {
            pooled.used_for = workload;
        }
        self.held.add(workload);
        self.close_excess();
        pooled
    }

    fn choose(&self, workload: Workload) -> Option<usize> {
        let may_grow = self.size() < self.limit();
        // The server may refuse the next connection, so the last idle one is kept for delivery.
        let spares_the_last = workload.is_background() && may_grow && self.idle.len() == 1;
        if workload == Workload::Listener || spares_the_last {
            return None;
        }
        let rank = |used_for: Workload| match used_for {
            _ if used_for == workload => Some(0),
            Workload::Claims if may_grow => None,
            Workload::Claims => Some(3),
            Workload::Delivery => Some(2),
            _ => Some(1),
        };
        let ranked = self.idle.iter().enumerate();
        let ranked =
            ranked.filter_map(|(index, idle)| Some((rank(idle.used_for)?, Reverse(index))));
        ranked.min().map(|(_, Reverse(index))| index)
    }

    pub(super) fn give_back(&mut self, workload: Workload, pooled: Option<Pooled>) {
        self.held.remove(workload);
        self.idle.extend(pooled);
        self.close_excess();
    }

    fn close_excess(&mut self) {
        let excess = self.size().saturating_sub(self.limit());
        self.idle.drain(..excess.min(self.idle.len()));
    }

    pub(super) fn close_idle(&mut self) {
        self.idle.clear();
    }

    pub(super) fn was_refused(&self) -> bool {
        self.refusal.is_some()
    }

    /// Notes that the server has no room for the connection of a place that `workload` holds. Returns whether the
    /// pool has others to share.
    pub(super) fn shrink(&mut self, workload: Workload) -> bool {
        let others = self.size() - 1;
        let listeners =
            self.held.by(Workload::Listener) - usize::from(workload == Workload::Listener);
        if others > listeners {
            self.refusal = Some((others, Instant::now()));
        }
        others > listeners
    }
}
