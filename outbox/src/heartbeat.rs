//! How actors show that their loops are turning, which is what `/live` reports.
//!
//! At each turn of its loop, an actor says how soon it will turn again. The probe reads those
//! promises from another thread, so it also notices an actor whose whole thread is blocked.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix_rt::time::timeout;
use parking_lot::Mutex;

/// How late a beat may be before its actor counts as stuck. A busy machine stays well within this.
const TOLERANCE: Duration = Duration::from_secs(30);
const BEAT_INTERVAL: Duration = Duration::from_secs(5);

/// The heartbeats of all of an instance's actors.
#[derive(Debug, Clone, Default)]
pub struct Heartbeats(Arc<Mutex<Vec<Entry>>>);

#[derive(Debug)]
struct Entry {
    actor: &'static str,
    state: State,
}

#[derive(Debug)]
enum State {
    /// The next beat must come before this time.
    DueBy(Instant),
    /// The actor was asked to stop, and did.
    Stopped,
    /// The actor went away unasked.
    Lost,
}

/// One actor's heartbeat. If it is dropped without [`Self::stop`], the actor counts as stuck.
#[derive(Debug)]
pub struct Heartbeat {
    all: Heartbeats,
    index: usize,
}

impl Heartbeats {
    /// Adds an actor, whose first beat is due at once.
    pub fn register(&self, actor: &'static str) -> Heartbeat {
        let mut entries = self.0.lock();
        entries.push(Entry { actor, state: State::DueBy(Instant::now() + TOLERANCE) });
        Heartbeat { all: self.clone(), index: entries.len() - 1 }
    }

    /// The name of an actor that has not kept its promise by `now`, if there is one.
    pub fn stuck(&self, now: Instant) -> Option<&'static str> {
        let is_stuck = |entry: &&Entry| match entry.state {
            State::DueBy(deadline) => now > deadline,
            State::Stopped => false,
            State::Lost => true,
        };
        self.0.lock().iter().find(is_stuck).map(|entry| entry.actor)
    }
}

impl Heartbeat {
    /// Says that the loop has turned, and that it will turn again within `next_within`.
    pub fn beat(&self, next_within: Duration) {
        self.change(State::DueBy(Instant::now() + next_within + TOLERANCE));
    }

    /// Awaits `wait`, and beats at its start and every few seconds until it ends.
    ///
    /// Use it for a wait that is bound to end, such as a sleep or a database call, which has a
    /// deadline. The actor still counts as stuck if its thread is blocked, or if it hangs elsewhere.
    pub async fn beat_during<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = pin!(wait);
        loop {
            self.beat(BEAT_INTERVAL);
            if let Ok(output) = timeout(BEAT_INTERVAL, &mut wait).await {
                return output;
            }
        }
    }

    /// Says that the actor has stopped on request, so that no more beats are expected.
    pub fn stop(&self) {
        self.change(State::Stopped);
    }

    /// An actor that has stopped stays so, whatever its last tasks do.
    fn change(&self, state: State) {
        let entry = &mut self.all.0.lock()[self.index];
        if !matches!(entry.state, State::Stopped) {
            entry.state = state;
        }
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.change(State::Lost);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_actor_is_stuck_once_it_is_later_than_it_promised() {
        let heartbeats = Heartbeats::default();
        let (sweeper, claimer) = (heartbeats.register("Sweeper"), heartbeats.register("Claimer"));
        sweeper.beat(TOLERANCE * 100);
        claimer.beat(TOLERANCE * 10);
        assert_eq!(heartbeats.stuck(Instant::now() + TOLERANCE * 5), None);
        assert_eq!(heartbeats.stuck(Instant::now() + TOLERANCE * 20), Some("Claimer"));
    }

    #[test]
    fn only_an_actor_that_was_asked_may_go_away() {
        let heartbeats = Heartbeats::default();
        heartbeats.register("Sweeper").stop();
        assert_eq!(heartbeats.stuck(Instant::now() + TOLERANCE * 20), None);
        drop(heartbeats.register("Claimer"));
        assert_eq!(heartbeats.stuck(Instant::now()), Some("Claimer"));
    }
}
