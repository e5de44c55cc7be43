//! Reading `graphpg.yaml` into each crate's settings.
//!
//! Internal to `graphpg-events`: any release may change this API.

mod capture;
mod file;
mod reader;
mod settings;
#[cfg(test)]
mod tests;
mod values;
mod variables;
mod yaml;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::Read;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use graphpg_events_capture::{CaptureSettings, Trigger};
use graphpg_events_claimer::ClaimerSettings;
use graphpg_events_dispatcher::DispatcherSettings;
use graphpg_events_pg::connect::Target;
use graphpg_events_scheduler::SchedulerSettings;
use graphpg_events_sweeper::SweeperSettings;
use serde::Deserialize;
pub use values::address;

const LARGEST_FILE: u64 = 4 << 20;

/// The file, checked and with its defaults filled in.
#[derive(Clone)]
pub struct Config {
    pub enabled: bool,
    pub schema: String,
    pub listen: SocketAddr,
    pub listen_target: Option<Target>,
    pub shutdown_grace: Duration,
    pub capture: CaptureSettings,
    pub claimer: ClaimerSettings,
    pub dispatcher: DispatcherSettings,
    pub scheduler: SchedulerSettings,
    pub sweeper: SweeperSettings,
    /// Every schedule's payload, as JSON.
    pub payloads: BTreeMap<String, String>,
    pub warnings: Vec<String>,
}

/// Whether the variables in URLs, headers and secrets must be set. Only delivering needs them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Needed,
    Unneeded,
}

/// What the text of a file is read against.
pub struct Source<'a> {
    pub directory: &'a Path,
    pub variable: &'a dyn Fn(&str) -> Option<String>,
    pub secrets: Secrets,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{} does not exist: write one with `graphpg-events init`, or name yours with --config", .0.display())]
    Missing(PathBuf),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
    #[error("{}:{mistake}", path.display())]
    Invalid { path: PathBuf, mistake: Mistake },
}

#[derive(Debug, thiserror::Error)]
pub struct Mistake {
    line: Option<usize>,
    path: Vec<String>,
    problem: String,
}

impl Mistake {
    fn at(path: &[&str], problem: impl Display) -> Self {
        Self { line: None, path: Vec::new(), problem: problem.to_string() }.under(path)
    }

    fn on_line(line: usize, problem: impl Display) -> Self {
        Self { line: Some(line), ..Self::at(&[], problem) }
    }

    fn under(mut self, parents: &[&str]) -> Self {
        self.path.splice(..0, parents.iter().map(|key| key.to_string()));
        self
    }
}

impl Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.line.unwrap_or(1))?;
        if !self.path.is_empty() {
            // A key with a colon is a `key:value` that lacks its space, and the value could be a secret.
            let keys = self.path.iter().map(|key| {
                key.split([':', '=']).next().unwrap_or_default().chars().take(80).collect()
            });
            write!(f, "{}: ", keys.collect::<Vec<String>>().join("."))?;
        }
        f.write_str(&self.problem)
    }
}

/// The process's environment.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A text file as editors save it: UTF-8, or whatever its byte-order mark says.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    let unreadable = |cause: &dyn Display| ConfigError::Unreadable {
        path: path.into(),
        cause: cause.to_string(),
    };
    let mut bytes = Vec::new();
    match std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
    {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(ConfigError::Missing(path.into()))
        }
        Err(error) => Err(unreadable(&error)),
        Ok(size) if size as u64 > LARGEST_FILE => {
            Err(unreadable(&"it is larger than the limit of 4 MiB"))
        }
        Ok(_) => match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) if !text.contains('\0') => Ok(text.into()),
            _ => Err(unreadable(&"it is not UTF-8 text: save it as UTF-8")),
        },
    }
}

impl Config {
    pub fn load(path: &Path, secrets: Secrets) -> Result<Self, ConfigError> {
        let source =
            Source { directory: path.parent().unwrap_or(path), variable: &variable, secrets };
        Self::parse(&read_text(path)?, &source)
            .map_err(|mistake| ConfigError::Invalid { path: path.into(), mistake })
    }

    pub fn parse(text: &str, source: &Source<'_>) -> Result<Self, Mistake> {
        let root = yaml::parse(text)?;
        let mut foreign = Vec::new();
        for section in
            root.entries().iter().filter(|section| !file::SECTIONS.contains(&section.key.as_str()))
        {
            match reader::nearest(&section.key, file::SECTIONS) {
                Some((edits, ours)) if edits <= ours.len() / 3 || section.key == "entity" => {
                    return Err(Mistake::on_line(
                        section.line,
                        format!("unknown key: did you mean `{ours}`?"),
                    )
                    .under(&[&section.key]));
                }
                _ => foreign.push(section.key.as_str()),
            }
        }
        let reader = reader::Reader {
            node: &root,
            line: root.line,
            path: Vec::new(),
            variable: source.variable,
            secrets: source.secrets,
        };
        let located = |mistake: Mistake| Mistake { line: root.line_of(&mistake.path), ..mistake };
        let mut config =
            settings::config(file::File::deserialize(reader)?, source).map_err(located)?;
        if !foreign.is_empty() {
            config.warnings.push(format!(
                "ignoring top-level sections that are not ours: {}",
                foreign.join(", ")
            ));
        }
        Ok(config)
    }

    pub fn json_schema() -> schemars::Schema {
        schemars::schema_for!(file::File)
    }

    /// Why there is nothing to install or deliver, if that is so.
    pub fn idle_reason(&self) -> Option<&'static str> {
        match (self.enabled, self.capture.names.is_empty()) {
            (false, _) => Some("events are disabled by `enabled: false`"),
            (true, true) => Some("the file has no triggers, no schedules and no `webhooks`"),
            (true, false) => None,
        }
    }

    pub fn trigger(&self, name: &str) -> Option<&Trigger> {
        self.capture.triggers.iter().find(|trigger| trigger.name == name)
    }
}
