//! Finding PostgreSQL's server programs, which packages often keep off the PATH.

use std::env;
use std::path::PathBuf;

const OLDEST_VERSION: u32 = 14;

/// The directory on the PATH, or else the newest in the places that packages use.
pub(super) fn find() -> Option<PathBuf> {
    let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let conda = env::var_os("CONDA_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    let packaged = (OLDEST_VERSION..30).rev().flat_map(|version| {
        [
            format!("/usr/lib/postgresql/{version}/bin"),
            format!("/usr/pgsql-{version}/bin"),
            format!("/opt/homebrew/opt/postgresql@{version}/bin"),
            format!("/usr/local/opt/postgresql@{version}/bin"),
        ]
    });
    let candidates = on_path.into_iter().chain(conda).chain(packaged.map(PathBuf::from));
    // A link on the PATH leads to the directory that has the rest.
    let mut directories = candidates.filter_map(|candidate| {
        Some(candidate.join("initdb").canonicalize().ok()?.parent()?.to_owned())
    });
    directories.find(|directory| directory.join("postgres").exists())
}
