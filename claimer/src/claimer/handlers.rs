//! The Claimer has a handler here for each actor message that it takes. A handler notes what it was
//! told, and leaves it to `advance` to start any statement.

use std::time::{Duration, Instant};

use actix::{Context, Handler, MailboxError, ResponseFuture};
use graphpg_events_outbox::messages::{Settled, Wake};

use super::actor::{Claimer, Phase};
use super::messages::{ClaimerState, Drain, GetState, WhenIdle};
use crate::lease_keeper::{GetLeaseKeeperState, Halted};
use crate::planner::Freed;
use crate::recorder::{GetRecorderState, Recorded};

impl Handler<Wake> for Claimer {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Context<Self>) {
        self.surveys.request(Duration::ZERO, Instant::now());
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
        self.planner.recorded(recorded.count, recorded.locked);
        for (destination, by) in recorded.freed {
            let freed = Freed { since: self.surveys.since(by.pending_since), keys: by.keys };
            if !self.planner.free(&destination, freed, now) {
                self.surveys.request(Duration::ZERO, now);
            }
        }
        if let Some(at) = recorded.next_due {
            self.surveys.request(at.saturating_duration_since(now), now);
        }
        self.advance(context);
    }
}

impl Handler<Halted> for Claimer {
    type Result = ();

    fn handle(&mut self, Halted(destinations): Halted, _: &mut Context<Self>) {
        for destination in &destinations {
            self.dispatchers.recall(destination, 0);
        }
    }
}

impl Handler<WhenIdle> for Claimer {
    type Result = ();

    fn handle(&mut self, WhenIdle(waiter): WhenIdle, context: &mut Context<Self>) {
        if let Phase::Claiming { when_idle } = &mut self.phase {
            *when_idle = Some(waiter);
        }
        // Events may have fallen due since the last survey.
        self.surveys.request(Duration::ZERO, Instant::now());
        self.advance(context);
    }
}

impl Handler<Drain> for Claimer {
    type Result = ();

    fn handle(&mut self, Drain { grace, done }: Drain, context: &mut Context<Self>) {
        self.phase = Phase::Draining { grace_ends: Instant::now() + grace, done };
        self.dispatchers.recall_everything();
        self.advance(context);
    }
}

impl Handler<GetState> for Claimer {
    type Result = ResponseFuture<Result<ClaimerState, MailboxError>>;

    fn handle(&mut self, _: GetState, _: &mut Context<Self>) -> Self::Result {
        let own = ClaimerState {
            claims_running: self.planner.claims_running(),
            dispatchers: self.dispatchers.count(),
            unrecorded: self.planner.unrecorded(),
            is_draining: self.is_draining(),
            ..ClaimerState::default()
        };
        let recorder = self.recorder.send(GetRecorderState);
        let lease_keeper = self.lease_keeper.send(GetLeaseKeeperState);
        Box::pin(async move {
            Ok(ClaimerState { recorder: recorder.await?, lease_keeper: lease_keeper.await?, ..own })
        })
    }
}
