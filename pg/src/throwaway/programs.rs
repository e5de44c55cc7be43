//! Packages often keep PostgreSQL's server programs off the PATH, so this file searches for them.

use std::env;
use std::path::PathBuf;

const OLDEST_VERSION: u32 = 14;

/// Finds the directory that holds `initdb` and `postgres`.
pub(super) fn find() -> Option<PathBuf> {
    for candidate in candidates() {
        // `initdb` may be a link, which leads to the directory that has the other programs.
        if let Ok(initdb) = candidate.join("initdb").canonicalize()
            && let Some(directory) = initdb.parent()
            && directory.join("postgres").exists()
        {
            return Some(directory.into());
        }
    }
    None
}

/// Lists the PATH first, and then the places that packages use, from the newest version down.
fn candidates() -> Vec<PathBuf> {
    let mut candidates: Vec<_> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    if let Some(prefix) = env::var_os("CONDA_PREFIX") {
        candidates.push(PathBuf::from(prefix).join("bin"));
    }
    for version in (OLDEST_VERSION..30).rev() {
        candidates.push(format!("/usr/lib/postgresql/{version}/bin").into());
        candidates.push(format!("/usr/pgsql-{version}/bin").into());
        candidates.push(format!("/opt/homebrew/opt/postgresql@{version}/bin").into());
        candidates.push(format!("/usr/local/opt/postgresql@{version}/bin").into());
    }
    candidates
}
