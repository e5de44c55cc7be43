//! The tests use these in place of a database and of the Dispatchers.

mod fake_store;
mod fixtures;
mod mailbox;

pub(crate) use fake_store::{Behaviour, Call, FakeStore};
pub(crate) use fixtures::{
    PATIENCE, claimed_event, event_id, eventually, outcome, queue, reply, settings,
};
pub(crate) use mailbox::Mailbox;
