//! The file can be missing, unreadable, or hold a mistake. A mistake is shown with its line and its
//! key, as in `5: events.triggers.t.ulr: unknown key`.

use std::fmt::{self, Display};
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{} does not exist: write one with `graphpg-events init`, or name yours with --config", .0.display())]
    Missing(PathBuf),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{}:{mistake}", path.display())]
    Invalid { path: PathBuf, mistake: Mistake },
}

/// Something that is wrong in the text of the file.
#[derive(Debug, thiserror::Error)]
pub struct Mistake {
    /// Code that knows only the key leaves this empty, and its caller looks the line up.
    pub(crate) line: Option<usize>,
    /// The keys that lead to the mistake, from the outermost in.
    pub(crate) path: Vec<String>,
    pub(crate) problem: String,
}

impl Mistake {
    pub(crate) fn at(path: &[&str], problem: impl Display) -> Self {
        Self { line: None, path: Vec::new(), problem: problem.to_string() }.under(path)
    }

    pub(crate) fn on_line(line: usize, problem: impl Display) -> Self {
        Self { line: Some(line), path: Vec::new(), problem: problem.to_string() }
    }

    /// Puts the keys of enclosing sections in front of the path.
    pub(crate) fn under(self, parents: &[&str]) -> Self {
        let mut path: Vec<_> = parents.iter().map(|key| key.to_string()).collect();
        path.extend(self.path);
        Self { path, ..self }
    }
}

impl Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.line.unwrap_or(1))?;
        if !self.path.is_empty() {
            let keys: Vec<_> = self.path.iter().map(|key| safe_to_show(key)).collect();
            write!(f, "{}: ", keys.join("."))?;
        }
        f.write_str(&self.problem)
    }
}

/// Cuts a key short. One with a colon is a `key:value` that lacks its space, and the value could be
/// a secret.
fn safe_to_show(key: &str) -> String {
    key.chars().take_while(|c| !matches!(c, ':' | '=')).take(80).collect()
}
