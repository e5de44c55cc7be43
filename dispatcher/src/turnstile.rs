//! With shards, each database's Claimer gives out slots as if it were alone. A slot then passes a turnstile
//! before it is used, so that the limits hold for all of them together.
//!
//! A lane has no more requests in flight than its slots. A destination has no more than the most that any one
//! Claimer has given it, so its `concurrency` and the Claimers' fairness hold too. A slot passes only for its
//! requests, and so a slow database holds nothing that another needs.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// One destination's turnstile.
pub(crate) struct Turnstile {
    lane: Arc<Semaphore>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// For each database, how many of its slots have passed or wait to.
    slots: HashMap<usize, usize>,
    passed: usize,
    waiting: VecDeque<oneshot::Sender<()>>,
}

/// The right to make requests, until it is dropped.
pub(crate) struct Pass {
    turnstile: Arc<Turnstile>,
    database: usize,
    _of_lane: Option<OwnedSemaphorePermit>,
}

impl Turnstile {
    pub(crate) fn new(lane: Arc<Semaphore>) -> Arc<Self> {
        Arc::new(Self { lane, state: Mutex::default() })
    }

    /// Slots pass in the order in which they come. The caller must not give up waiting.
    pub(crate) async fn pass(self: &Arc<Self>, database: usize) -> Pass {
        let (admit, admitted) = oneshot::channel();
        {
            let mut state = self.state.lock();
            *state.slots.entry(database).or_default() += 1;
            state.waiting.push_back(admit);
            state.admit();
        }
        admitted.await.ok();
        Pass {
            turnstile: self.clone(),
            database,
            _of_lane: self.lane.clone().acquire_owned().await.ok(),
        }
    }
}

impl State {
    fn admit(&mut self) {
        let most = self.slots.values().copied().max().unwrap_or(0);
        while self.passed < most
            && let Some(next) = self.waiting.pop_front()
        {
            self.passed += 1;
            next.send(()).ok();
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut state = self.turnstile.state.lock();
        state.slots.entry(self.database).and_modify(|slots| *slots -= 1);
        state.passed -= 1;
        state.admit();
    }
}
