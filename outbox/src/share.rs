//! A Dispatcher gets its slots and its memory through the trait here. The Claimer's crate shares them out.

use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use crate::event::Attempt;

/// A slot serves quick requests in a row for this long, and is then shared out again.
pub const TURN: Duration = Duration::from_millis(50);

/// One queue's access to what the whole process shares. A slot is the right to have one request in flight.
pub trait Share: Send + Sync {
    /// Joins the line for one more slot. The slot must be returned or exchanged.
    fn request_slot(&self) -> oneshot::Receiver<()>;

    /// Returns a slot and joins the line in one step, so that the destination competes for that very slot.
    fn exchange_slot(&self) -> oneshot::Receiver<()>;

    fn return_slot(&self);

    /// Notes how a request went, from which the destination's pace follows.
    fn observe(&self, attempt: &Attempt);

    /// Keeps this process from claiming or sending anything for the destination until then.
    fn hold_back(&self, until: Instant);

    fn held_back_until(&self) -> Instant;

    /// Takes this much more memory for an event, if there is room. It comes back with the size in the event's receipt.
    fn reserve(&self, bytes: usize) -> bool;
}
