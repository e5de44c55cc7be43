//! A test mailbox stands in for an actor, and lets the test read what that actor is sent.

use actix::{Actor, Context, Handler, Message, Recipient};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::fixtures::PATIENCE;

pub(crate) struct Mailbox<M: Message<Result = ()> + Send> {
    recipient: Recipient<M>,
    received: UnboundedReceiver<M>,
}

impl<M: Message<Result = ()> + Send + 'static> Mailbox<M> {
    pub(crate) fn new() -> Self {
        let (sender, received) = unbounded_channel();
        Self { recipient: Forwarder(sender).start().recipient(), received }
    }

    pub(crate) fn recipient(&self) -> Recipient<M> {
        self.recipient.clone()
    }

    /// Waits for the next actor message, and fails the test if that takes very long.
    pub(crate) async fn next(&mut self) -> M {
        let next = actix_rt::time::timeout(PATIENCE, self.received.recv());
        next.await.ok().flatten().expect("an actor message arrives")
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.received.is_empty()
    }
}

struct Forwarder<M>(UnboundedSender<M>);

impl<M: 'static> Actor for Forwarder<M> {
    type Context = Context<Self>;
}

impl<M: Message<Result = ()> + 'static> Handler<M> for Forwarder<M> {
    type Result = ();

    fn handle(&mut self, message: M, _: &mut Context<Self>) {
        self.0.send(message).ok();
    }
}
