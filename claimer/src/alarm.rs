//! An alarm wakes an actor at the earliest of the times that the actor has asked for.

use std::time::Instant;

use actix::{Actor, AsyncContext, Context, SpawnHandle};

#[derive(Default)]
pub(crate) struct Alarm(Option<Timer>);

struct Timer {
    at: Instant,
    handle: SpawnHandle,
}

impl Alarm {
    /// Calls `wake` at the time `at`, unless the alarm is set to go off by then already. `wake`
    /// must call [`Self::clear`].
    pub(crate) fn set<A: Actor<Context = Context<A>>>(
        &mut self,
        at: Instant,
        context: &mut Context<A>,
        wake: impl FnOnce(&mut A, &mut Context<A>) + 'static,
    ) {
        if let Some(timer) = &self.0 {
            if timer.at <= at {
                return;
            }
            context.cancel_future(timer.handle);
        }
        let handle = context.run_later(at.saturating_duration_since(Instant::now()), wake);
        self.0 = Some(Timer { at, handle });
    }

    /// Notes that the alarm has gone off.
    pub(crate) fn clear(&mut self) {
        self.0 = None;
    }
}
