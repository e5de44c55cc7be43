//! Upgrading from release 0.1.0.

mod fixture;
mod rolling;

use std::process::Command;

/// The binary of release 0.1.0, which `make test-upgrade` builds.
fn released() -> Command {
    Command::new(std::env::var_os("RELEASED_BINARY").expect("run `make test-upgrade`"))
}
