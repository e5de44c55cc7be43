//! This module connects as `psql` does, with the same strings, variables, files and TLS modes.
//!
//! `parse` splits a connection string into keys and values, with `orm` translating what is written
//! for other programs. `options` adds those of the service file and the environment. From the
//! options, `server` lists the servers to try and `tls` sets up encryption. `settings` runs those
//! steps for each [`Connection`] that a [`Target`] opens.

mod choices;
mod connection;
mod error;
mod files;
mod options;
mod orm;
mod pairs;
mod parse;
mod password_command;
mod pem;
mod server;
mod settings;
mod target;
mod tls;
mod verifier;

pub use connection::Connection;
pub use error::{PasswordError, TargetError};
pub use password_command::PasswordCommand;
pub use target::Target;
pub use tls::crypto_provider;
