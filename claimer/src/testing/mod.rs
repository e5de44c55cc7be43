//! The actors' tests use these in place of a database and of each other.

mod fake_store;
mod fixtures;
mod mailbox;

pub(crate) use fake_store::{Behaviour, Call, FakeStore};
pub(crate) use fixtures::{
    PATIENCE, claimed_event, destination, event_id, eventually, is_about_to_be_stuck, outcome,
    queue, reply, settings,
};
pub(crate) use mailbox::Mailbox;
