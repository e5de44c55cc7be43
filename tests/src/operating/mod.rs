//! Answering questions, and changing things while the engine runs.

mod changing;
mod reloading;
mod searching;
mod superseded;
