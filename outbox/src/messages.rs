//! Every message between actors.
//!
//! Mailboxes give no backpressure, so the Claimer keeps credits: each event in a [`Deliver`] comes
//! back in exactly one [`Settled`], and until then it counts against its destination.

use actix::{Message, Recipient};

use crate::{ClaimedEvent, Destination, Endpoint, Outcome};

/// To the Claimer: there may be new work.
#[derive(Message)]
#[rtype("()")]
pub struct Wake;

/// To a Dispatcher: send these, in this order.
#[derive(Message)]
#[rtype("()")]
pub struct Deliver {
    pub events: Vec<ClaimedEvent>,
    /// For an endpoint, its settings as of this claim.
    pub endpoint: Option<Endpoint>,
}

/// To a Dispatcher: hand back unsent events until it holds no more than `keep`.
#[derive(Message)]
#[rtype("()")]
pub struct Recall {
    pub keep: usize,
}

/// To the Claimer: these are finished with.
#[derive(Message)]
#[rtype("()")]
pub struct Settled {
    pub destination: Destination,
    pub outcomes: Vec<Outcome>,
}

/// A running Dispatcher. It stops when this is dropped.
pub struct DispatcherHandle {
    pub deliver: Recipient<Deliver>,
    pub recall: Recipient<Recall>,
}

/// Starts a destination's Dispatcher, which reports to the given recipient.
pub type StartDispatcher = Box<dyn FnMut(&Destination, Recipient<Settled>) -> DispatcherHandle>;
