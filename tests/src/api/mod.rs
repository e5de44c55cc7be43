//! The HTTP API.

mod bad_input;
mod browsers;
mod digits;
mod endpoint_options;
mod fuzzing;
mod lists;
mod load;
mod message_options;
mod names;
mod privacy;
mod raw_payloads;
mod repeats;
mod round_trips;
mod sdks;
mod secrets;
mod skips;
mod tokens;

use std::process::Command;

use crate::support::*;

/// The folder that one of the scripts installs packages in.
fn installed(script: &str) -> String {
    Finished::run(&mut Command::new(project_path(&format!("scripts/{script}")))).ok().trim().into()
}
