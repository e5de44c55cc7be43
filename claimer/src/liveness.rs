//! This is the heartbeat of an actor that runs its statements in the background.
//!
//! Such an actor's rounds go on even when a statement never returns. So it withholds its beats
//! while a task has run for longer than the database's deadlines allow. In an outage the statements
//! fail within those deadlines, and the beats go on.

use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use graphpg_events_outbox::Heartbeat;

use crate::shared::Shared;
use crate::store::Store;

/// The longest task is the Recorder's, which stores backoffs, records, and notes health.
const MAX_CALLS_PER_TASK: u32 = 3;

pub(crate) struct Liveness {
    heartbeat: Heartbeat,
    round: Duration,
    store: Rc<dyn Store>,
    /// When each task started. The task owns the value, so the entry is dead once the task ends.
    tasks: Vec<Weak<Instant>>,
}

impl Liveness {
    pub(crate) fn new(heartbeat: Heartbeat, shared: &Shared) -> Self {
        Self {
            heartbeat,
            round: shared.settings.round(),
            store: shared.store.clone(),
            tasks: Vec::new(),
        }
    }

    /// Wraps a task that calls the store, so that the beats end if it never returns.
    pub(crate) fn watch<F: Future>(&mut self, task: F) -> impl Future<Output = F::Output> + use<F> {
        let started = Rc::new(Instant::now());
        self.tasks.push(Rc::downgrade(&started));
        async move {
            let output = task.await;
            drop(started);
            output
        }
    }

    /// The actor calls this in each round.
    pub(crate) fn beat(&mut self, now: Instant) {
        self.tasks.retain(|task| task.strong_count() > 0);
        if !self.has_overdue_task(now) {
            self.heartbeat.beat(self.round);
        }
    }

    pub(crate) fn stop(&self) {
        self.heartbeat.stop();
    }

    fn has_overdue_task(&self, now: Instant) -> bool {
        let longest_task = self.store.longest_call() * MAX_CALLS_PER_TASK;
        self.tasks.iter().filter_map(Weak::upgrade).any(|started| now > *started + longest_task)
    }
}

#[cfg(test)]
mod tests {
    use graphpg_events_outbox::Heartbeats;

    use super::*;
    use crate::testing::{FakeStore, settings};

    #[actix::test]
    async fn a_task_is_overdue_only_while_it_outlasts_the_deadlines_of_its_calls() {
        let deadline = Duration::from_secs(100);
        let store = FakeStore::new();
        store.longest_call.set(deadline);
        let heartbeat = Heartbeats::default().register("Recorder");
        let mut liveness = Liveness::new(heartbeat, &Shared::new(store, settings()));

        let now = Instant::now();
        let task = liveness.watch(async {});
        assert!(!liveness.has_overdue_task(now + deadline * 3));
        assert!(liveness.has_overdue_task(now + deadline * 4));
        task.await;
        assert!(!liveness.has_overdue_task(now + deadline * 4));
    }
}
