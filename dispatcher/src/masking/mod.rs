//! A receiver that refuses a request often repeats the credential that it was sent. Replies are stored,
//! and are shown to people who may not know that credential, so it is masked first.
//!
//! `credentials` picks the parts of a request that are credentials, `escapes` undoes the ways in which a
//! reply can write them, and `search` finds and replaces them.

mod credentials;
mod escapes;
mod search;

pub(crate) use credentials::Credentials;
pub(crate) use search::{LOOKAHEAD, masked};
