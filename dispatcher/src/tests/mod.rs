//! These tests run a Dispatcher with fake bodies, a mailbox in place of the Claimer, and a receiver
//! on loopback. They need no database.

mod dispatcher;
mod fixture;
mod receiver;
mod runs;
