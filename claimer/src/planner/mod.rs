//! The planner decides what the Claimer claims next, and when. It does no I/O.
//!
//! For each queue it keeps a backlog, which says where its events are, and a prefetch, which says how many
//! of them may be in memory. However many queues have work, few hold events: a queue must first get one
//! of its lane's permits, which are shared by the same rules as slots.

mod backlog;
mod claims;
mod prefetch;
mod queue;
mod queues;
#[cfg(test)]
mod tests;

pub(crate) use claims::Planner;
