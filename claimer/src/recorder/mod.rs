//! The Recorder writes outcomes to the database, with what they say about endpoints' health and
//! about each trigger's activity.

mod activity;
mod actor;
mod batch;
mod entry;
mod failure_log;
mod health;
mod messages;
#[cfg(test)]
mod tests;
mod unrecorded;

pub(crate) use actor::Recorder;
pub use messages::RecorderState;
pub(crate) use messages::{FinishAndStop, GetRecorderState, Record, Recorded, Released};
