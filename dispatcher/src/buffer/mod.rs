//! The buffer holds one Dispatcher's events from their arrival to their outcome.
//!
//! `arrival` prepares a claim's events, and makes their bodies ahead if a transform or a batch needs
//! that. They then wait in `runs`, or in `batches`. Each slot that the Dispatcher holds is a task of
//! `slots`, which makes one request after another. The tasks share the buffer directly, so that an
//! event costs no actor message.

mod arrival;
mod batches;
mod rate_gate;
mod reporter;
mod runs;
mod slots;
mod state;
mod waiting;

pub(crate) use batches::Batches;
pub(crate) use rate_gate::RateGate;
pub(crate) use reporter::Reporter;
pub(crate) use runs::Runs;
pub(crate) use state::Buffer;
pub use state::DispatcherState;
pub(crate) use waiting::Waiting;
