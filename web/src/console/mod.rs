//! The console is the operator's web site. Its pages are rendered on the server, and load
//! nothing from elsewhere.

mod action;
mod error;
mod filter;
mod layout;
mod pages;
mod perform;
mod routes;
mod session;
mod visit;

pub use routes::Console;
pub(crate) use routes::routes;
