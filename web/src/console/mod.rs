//! The console is the operator's web site. Its pages are rendered on the server, and load nothing from elsewhere.

mod addresses;
mod cookie;
mod error;
mod filter;
mod layout;
mod pages;
mod routes;
mod session;
mod visit;

pub(crate) use routes::routes;
pub use session::Console;
