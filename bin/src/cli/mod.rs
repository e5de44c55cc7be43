//! This is the command line. The doc comments on its commands and options are the text of `--help`.

mod commands;
mod filter;
mod options;
mod tenants;

pub(crate) use commands::{Cli, Command, EventsCommand, ImportCommand, OpenapiOptions};
pub(crate) use filter::{FilterOptions, Selection};
pub(crate) use options::{Format, ListenOptions, LogFormat, Mode, Options};
pub(crate) use tenants::{
    EndpointCommand, EndpointDetails, EndpointUpdate, EventTypeCommand, NewMessage, TenantCommand,
};
