//! The code that starts the Claimer can send it these actor messages. Those that other actors send
//! are in `outbox`.

use std::time::Duration;

use actix::{MailboxError, Message};
use tokio::sync::oneshot;

use crate::recorder::RecorderState;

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

/// The Claimer is to return its state, with the Recorder's.
#[derive(Message)]
#[rtype("Result<ClaimerState, MailboxError>")]
pub struct GetState;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ClaimerState {
    pub claims_running: usize,
    pub dispatchers: usize,
    /// How many outcomes the Recorder has been given and has not reported as recorded.
    pub unrecorded: usize,
    pub is_draining: bool,
    pub recorder: RecorderState,
    pub leases: usize,
}
