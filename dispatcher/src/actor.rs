//! A Dispatcher is the actor that delivers one queue's events. This file has what it can be
//! asked, and its [`Buffer`] does the work.
//!
//! It stops when the last address of it is dropped. It then hands back the events that it has not
//! sent, and the requests in flight still finish and are reported.

use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, MessageResult};
use graphpg_events_outbox::Endpoint;
use graphpg_events_outbox::messages::{Deliver, Recall};

use crate::buffer::{Buffer, DispatcherState};
use crate::settings::WebhookPolicy;

/// To a Dispatcher: say how many events it holds at each stage.
#[derive(Message)]
#[rtype("DispatcherState")]
pub struct GetState;

pub(crate) struct Dispatcher {
    /// For an endpoint, the settings that its current route was made from.
    endpoint: Option<Endpoint>,
    /// For an endpoint, what the file adds to those.
    webhooks: Option<Arc<WebhookPolicy>>,
    buffer: Rc<Buffer>,
}

impl Dispatcher {
    pub(crate) fn new(buffer: Buffer, webhooks: Option<Arc<WebhookPolicy>>) -> Self {
        Self { endpoint: None, webhooks, buffer: Rc::new(buffer) }
    }

    /// Events that wait already also take the new route.
    fn change_endpoint(&mut self, endpoint: Endpoint) {
        if let Some(webhooks) = &self.webhooks {
            self.buffer.set_route(webhooks.route(&endpoint).map(Arc::new));
        }
        self.buffer.follow(&endpoint);
        self.buffer.rate_gate.rate.set(endpoint.rate_limit);
        self.endpoint = Some(endpoint);
    }
}

impl Actor for Dispatcher {
    type Context = Context<Self>;

    fn stopped(&mut self, _: &mut Context<Self>) {
        self.buffer.recall(0);
    }
}

impl Handler<Deliver> for Dispatcher {
    type Result = ();

    fn handle(&mut self, Deliver { events, endpoint }: Deliver, _: &mut Context<Self>) {
        if let Some(endpoint) = endpoint
            && self.endpoint.as_ref() != Some(&endpoint)
        {
            self.change_endpoint(endpoint);
        }
        self.buffer.add(events);
    }
}

impl Handler<Recall> for Dispatcher {
    type Result = ();

    fn handle(&mut self, Recall { keep }: Recall, _: &mut Context<Self>) {
        self.buffer.recall(keep);
    }
}

impl Handler<GetState> for Dispatcher {
    type Result = MessageResult<GetState>;

    fn handle(&mut self, _: GetState, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.buffer.state())
    }
}
