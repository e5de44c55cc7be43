//! These are the commands. `dispatch.rs` says which file has each.

mod adopt;
mod arguments;
mod audit;
mod backfill;
mod catalogue;
mod changes;
mod demo;
mod dispatch;
mod dotenv;
mod endpoints;
mod events;
mod import;
mod install;
mod listen;
mod options;
mod pause;
mod receiver;
mod run;
mod secret;
mod signals;
mod status;
mod tenants;
mod uninstall;
mod unseal;

pub(crate) use dispatch::dispatch;
pub(crate) use dotenv::load_dotenv;
