//! The console is the operator's web site. Its pages are rendered on the server, with no script and
//! nothing from elsewhere.

mod action;
mod error;
mod layout;
mod pages;
mod perform;
mod routes;
mod session;
mod visit;

pub use routes::Console;
pub(crate) use routes::routes;
