//! These are the actor messages that pass between the actors of different crates.
//!
//! A mailbox never makes its sender wait, so the Claimer limits how much it prefetches. Each event
//! in a [`Deliver`] comes back in exactly one [`Settled`], and counts against that limit until then.

use std::sync::Arc;

use actix::{Message, Recipient};
use chrono::{DateTime, Utc};

use crate::destination::{Endpoint, Queue};
use crate::event::{ClaimedEvent, Outcome};
use crate::ids::EndpointId;
use crate::share::Share;

/// Tells the Claimer that new events may have been committed.
#[derive(Message)]
#[rtype("()")]
pub struct Wake;

/// Tells a Dispatcher to send these events, in this order. Those with the same key go out one at a time.
#[derive(Message)]
#[rtype("()")]
pub struct Deliver {
    pub events: Vec<ClaimedEvent>,
    /// If the destination is an endpoint, these are its settings at the time of the claim.
    pub endpoint: Option<Endpoint>,
}

/// Tells a Dispatcher to hand back unsent events until it holds no more than `keep`, and none that
/// waits behind another of its key.
#[derive(Message)]
#[rtype("()")]
pub struct Recall {
    pub keep: usize,
}

/// Tells the Claimer that a Dispatcher has finished with some events, and what became of each.
#[derive(Message)]
#[rtype("()")]
pub struct Settled {
    pub queue: Queue,
    pub outcomes: Vec<Outcome>,
}

/// The addresses of a running Dispatcher. The Dispatcher stops when they are dropped.
pub struct DispatcherHandle {
    pub deliver: Recipient<Deliver>,
    pub recall: Recipient<Recall>,
}

/// What a new Dispatcher is to work with.
pub struct Assignment {
    pub queue: Queue,
    pub share: Arc<dyn Share>,
    pub claimer: Recipient<Settled>,
}

pub type StartDispatcher = Box<dyn FnMut(Assignment) -> DispatcherHandle>;

/// The Claimer calls this when the queue of an endpoint that fetches has pending events from some time on.
pub type AnnounceEvents = Box<dyn Fn(&Queue, DateTime<Utc>)>;

/// Tells the Claimer of outcomes that a fetch has recorded, which it counts like its own.
#[derive(Message)]
#[rtype("()")]
pub struct Recorded(pub Vec<Outcome>);

/// Tells the Claimer to disable an endpoint, because nobody fetches its events.
#[derive(Message)]
#[rtype("()")]
pub struct Unfetched(pub EndpointId);

/// Asks an actor to stop. It answers once it has done its last work.
#[derive(Message)]
#[rtype("()")]
pub struct Stop;
