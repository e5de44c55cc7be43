//! The actor message that ends an actor which runs until it is told otherwise.

use actix::Message;

/// Asks an actor to stop. It answers once it has done its last work.
#[derive(Message)]
#[rtype("()")]
pub struct Stop;
