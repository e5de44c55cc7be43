//! The recorder gathers outcomes for the database, with what they say about endpoints' health and
//! about each trigger's activity.

mod activity;
mod failure_log;
mod health;
mod state;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use state::{Recorder, Released};
