//! The LeaseKeeper actor knows which events this instance has leased. In each round it renews the
//! leases that need it, and finds out whether any of the events' destinations has been halted. At
//! shutdown it hands back the events that are left.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use actix::{
    Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Message, MessageResult,
    Recipient, ResponseActFuture, WrapFuture,
};
use graphpg_events_outbox::{Destination, EventId, Heartbeats, Lease, LeaseToken};
use graphpg_events_pg::DatabaseError;

use crate::liveness::Liveness;
use crate::shared::Shared;
use crate::store::{EventQueue, LeasedEvent};

/// The Claimer has leased these events, each of which is from the queue given.
#[derive(Message)]
#[rtype("()")]
pub(crate) struct Hold {
    pub lease: Arc<Lease>,
    pub events: HashMap<EventId, EventQueue>,
}

/// The Recorder has recorded the outcomes of these events, so their leases are over.
#[derive(Message)]
#[rtype("()")]
pub(crate) struct Release(pub Vec<LeasedEvent>);

/// The drain has ended. The LeaseKeeper hands back all that it holds, and stops even if that fails.
#[derive(Message)]
#[rtype("Result<(), DatabaseError>")]
pub(crate) struct HandBackAndStop;

#[derive(Message)]
#[rtype("LeaseKeeperState")]
pub(crate) struct GetLeaseKeeperState;

/// What the LeaseKeeper holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LeaseKeeperState {
    pub leases: usize,
    pub events: usize,
}

/// The LeaseKeeper tells the Claimer that these destinations hold events that must not go out now.
#[derive(Message)]
#[rtype("()")]
pub(crate) struct Halted(pub Vec<Destination>);

pub(crate) struct LeaseKeeper {
    shared: Shared,
    liveness: Liveness,
    claimer: Recipient<Halted>,
    held: HashMap<LeaseToken, Hold>,
    /// Whether the statements of an earlier round are still running.
    is_renewing: bool,
}

impl Hold {
    fn leased_events(&self) -> impl Iterator<Item = LeasedEvent> {
        self.events.keys().map(|&id| LeasedEvent { id, token: self.lease.token })
    }
}

impl LeaseKeeper {
    pub(crate) fn new(shared: Shared, claimer: Recipient<Halted>, heartbeats: &Heartbeats) -> Self {
        Self {
            liveness: Liveness::new(heartbeats.register("LeaseKeeper"), &shared),
            shared,
            claimer,
            held: HashMap::new(),
            is_renewing: false,
        }
    }

    fn round(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.liveness.beat(now);
        if self.is_renewing || self.held.is_empty() {
            return;
        }
        self.is_renewing = true;
        let renew = self.renew_leases(now);
        let queues = self.queues();
        let store = self.shared.store.clone();
        let task = self.liveness.watch(async move {
            renew.await?;
            store.halted(queues).await
        });
        context.spawn(task.into_actor(self).map(|halted, this, _| {
            this.is_renewing = false;
            match halted {
                Ok(halted) if halted.is_empty() => {}
                Ok(halted) => this.claimer.do_send(Halted(halted)),
                Err(error) => {
                    // The next round tries again, so the pause that this returns is not needed.
                    this.shared.outage.failed(&error);
                }
            }
        }));
    }

    /// Returns a task that renews the leases that have used up a third of their time.
    fn renew_leases(
        &self,
        now: Instant,
    ) -> impl Future<Output = Result<(), DatabaseError>> + use<> {
        let duration = self.shared.settings.lease;
        let mut leases = Vec::new();
        let mut events = Vec::new();
        for hold in self.held.values() {
            if hold.lease.until() < now + duration * 2 / 3 {
                leases.push(hold.lease.clone());
                events.extend(hold.leased_events());
            }
        }
        let store = self.shared.store.clone();
        async move {
            if !events.is_empty() {
                store.renew(events, duration).await?;
            }
            // The new end counts from before the statement, so it is never later than the database's.
            for lease in leases {
                lease.extend(Instant::now(), now + duration);
            }
            Ok(())
        }
    }

    /// Lists the queues of the held events, each once.
    fn queues(&self) -> Vec<EventQueue> {
        let distinct: HashSet<_> =
            self.held.values().flat_map(|hold| hold.events.values()).collect();
        distinct.into_iter().cloned().collect()
    }
}

impl Actor for LeaseKeeper {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(self.shared.settings.round(), Self::round);
    }
}

impl Handler<Hold> for LeaseKeeper {
    type Result = ();

    fn handle(&mut self, hold: Hold, _: &mut Context<Self>) {
        if !hold.events.is_empty() {
            self.held.insert(hold.lease.token, hold);
        }
    }
}

impl Handler<Release> for LeaseKeeper {
    type Result = ();

    fn handle(&mut self, Release(events): Release, _: &mut Context<Self>) {
        for event in events {
            let Some(hold) = self.held.get_mut(&event.token) else { continue };
            hold.events.remove(&event.id);
            if hold.events.is_empty() {
                self.held.remove(&event.token);
            }
        }
    }
}

impl Handler<HandBackAndStop> for LeaseKeeper {
    type Result = ResponseActFuture<Self, Result<(), DatabaseError>>;

    fn handle(&mut self, _: HandBackAndStop, _: &mut Context<Self>) -> Self::Result {
        let held = std::mem::take(&mut self.held);
        let events = held.values().flat_map(Hold::leased_events).collect();
        let store = self.shared.store.clone();
        let task = self.liveness.watch(async move { store.hand_back(events).await.map(drop) });
        Box::pin(task.into_actor(self).map(|result, this, context| {
            this.liveness.stop();
            context.stop();
            result
        }))
    }
}

impl Handler<GetLeaseKeeperState> for LeaseKeeper {
    type Result = MessageResult<GetLeaseKeeperState>;

    fn handle(&mut self, _: GetLeaseKeeperState, _: &mut Context<Self>) -> Self::Result {
        let events = self.held.values().map(|hold| hold.events.len()).sum();
        MessageResult(LeaseKeeperState { leases: self.held.len(), events })
    }
}
