//! What an application does for its tenants, through SQL and the commands.

mod actions;
mod erasure;
mod openapi;
mod options;
mod recovery;
mod subscriptions;
