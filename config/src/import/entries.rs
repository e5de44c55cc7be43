//! This file translates one of Hasura's event triggers or cron triggers into the keys of ours.

use std::collections::BTreeSet;

use graphpg_events_dispatcher::Route;
use graphpg_events_pg::sql::literal;
use graphpg_events_shape::QualifiedName;

use super::metadata::{EventTrigger, Part};
use super::text;
use crate::error::ConfigError;

const OPERATIONS: [&str; 3] = ["insert", "update", "delete"];

/// The keys that have no counterpart here, each with what to do about it.
const NOT_CARRIED_OVER: [(&str, &str); 3] = [
    ("response_transform", "only the status of a reply counts"),
    ("cleanup_config", "set delivery.retention and delivery.dead_retention"),
    ("comment", "Hasura sends it in the body, so add it to `payload` if the receiver needs it"),
];

/// Hasura spells these keys in one way for event triggers, and in another for cron triggers.
struct RetryKeys {
    interval: &'static str,
    timeout: &'static str,
}

/// One trigger or schedule of the file.
pub(super) struct Entry {
    /// What Hasura calls this kind of thing.
    pub kind: &'static str,
    pub name: String,
    pub lines: Vec<String>,
    pub notes: Vec<String>,
    pub is_left_out: bool,
}

impl Entry {
    fn new(kind: &'static str, trigger: &Part) -> Result<Self, ConfigError> {
        let name = trigger.require("name")?.text()?.into();
        Ok(Self { kind, name, lines: Vec::new(), notes: Vec::new(), is_left_out: false })
    }

    fn set(&mut self, key: &str, value: impl AsRef<str>) {
        self.lines.push(format!("{key}: {}", value.as_ref()));
    }

    pub(super) fn leave_out(&mut self, reason: String) {
        self.is_left_out = true;
        self.notes.push(format!("it is written as a comment, because {reason}"));
    }

    /// Adds the keys that event triggers and cron triggers have in common.
    fn add_destination(
        &mut self,
        trigger: &Part,
        retry_keys: &RetryKeys,
    ) -> Result<(), ConfigError> {
        self.set("url", text_or_variable(trigger, "webhook")?);
        self.set("format", "hasura");
        self.add_headers(trigger)?;

        let retry = trigger.get("retry_conf");
        let number = |key: &str, default: f64| match retry.as_ref().and_then(|retry| retry.get(key))
        {
            Some(value) => value
                .text()?
                .parse::<f64>()
                .map_err(|_| value.mistake(format!("`{key}` is not a number"))),
            None => Ok(default),
        };
        // Hasura waits equally long before each retry.
        let (attempts, wait) =
            (number("num_retries", 0.0)? + 1.0, number(retry_keys.interval, 10.0)?);
        self.set("timeout", format!("{}s", number(retry_keys.timeout, 60.0)?));
        self.set(
            "retry",
            format!("{{ max_attempts: {attempts}, backoff: {wait}s, max_backoff: {wait}s }}"),
        );
        if retry.is_some_and(|retry| retry.get("tolerance_seconds").is_some()) {
            self.notes.push("`tolerance_seconds` is not carried over: after downtime, the latest missed occurrence is sent however late it is, unless you set `catch_up: none`".into());
        }

        if trigger.get("request_transform").is_some_and(|it| changes_request(&it)) {
            self.leave_out("its `request_transform` is not carried over, and the receiver would get another request: write a `transform` in SQL, and set `url` and `headers`".into());
        }
        for (key, advice) in NOT_CARRIED_OVER {
            if trigger.get(key).is_some_and(|value| !matches!(value.text(), Ok(""))) {
                self.notes.push(format!("`{key}` is not carried over: {advice}"));
            }
        }
        Ok(())
    }

    fn add_headers(&mut self, trigger: &Part) -> Result<(), ConfigError> {
        let Some(headers) = trigger.get("headers") else { return Ok(()) };
        let mut lines = Vec::new();
        for header in headers.items()? {
            let name = header.require("name")?;
            match Route::check_header(name.text()?, "") {
                Ok(()) => lines.push(format!(
                    "  {}: {}",
                    text::quoted(name.text()?),
                    text_or_variable(&header, "value")?
                )),
                Err(error) => self.notes.push(format!(
                    "the header {} is not carried over: {error}",
                    text::quoted(name.text()?)
                )),
            }
        }
        if !lines.is_empty() {
            self.lines.push("headers:".into());
            self.lines.extend(lines);
        }
        Ok(())
    }
}

/// Hasura's console also saves a transform that has nothing in it.
fn changes_request(transform: &Part) -> bool {
    transform.node.entries().iter().any(|entry| {
        let Some(value) = transform.get(&entry.key) else { return false };
        match entry.key.as_str() {
            "version" | "template_engine" => false,
            "method" => !matches!(value.text(), Ok("POST")),
            _ => !value.items().is_ok_and(|items| items.is_empty()),
        }
    })
}

/// Reads `key`, or else the variable that `key_from_env` names.
fn text_or_variable(part: &Part, key: &str) -> Result<String, ConfigError> {
    let from_env = part.get(&format!("{key}_from_env")).or_else(|| part.get(key)?.get("from_env"));
    match from_env {
        Some(name) => Ok(text::quoted(&format!("${{{}}}", name.text()?))),
        None => Ok(text::template(part.require(key)?.text()?)),
    }
}

