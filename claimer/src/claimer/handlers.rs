//! These are the actor messages that the Claimer takes. A handler notes what it was told, and leaves it to
//! `advance` to start any statement.

use std::time::{Duration, Instant};

use actix::{Context, Handler, Message};
use graphpg_events_outbox::messages::{Recorded, Settled, Unfetched, Wake};
use tokio::sync::oneshot;

use super::actor::{Claimer, Phase};

/// The Claimer is to stop claiming, and to stop altogether once every outcome is recorded. It hands
/// back the events that are still in flight after `grace`.
#[derive(Message)]
#[rtype("()")]
pub struct Drain {
    pub grace: Duration,
    pub done: oneshot::Sender<()>,
}

/// The Claimer is to report once nothing is due, held or unrecorded. If the database keeps failing
/// before then, it reports the cause.
#[derive(Message)]
#[rtype("()")]
pub struct WhenIdle(pub oneshot::Sender<Result<(), String>>);

impl Handler<Wake> for Claimer {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Context<Self>) {
        self.search.request_look(Instant::now());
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

    fn handle(&mut self, Recorded(outcomes): Recorded, context: &mut Context<Self>) {
        self.recorder.add_fetched(outcomes, Instant::now());
        self.advance(context);
    }
}

impl Handler<Unfetched> for Claimer {
    type Result = ();

    fn handle(&mut self, Unfetched(id): Unfetched, context: &mut Context<Self>) {
        self.recorder.add_unfetched(id, Instant::now());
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
        self.handle(Wake, context);
    }
}

impl Handler<Drain> for Claimer {
    type Result = ();

    fn handle(&mut self, Drain { grace, done }: Drain, context: &mut Context<Self>) {
        self.recorder.hurry(Instant::now());
        self.phase = Phase::Draining { grace_ends: Instant::now() + grace, done };
        for queue in self.dispatchers.running.keys() {
            self.dispatchers.recall(queue, 0);
        }
        self.advance(context);
    }
}
