//! Debouncing turns a burst of one key's events into one request.
//!
//! A debounced event is claimed alone, as the head of its key, once it has waited. Before anything is sent, the
//! [`Debouncer`] reads the events behind it, has the endpoint's filter judge them, and divides them into groups. One
//! transaction then skips all of a group but one event, which is an ordinary one from then on. So a group is fixed
//! before its first request, and a retry or a crash sends the same id with the same body.
//!
//! A long burst is merged a page at a time. Until its last page, the event that stands for it stays debounced.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod groups;
mod merge;

pub use groups::Judgement;
pub use merge::{Debouncer, Judged, Message};
