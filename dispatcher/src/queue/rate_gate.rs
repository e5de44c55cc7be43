//! A claim usually takes a rate limit's tokens, one for each event. But a batch holds many events, and a
//! transform may drop some. For those destinations, this gate takes a token just before each request.

use std::cell::Cell;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, Outage};
use tokio::sync::Mutex;

use crate::settings::TakeToken;

const TASK: &str = "apply a rate limit";
/// Another instance may take the next token, or the limit may be raised, so no wait is longer.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(crate) struct RateGate {
    destination: Destination,
    rate: f64,
    take_token: TakeToken,
    /// The slots ask one at a time, so that no token is taken for a request that another has made.
    outage: Mutex<Outage>,
    closed_until: Cell<Instant>,
}

impl RateGate {
    pub(crate) fn new(destination: Destination, rate: f64, take_token: TakeToken) -> Self {
        let closed_until = Cell::new(Instant::now());
        Self { destination, rate, take_token, outage: Mutex::default(), closed_until }
    }

    /// If the gate is closed, returns when it is worth asking again.
    pub(super) fn opens_after(&self, now: Instant) -> Option<Instant> {
        Some(self.closed_until.get()).filter(|until| *until > now)
    }

    /// Takes a token if one is still wanted when this slot's turn comes. Returns whether it got one.
    pub(super) async fn pass(&self, is_wanted: impl Fn() -> bool) -> bool {
        let mut outage = self.outage.lock().await;
        if self.opens_after(Instant::now()).is_some() || !is_wanted() {
            return false;
        }
        let wait = match (self.take_token)(self.destination.clone(), self.rate).await {
            Ok(wait) => {
                outage.ended(TASK);
                wait
            }
            Err(error) => Some(outage.failed(TASK, &error)),
        };
        let Some(wait) = wait else { return true };
        self.closed_until.set(Instant::now() + wait.min(LONGEST_WAIT));
        false
    }
}
