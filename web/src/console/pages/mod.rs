//! These are the console's pages, one to a file.

mod detail;
mod endpoints;
mod events;
mod messages;
mod overview;
mod sign_in;

pub(super) use detail::detail;
pub(super) use endpoints::endpoints;
pub(super) use events::events;
pub(super) use messages::messages;
pub(super) use overview::overview;
pub(super) use sign_in::sign_in;
