//! The HTTP API.

mod bad_input;
mod fuzzing;
mod lists;
mod repeats;
mod sdks;
mod tokens;

use std::process::Command;

use crate::support::*;

/// The folder that one of the scripts installs packages in.
fn installed(script: &str) -> String {
    Finished::run(&mut Command::new(project_path(&format!("scripts/{script}")))).ok().trim().into()
}
