//! This turns Hasura's metadata into a `graphpg.yaml`. `metadata` finds the triggers in its files,
//! `entries` translates each of them, and `text` writes values so that they stay text. `request` translates
//! a request transform, whose templates `kriti` reads and `sql` rewrites.

mod entries;
mod kriti;
mod metadata;
mod request;
mod sql;
mod text;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use self::entries::Entry;
use self::metadata::Metadata;
use crate::config::Config;
use crate::error::ConfigError;
use crate::source::{Secrets, Source};

/// Hasura has this many requests in flight, unless the same variable says otherwise.
const DELIVERY: &str =
    "  delivery:\n    concurrency: ${HASURA_GRAPHQL_EVENTS_HTTP_POOL_SIZE:-100}\n";

/// A configuration file, and what it lacks of the metadata that it was made from.
pub struct Imported {
    pub yaml: String,
    pub notes: Vec<String>,
}

/// Reads a metadata folder of version 2 or 3, or a file of exported metadata.
pub fn import_hasura(path: &Path) -> Result<Imported, ConfigError> {
    let metadata = Metadata::read(path)?;
    let mut importer = Importer::default();

    let mut triggers = String::new();
    let first_database = metadata.event_triggers.first().map(|first| first.database.clone());
    for found in &metadata.event_triggers {
        let mut entry = entries::event_trigger(found)?;
        if Some(&found.database) != first_database.as_ref() {
            entry.leave_out(format!(
                "it is on the database `{}`, and a file has the triggers of only one: move it to a file of its own",
                found.database
            ));
        }
        triggers += &importer.write(entry, "triggers");
    }
    let mut schedules = String::new();
    for found in &metadata.cron_triggers {
        schedules += &importer.write(entries::cron_trigger(found)?, "schedules");
    }

    let mut yaml = String::from("events:\n");
    for (section, entries) in [("triggers", triggers), ("schedules", schedules)] {
        if !entries.is_empty() {
            yaml += &format!("  {section}:\n{entries}");
        }
    }
    yaml += DELIVERY;

    let mut notes = metadata.notes;
    if importer.names.is_empty() {
        notes.push("the metadata has no event triggers and no cron triggers".into());
    }
    for ((kind, note), names) in importer.notes {
        let plural = if names.len() > 1 { "s" } else { "" };
        notes.push(format!("{kind}{plural} {}: {note}", names.join(", ")));
    }
    Ok(Imported { yaml, notes })
}

#[derive(Default)]
struct Importer {
    /// Each note is said once for a kind of trigger, with the names of all that it is about.
    notes: BTreeMap<(&'static str, String), Vec<String>>,
    /// Triggers and schedules share one set of names here, as they do not in Hasura.
    names: HashSet<String>,
}

impl Importer {
    /// Returns an entry's lines. They are comments if it is left out, or if the engine would refuse it.
    fn write(&mut self, mut entry: Entry, section: &str) -> String {
        let name = self.unused_name(&entry.name);
        if name != entry.name {
            entry.notes.push(format!("it is named {name} here, and its bodies keep Hasura's name"));
            entry.lines.push(format!("hasura_name: {}", text::value(&entry.name)));
        }
        let mut lines = vec![format!("{}:", text::quoted(&name))];
        lines.extend(entry.lines.iter().map(|line| format!("  {line}")));

        let alone = format!("events:\n  {section}:\n    {}", lines.join("\n    "));
        let source =
            Source { directory: Path::new("."), variable: &|_| None, secrets: Secrets::Unneeded };
        if !entry.is_left_out
            && let Err(mistake) = Config::parse(&alone, &source)
        {
            entry.leave_out(format!(
                "{}: {}",
                mistake.path.get(3..).unwrap_or_default().join("."),
                mistake.problem
            ));
        }
        for note in entry.notes {
            self.notes.entry((entry.kind, note)).or_default().push(entry.name.clone());
        }
        let start = if entry.is_left_out { "    # " } else { "    " };
        lines.iter().map(|line| format!("{start}{line}\n")).collect()
    }

    fn unused_name(&mut self, wanted: &str) -> String {
        let mut valid = wanted.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        if !valid.starts_with(|c: char| c.is_ascii_alphabetic()) {
            valid.insert(0, 't');
        }
        let mut name = format!("{valid:.40}");
        let mut number = self.names.len();
        while !self.names.insert(name.clone()) {
            number += 1;
            name = format!("{valid:.32}_{number}");
        }
        name
    }
}
