//! The file's meaning depends on more than its text. It refers to environment variables, and to
//! other files by paths that are relative to its own.

use std::collections::HashMap;
use std::path::Path;

/// Whether the variables in URLs, headers and secrets must be set. Only delivering needs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Needed,
    Unneeded,
}

/// What the text of a file is read against.
pub struct Source<'a> {
    /// Relative paths start from here.
    pub directory: &'a Path,
    /// This looks up the `NAME` of a `${NAME}`.
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    pub secrets: Secrets,
}

/// Copies the process's environment. Reading one variable of that searches all of them, which is too
/// slow for a file with very many references.
pub fn environment() -> HashMap<String, String> {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Reads a variable of the process's environment. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
