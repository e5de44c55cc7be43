//! Under a rate limit, each request takes a token from the database just before it starts. Only requests
//! that hold a slot take one, so nothing is saved up while a receiver stalls.

use std::cell::Cell;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, Outage};
use tokio::sync::Mutex;

use crate::settings::TakeTokens;

const TASK: &str = "apply a rate limit";
/// Another instance may take the next token, or the limit may be raised, so no wait is longer.
const MAX_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct RateGate {
    destination: Destination,
    /// Requests per second. An endpoint's limit comes with each claim.
    pub rate: Cell<Option<f64>>,
    take_tokens: TakeTokens,
    /// One statement runs at a time, and takes tokens for all the requests that wait.
    outage: Mutex<Outage>,
    waiting: Cell<usize>,
    tokens: Cell<usize>,
    pub(super) closed_until: Cell<Instant>,
}

impl RateGate {
    pub(crate) fn new(
        destination: Destination,
        rate: Option<f64>,
        take_tokens: TakeTokens,
    ) -> Self {
        Self {
            destination,
            rate: Cell::new(rate),
            take_tokens,
            outage: Mutex::default(),
            waiting: Cell::new(0),
            tokens: Cell::new(0),
            closed_until: Cell::new(Instant::now()),
        }
    }

    /// Returns whether a request may start. `ready` counts the requests that could.
    pub(super) async fn pass(&self, rate: f64, ready: impl Fn() -> usize) -> bool {
        self.waiting.update(|count| count + 1);
        let mut outage = self.outage.lock().await;
        let wanted = self.waiting.get().min(ready());
        if self.tokens.get() == 0 && wanted > 0 && Instant::now() >= self.closed_until.get() {
            let wait = match (self.take_tokens)(self.destination.clone(), rate, wanted).await {
                Ok((taken, wait)) => {
                    outage.ended(TASK);
                    self.tokens.set(taken);
                    wait
                }
                Err(error) => outage.failed(TASK, &error),
            };
            self.closed_until.set(Instant::now() + wait.min(MAX_WAIT));
        }
        self.waiting.update(|count| count - 1);
        self.tokens.replace(self.tokens.get().saturating_sub(1)) > 0
    }
}