pub(super) fn cron_trigger(trigger: &Part) -> Result<Entry, ConfigError> {
    let mut entry = Entry::new("cron trigger", trigger)?;
    entry.set("cron", text::value(trigger.require("schedule")?.text()?));
    if let Some(payload) = trigger.get("payload") {
        entry.set("payload", text::json(&payload.node));
    }
    entry.add_destination(
        trigger,
        &RetryKeys { interval: "retry_interval_seconds", timeout: "timeout_seconds" },
    )?;
    Ok(entry)
}

/// Some columns of a table, or with `None`, all of them.
type Columns = Option<Vec<String>>;

fn columns(listed: Option<Part>) -> Result<Columns, ConfigError> {
    match listed {
        Some(listed) if !matches!(listed.text(), Ok("*")) => listed
            .items()?
            .iter()
            .map(|name| Ok(name.text()?.into()))
            .collect::<Result<_, _>>()
            .map(Some),
        _ => Ok(None),
    }
}

pub(super) fn event_trigger(
    EventTrigger { table, trigger, .. }: &EventTrigger,
) -> Result<Entry, ConfigError> {
    let mut entry = Entry::new("event trigger", trigger)?;
    entry.set("table", text::value(&table_name(table)?.to_string()));

    let definition = trigger.require("definition")?;
    let mut payloads = Vec::new();
    let mut watched = Some(Vec::new());
    for operation in OPERATIONS {
        let Some(keys) = definition.get(operation) else { continue };
        if operation == "update" {
            watched = columns(keys.get("columns"))?;
            if watched.as_ref().is_some_and(Vec::is_empty) {
                entry.notes.push("it watches no column, so updates are left out".into());
                continue;
            }
        }
        payloads.push((operation, columns(keys.get("payload"))?));
    }
    if payloads.is_empty() {
        entry.leave_out("it fires only when it is invoked by hand".into());
    }
    entry.set(
        "operations",
        format!(
            "[{}]",
            Vec::from_iter(payloads.iter().map(|(operation, _)| *operation)).join(", ")
        ),
    );
    if let Some(watched) = watched.as_ref().filter(|watched| !watched.is_empty()) {
        entry.set("columns", text::list(watched));
    }
    add_payload_columns(&mut entry, &payloads, &watched);

    entry.add_destination(
        trigger,
        &RetryKeys { interval: "interval_sec", timeout: "timeout_sec" },
    )?;
    if trigger.get("trigger_on_replication").is_some_and(|value| matches!(value.text(), Ok("true")))
    {
        entry.notes.push("`trigger_on_replication` is not carried over: changes that logical replication applies raise no event".into());
    }
    Ok(entry)
}

fn table_name(table: &Part) -> Result<QualifiedName, ConfigError> {
    if let Ok(name) = table.text() {
        return Ok(QualifiedName { schema: Some("public".into()), name: name.into() });
    }
    let schema = match table.get("schema") {
        Some(schema) => schema.text()?.into(),
        None => "public".into(),
    };
    Ok(QualifiedName { schema: Some(schema), name: table.require("name")?.text()?.into() })
}

/// Our `include` holds for every operation, and an update raises an event only if an included column has
/// changed. So it must list all that any operation sends or watches. Where that is more than an operation
/// should send, a transform takes the rest out again.
fn add_payload_columns(entry: &mut Entry, payloads: &[(&str, Columns)], watched: &Columns) {
    let needed = payloads.iter().map(|(_, columns)| columns.as_ref()).chain([watched.as_ref()]);
    let stored: Option<BTreeSet<&String>> =
        needed.collect::<Option<Vec<_>>>().map(|lists| lists.into_iter().flatten().collect());
    if let Some(stored) = stored.as_ref().filter(|stored| !stored.is_empty()) {
        entry.set(
            "include",
            text::list(&Vec::from_iter(stored.iter().map(|name| name.to_string()))),
        );
    }

    let mut narrower = Vec::new();
    for (operation, columns) in payloads {
        if let Some(columns) =
            columns.as_ref().filter(|columns| Some(BTreeSet::from_iter(*columns)) != stored)
        {
            let names = Vec::from_iter(columns.iter().map(|name| text::quoted(name)));
            narrower.push(format!("\"{}\": [{}]", operation.to_uppercase(), names.join(", ")));
        }
    }
    if narrower.is_empty() {
        return;
    }
    let by_operation = text::without_references(&literal(&format!("{{{}}}", narrower.join(", "))));
    entry.set("transform", "|");
    entry.lines.extend([
        "  SELECT jsonb_set(event, '{event,data}', jsonb_object_agg(side, (".into(),
        "    SELECT jsonb_object_agg(key, value) FROM jsonb_each(nullif(stored, 'null'))".into(),
        format!(
            "    WHERE ({by_operation}::jsonb -> (event #>> '{{event,op}}') ? key) IS NOT FALSE)))"
        ),
        "  FROM jsonb_each(event #> '{event,data}') sides (side, stored)".into(),
    ]);
    entry.notes.push("its `payload` columns are not the same for all that it sends and watches, so a `transform` picks them for each operation".into());
}
