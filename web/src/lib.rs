//! These are the engine's two HTTP servers. The private one has the probes for machines, and the console
//! for the operator. The `public` one has the API and the portal, and faces tenants.
//!
//! A site, such as the console, has a folder of its own. It builds its pages from `parts`, and
//! reaches the database only through the `admin` crate. `rights` says who may use which of its routes.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod api;
mod browser;
mod connections;
mod console;
mod endpoint_edit;
mod fields;
mod list_edit;
mod parts;
mod portal;
mod probes;
mod public;
mod refusals;
mod replaceable;
mod rights;
mod server;
mod token;

pub use console::Console;
pub use probes::Probes;
pub use public::{Gate, serve_public};
pub use refusals::Refusals;
pub use replaceable::Replaceable;
pub use rights::guarded_routes;
pub use server::serve;
pub use token::ShortToken;
