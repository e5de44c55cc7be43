//! A throw-away server can fail to start for these reasons.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum ThrowawayError {
    #[error(
        "PostgreSQL's server programs were not found: install them (on Debian or Ubuntu, `sudo apt-get install postgresql`), or put `initdb` on the PATH"
    )]
    NoPrograms,
    #[error("cannot set up a throw-away PostgreSQL: {0}")]
    Io(#[from] io::Error),
    #[error("{program} failed: {output}")]
    Failed { program: String, output: String },
}
