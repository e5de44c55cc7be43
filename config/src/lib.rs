//! This crate reads `graphpg.yaml` into the settings of every other crate, in three steps:
//!
//! 1. `yaml` parses the text into a tree that knows its lines.
//! 2. `reader` fills the structs of `file` from that tree. It expands `variables`, and the types of
//!    `values` check each value on its own.
//! 3. `settings`, `destinations`, `bodies`, `credentials`, `signatures`, `headers`, `webhooks`, `versions`,
//!    `public`, `portal`, `access`, `capture` and `shards` add the defaults, and check the rules that span several keys.
//!
//! `load` runs the steps. A new key goes into `file`, and then into one module of the third step.
//! `dotenv` parses the other file, `.env`, and `import` writes a file from Hasura's metadata.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod access;
mod bodies;
mod capture;
mod config;
mod credentials;
mod destinations;
mod dotenv;
mod error;
mod file;
mod headers;
mod import;
mod load;
mod pem_file;
mod portal;
mod public;
mod queues;
mod reader;
mod rules;
mod settings;
mod shards;
mod signatures;
mod source;
#[cfg(test)]
mod tests;
mod text_file;
mod values;
mod variables;
mod versions;
mod webhooks;
mod yaml;

pub use access::{
    API_TOKEN, CONSOLE_TOKEN, ConsoleSettings, LONGEST_NAME, NamedToken, SHORTEST_TOKEN,
    SignInProxy,
};
pub use config::{Config, Shards};
pub use dotenv::{DotenvError, parse_dotenv};
pub use error::{ConfigError, Mistake};
pub use file::{Access, Role};
pub use import::{Imported, import_hasura};
pub use portal::PortalSettings;
pub use public::PublicSettings;
pub use source::{Secrets, Source, environment, variable};
pub use text_file::read_text;
pub use values::address;
