//! This file finds the event triggers and the cron triggers in Hasura's metadata.
//!
//! A folder of version 2 lists its tables in `tables.yaml`. One of version 3 lists its databases in
//! `databases/databases.yaml`, and includes further files. An export has all of that in one JSON file,
//! which is YAML too.

use std::path::Path;
use std::rc::Rc;

use crate::error::{ConfigError, Mistake};
use crate::text_file::read_text;
use crate::yaml::{self, Kind, Node};

const POSTGRES_KINDS: [&str; 3] = ["postgres", "pg", "citus"];
const NOT_EXPORTED: &str = "Hasura exports no cron trigger that has `include_in_metadata: false`: to get those, \
    POST {\"type\": \"get_cron_triggers\", \"args\": {}} to its /v1/metadata, and import the reply as a file";

/// A node of the metadata, and the file that it is in.
#[derive(Clone)]
pub(super) struct Part {
    file: Rc<Path>,
    pub node: Rc<Node>,
}

impl Part {
    fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = read_text(path).map_err(|error| match error {
            ConfigError::Missing(path) => {
                ConfigError::Unreadable { path, cause: "it does not exist".into() }
            }
            error => error,
        })?;
        let node = yaml::parse(&text)
            .map_err(|mistake| ConfigError::Invalid { path: path.into(), mistake })?;
        Ok(Self { file: path.into(), node })
    }

    fn read_if_present(path: &Path) -> Result<Option<Self>, ConfigError> {
        if path.exists() { Self::read(path).map(Some) } else { Ok(None) }
    }

    pub(super) fn mistake(&self, problem: impl Into<String>) -> ConfigError {
        ConfigError::Invalid {
            path: self.file.to_path_buf(),
            mistake: Mistake::on_line(self.node.line, problem.into()),
        }
    }

    fn child(&self, node: &Rc<Node>) -> Self {
        Self { file: self.file.clone(), node: node.clone() }
    }

    /// The value of a key, unless it is absent or null.
    pub(super) fn get(&self, key: &str) -> Option<Self> {
        let entry =
            self.node.entries().iter().find(|entry| entry.key == key && !entry.value.is_null())?;
        Some(self.child(&entry.value))
    }

    pub(super) fn require(&self, key: &str) -> Result<Self, ConfigError> {
        self.get(key).ok_or_else(|| self.mistake(format!("the key `{key}` is missing here")))
    }

    pub(super) fn text(&self) -> Result<&str, ConfigError> {
        match &self.node.kind {
            Kind::Scalar { text, .. } => Ok(text),
            _ => Err(self.mistake("expected a single value, not a list or keys")),
        }
    }

    /// The items of a list. An empty file counts as an empty list.
    pub(super) fn items(&self) -> Result<Vec<Self>, ConfigError> {
        match &self.node.kind {
            Kind::List(items) => Ok(items.iter().map(|item| self.child(item)).collect()),
            Kind::Map(entries) if entries.is_empty() => Ok(Vec::new()),
            _ => Err(self.mistake("expected a list")),
        }
    }

    /// Reads the file that stands here as `!include FILE`, if one does. Without quotes, `!include` is a
    /// tag, and only the file's name is left of it.
    fn included(self) -> Result<Self, ConfigError> {
        let Ok(text) = self.text() else { return Ok(self) };
        let name = text.strip_prefix("!include").unwrap_or(text).trim().trim_matches('"');
        Self::read(&self.file.with_file_name(name))
    }

    /// The items of a list, any of which may be in a file of its own, as the list may.
    fn included_items(self) -> Result<Vec<Self>, ConfigError> {
        self.included()?.items()?.into_iter().map(Self::included).collect()
    }
}

pub(super) struct EventTrigger {
    pub database: String,
    /// The key `table` of the table that it is on.
    pub table: Part,
    pub trigger: Part,
}

#[derive(Default)]
pub(super) struct Metadata {
    pub event_triggers: Vec<EventTrigger>,
    pub cron_triggers: Vec<Part>,
    pub notes: Vec<String>,
}

/// The lists at the top of the metadata.
struct Lists {
    databases: Option<Part>,
    tables: Option<Part>,
    cron_triggers: Option<Part>,
}

impl Lists {
    fn read(path: &Path) -> Result<Self, ConfigError> {
        if !path.is_dir() {
            let root = Part::read(path)?;
            let root = root.get("metadata").unwrap_or(root);
            return Ok(Self {
                databases: root.get("sources"),
                tables: root.get("tables"),
                cron_triggers: root.get("cron_triggers"),
            });
        }
        // This may be the folder of a whole project.
        let inner = path.join("metadata");
        let folder = if inner.is_dir() { &inner } else { path };
        Ok(Self {
            databases: Part::read_if_present(&folder.join("databases/databases.yaml"))?,
            tables: Part::read_if_present(&folder.join("tables.yaml"))?,
            cron_triggers: Part::read_if_present(&folder.join("cron_triggers.yaml"))?,
        })
    }
}

impl Metadata {
    pub(super) fn read(path: &Path) -> Result<Self, ConfigError> {
        let Lists { databases, tables, cron_triggers } = Lists::read(path)?;
        let mut metadata = Self::default();
        // The reply to `get_cron_triggers` has neither, and it lacks no cron trigger.
        if databases.is_some() || tables.is_some() {
            metadata.notes.push(NOT_EXPORTED.into());
        }
        match (databases, tables) {
            (Some(databases), _) => {
                for database in databases.included_items()? {
                    metadata.add_database(&database)?;
                }
            }
            (None, Some(tables)) => metadata.event_triggers = event_triggers("default", tables)?,
            (None, None) if cron_triggers.is_some() => {}
            (None, None) => {
                let cause = "it is not Hasura's metadata: name the folder that has version.yaml, or an exported JSON file";
                return Err(ConfigError::Unreadable { path: path.into(), cause: cause.into() });
            }
        }
        if let Some(cron_triggers) = cron_triggers {
            metadata.cron_triggers = cron_triggers.included_items()?;
        }
        Ok(metadata)
    }

    fn add_database(&mut self, database: &Part) -> Result<(), ConfigError> {
        let Some(tables) = database.get("tables") else { return Ok(()) };
        let name = database.require("name")?;
        let found = event_triggers(name.text()?, tables)?;
        match database.get("kind") {
            Some(kind) if !found.is_empty() && !POSTGRES_KINDS.contains(&kind.text()?) => {
                self.notes.push(format!(
                    "the database `{}` is not PostgreSQL, so its event triggers are left out",
                    name.text()?
                ));
            }
            _ => self.event_triggers.extend(found),
        }
        Ok(())
    }
}

fn event_triggers(database: &str, tables: Part) -> Result<Vec<EventTrigger>, ConfigError> {
    let mut found = Vec::new();
    for entry in tables.included_items()? {
        let table = entry.require("table")?;
        let Some(triggers) = entry.get("event_triggers") else { continue };
        for trigger in triggers.included_items()? {
            found.push(EventTrigger { database: database.into(), table: table.clone(), trigger });
        }
    }
    Ok(found)
}
