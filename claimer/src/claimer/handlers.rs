//! The Claimer has a handler here for each actor message that it takes. A handler notes what it was
//! told, and leaves it to `advance` to start any statement.

use std::time::Instant;

use actix::{Context, Handler, MailboxError, ResponseFuture};
use graphpg_events_outbox::messages::{Settled, Wake};

use super::actor::{Claimer, Phase};
use super::messages::{ClaimerState, Drain, GetState, WhenIdle};
use crate::recorder::{GetRecorderState, Recorded};

impl Handler<Wake> for Claimer {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Context<Self>) {
        let now = Instant::now();
        self.search.request_look(now, now);
        self.advance(context);
    }
}

impl Handler<Settled> for Claimer {
    type Result = ();

    fn handle(&mut self, settled: Settled, context: &mut Context<Self>) {
        self.settle(settled);
        self.advance(context);
    }
}

impl Handler<Recorded> for Claimer {
    type Result = ();

    fn handle(&mut self, recorded: Recorded, context: &mut Context<Self>) {
        let now = Instant::now();
        self.running.unrecorded -= recorded.count;
        self.running.locked = recorded.locked;
        if !self.planner.released(&recorded.released, now) {
            self.search.request_survey();
        }
        for endpoint in &recorded.disabled {
            self.planner.disabled(endpoint, now);
        }
        // A retry has a new version, so a look finds it.
        if let Some(at) = recorded.first_retry {
            self.search.request_look(at, now);
        }
        self.advance(context);
    }
}

impl Handler<WhenIdle> for Claimer {
    type Result = ();

    fn handle(&mut self, WhenIdle(waiter): WhenIdle, context: &mut Context<Self>) {
        if let Phase::Claiming { when_idle } = &mut self.phase {
            *when_idle = Some(waiter);
        }
        // Events may have been raised since the last look.
        let now = Instant::now();
        self.search.request_look(now, now);
        self.advance(context);
    }
}

impl Handler<Drain> for Claimer {
    type Result = ();

    fn handle(&mut self, Drain { grace, done }: Drain, context: &mut Context<Self>) {
        self.phase = Phase::Draining { grace_ends: Instant::now() + grace, done };
        for queue in self.dispatchers.running.keys() {
            self.dispatchers.recall(queue, 0);
        }
        self.advance(context);
    }
}

impl Handler<GetState> for Claimer {
    type Result = ResponseFuture<Result<ClaimerState, MailboxError>>;

    fn handle(&mut self, _: GetState, _: &mut Context<Self>) -> Self::Result {
        let own = ClaimerState {
            claims_running: self.running.claims,
            dispatchers: self.dispatchers.running.len(),
            unrecorded: self.running.unrecorded,
            is_draining: self.is_draining(),
            leases: self.leases.held().len(),
            ..ClaimerState::default()
        };
        let recorder = self.recorder.send(GetRecorderState);
        Box::pin(async move { Ok(ClaimerState { recorder: recorder.await?, ..own }) })
    }
}
