//! The Listener actor is always doing one of four things: connecting, listening, polling because
//! notifications do not reach it, or waiting to connect again after a failure.

use std::rc::Rc;

use actix::{
    Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, Recipient, WrapFuture,
};
use graphpg_events_outbox::messages::{Stop, Wake};
use graphpg_events_outbox::{Heartbeat, Heartbeats, Outage};
use graphpg_events_pg::connect::Target;
use graphpg_events_pg::{Database, DatabaseError, Place};

use crate::protocol::Protocol;
use crate::session::Session;

const TASK: &str = "listen for new events";

pub struct Listener {
    protocol: Rc<Protocol>,
    heartbeat: Rc<Heartbeat>,
    outage: Outage,
    has_warned_of_polling: bool,
}

impl Listener {
    /// Listens at `target`, which is the database's own unless that is behind a pooler.
    pub fn new(
        database: Database,
        target: Target,
        claimer: Recipient<Wake>,
        heartbeats: &Heartbeats,
    ) -> Self {
        let heartbeat = Rc::new(heartbeats.register("Listener"));
        let protocol =
            Rc::new(Protocol { database, target, claimer, heartbeat: heartbeat.clone() });
        Self { protocol, heartbeat, outage: Outage::default(), has_warned_of_polling: false }
    }

    fn connect(&mut self, context: &mut Context<Self>) {
        let protocol = self.protocol.clone();
        let connecting = async move {
            let Protocol { database, target, heartbeat, .. } = &*protocol;
            let open = async || protocol.connect().await;
            heartbeat.beat_during(database.open_for_listener(target, open)).await
        };
        context.spawn(connecting.into_actor(self).map(|result, this, context| match result {
            Ok((Some(session), place)) => this.listen(session, place, context),
            Ok((None, _)) => this.poll(context),
            Err(error) => this.reconnect(&error, context),
        }));
    }

    fn listen(&mut self, session: Session, place: Place, context: &mut Context<Self>) {
        self.outage.ended(TASK);
        let protocol = self.protocol.clone();
        let listening = async move {
            let _place = place;
            protocol.listen(session).await
        };
        context.spawn(
            listening
                .into_actor(self)
                .map(|Err(error), this, context| this.reconnect(&error, context)),
        );
    }

    fn poll(&mut self, context: &mut Context<Self>) {
        if !self.has_warned_of_polling {
            self.has_warned_of_polling = true;
            tracing::warn!(
                "notifications do not arrive, as behind a pooler in transaction mode, so polling twice a second: \
                 set delivery.listen_url to a direct connection for immediate delivery"
            );
        }
        let protocol = self.protocol.clone();
        let polling = async move { protocol.poll_for_a_while().await };
        context.spawn(polling.into_actor(self).map(|(), this, context| this.connect(context)));
    }

    fn reconnect(&mut self, error: &DatabaseError, context: &mut Context<Self>) {
        let backoff = self.outage.failed(TASK, error);
        let protocol = self.protocol.clone();
        let waiting = async move { protocol.wake_after(backoff).await };
        context.spawn(waiting.into_actor(self).map(|(), this, context| this.connect(context)));
    }
}

impl Actor for Listener {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.connect(context);
    }
}

impl Handler<Stop> for Listener {
    type Result = ();

    /// Stopping the context drops the session, which closes its connection. That lets go of the
    /// lock, and unlike a statement it never waits for the database.
    fn handle(&mut self, _: Stop, context: &mut Context<Self>) {
        self.heartbeat.stop();
        context.stop();
    }
}
