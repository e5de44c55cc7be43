//! These are the actor messages that pass between the actors of different crates.
//!
//! A mailbox never makes its sender wait, so the Claimer limits what it sends by keeping credits.
//! Each event in a [`Deliver`] comes back in exactly one [`Settled`], and until then it uses one of
//! its destination's credits. Each slot in a [`GrantSlots`] comes back in the same way.

use std::time::Duration;

use actix::{Message, Recipient};

use crate::{ClaimedEvent, Destination, Endpoint, Outcome};

/// Tells the Claimer that new events may be due, so that it surveys.
#[derive(Message)]
#[rtype("()")]
pub struct Wake;

/// Tells a Dispatcher to send these events, in this order. Those with the same key are a run, and
/// go out one at a time.
#[derive(Message)]
#[rtype("()")]
pub struct Deliver {
    pub events: Vec<ClaimedEvent>,
    /// If the destination is an endpoint, these are its settings at the time of the claim.
    pub endpoint: Option<Endpoint>,
}

/// Lets a Dispatcher have this many more requests in flight. It gives each slot back when no event
/// is waiting, or else after the first request that ends past the slot's [`TURN`].
#[derive(Message)]
#[rtype("()")]
pub struct GrantSlots(pub usize);

/// A slot serves many quick requests in a row, so that they do not each cost two actor messages.
pub const TURN: Duration = Duration::from_millis(50);

/// Tells a Dispatcher to hand back unsent events until it holds no more than `keep`. It also cuts
/// every run short.
#[derive(Message)]
#[rtype("()")]
pub struct Recall {
    pub keep: usize,
}

/// Tells the Claimer that a Dispatcher has finished with some events, and what became of each.
#[derive(Message)]
#[rtype("()")]
pub struct Settled {
    pub destination: Destination,
    pub outcomes: Vec<Outcome>,
    /// How many slots it gives back.
    pub slots: usize,
    /// How many of the events that it still holds need no slot of their own for now. They wait for a
    /// transform, for their batch to fill or for the rate limit, or they share a request.
    pub slotless: usize,
}

/// The addresses of a running Dispatcher. The Dispatcher stops when they are dropped.
pub struct DispatcherHandle {
    pub deliver: Recipient<Deliver>,
    pub grant_slots: Recipient<GrantSlots>,
    pub recall: Recipient<Recall>,
}

/// Starts a destination's Dispatcher, which reports to the given recipient.
pub type StartDispatcher = Box<dyn FnMut(&Destination, Recipient<Settled>) -> DispatcherHandle>;

/// Asks an actor to stop. It answers once it has done its last work.
#[derive(Message)]
#[rtype("()")]
pub struct Stop;
