//! Upgrading from earlier releases.

mod fixture;
mod making;
mod rolling;
mod stored;

use std::process::Command;

/// The binary of release 0.2.0, which `make test-upgrade` builds.
fn released() -> Command {
    Command::new(std::env::var_os("RELEASED_BINARY").expect("run `make test-upgrade`"))
}
