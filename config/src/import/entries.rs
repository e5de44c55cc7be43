//! This file translates one of Hasura's event triggers or cron triggers into the keys of ours.

use std::collections::BTreeSet;

use graphpg_events_dispatcher::Route;
use graphpg_events_pg::sql::literal;
use graphpg_events_shape::QualifiedName;

use super::metadata::{EventTrigger, Part};
use super::request::Request;
use super::sql::SqlWriter;
use super::text;
use crate::error::ConfigError;

const OPERATIONS: [&str; 3] = ["insert", "update", "delete"];

/// The keys that have no counterpart here, each with what to do about it.
const NOT_CARRIED_OVER: [(&str, &str); 3] = [
    ("response_transform", "`reply_must_match` can check a reply's body"),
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

    /// Adds the keys that event triggers and cron triggers have in common. `narrowing` is a query that takes columns out
    /// of the event.
    fn add_destination(
        &mut self,
        trigger: &Part,
        retry_keys: &RetryKeys,
        narrowing: Option<String>,
    ) -> Result<(), ConfigError> {
        let event = if narrowing.is_some() { "narrowed.body" } else { "event" };
        let request = self.request(trigger, &SqlWriter { event });
        let mut url = text::value(&request.url);
        if !request.replaces_webhook {
            url = text::joined(&text_or_variable(trigger, "webhook")?, &url);
        }
        self.set("url", url);
        if let Some(method) = &request.method {
            self.set("method", text::value(method));
        }
        self.set("format", "hasura");
        self.add_headers(trigger, &request)?;
        self.add_transform(request, event, narrowing);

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

        for (key, advice) in NOT_CARRIED_OVER {
            if trigger.get(key).is_some_and(|value| !matches!(value.text(), Ok(""))) {
                self.notes.push(format!("`{key}` is not carried over: {advice}"));
            }
        }
        Ok(())
    }

    fn request(&mut self, trigger: &Part, writer: &SqlWriter) -> Request {
        let Some(transform) = trigger.get("request_transform") else { return Request::default() };
        let webhook = trigger.get("webhook");
        let webhook = webhook.as_ref().and_then(|webhook| webhook.text().ok());
        Request::translate(&transform, webhook, writer).unwrap_or_else(|what| {
            self.leave_out(format!(
                "its `request_transform` has {what}, which is not translated: write a `transform` in SQL"
            ));
            Request::default()
        })
    }

    fn add_transform(&mut self, request: Request, event: &str, narrowing: Option<String>) {
        let query = match (request.body, narrowing) {
            (None, None) if request.columns.is_empty() => return,
            (None, Some(narrowing)) if request.columns.is_empty() => narrowing,
            (body, narrowing) => {
                // One column of JSON alone would be taken for the body, so that is always there.
                let body = body.unwrap_or_else(|| event.into());
                let columns = [format!("{body} AS body")].into_iter().chain(request.columns);
                let from = narrowing.map(|query| format!("\nFROM ({query}) narrowed (body)"));
                format!(
                    "SELECT {}{}",
                    Vec::from_iter(columns).join(",\n"),
                    from.unwrap_or_default()
                )
            }
        };
        self.set("transform", "|");
        self.lines.extend(text::without_references(&query).lines().map(|line| format!("  {line}")));
    }

    fn add_headers(&mut self, trigger: &Part, request: &Request) -> Result<(), ConfigError> {
        let mut headers = Vec::new();
        for header in
            trigger.get("headers").map(|list| list.items()).transpose()?.unwrap_or_default()
        {
            let name = header.require("name")?.text()?.to_owned();
            if !request.removed_headers.iter().any(|removed| removed.eq_ignore_ascii_case(&name)) {
                headers.push((name, text_or_variable(&header, "value")?));
            }
        }
        headers
            .extend(request.headers.iter().map(|(name, value)| (name.clone(), text::value(value))));
        let mut lines = Vec::new();
        for (name, value) in headers {
            let quoted = text::quoted(&name);
            match Route::check_header(&name, "") {
                Ok(()) => lines.push(format!("  {quoted}: {value}")),
                Err(error) => {
                    self.notes.push(format!("the header {quoted} is not carried over: {error}"))
                }
            }
        }
        if !lines.is_empty() {
            self.lines.push("headers:".into());
            self.lines.extend(lines);
        }
        Ok(())
    }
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
        None,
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
    let narrowing = add_payload_columns(&mut entry, &payloads, &watched);

    entry.add_destination(
        trigger,
        &RetryKeys { interval: "interval_sec", timeout: "timeout_sec" },
        narrowing,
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
/// should send, this returns a query that takes the rest out again.
fn add_payload_columns(
    entry: &mut Entry,
    payloads: &[(&str, Columns)],
    watched: &Columns,
) -> Option<String> {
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
        return None;
    }
    entry.notes.push("its `payload` columns are not the same for all that it sends and watches, so a `transform` picks them for each operation".into());
    let by_operation = literal(&format!("{{{}}}", narrower.join(", ")));
    Some(format!(
        "SELECT jsonb_set(event, '{{event,data}}', jsonb_object_agg(side, (
  SELECT jsonb_object_agg(key, value) FROM jsonb_each(nullif(stored, 'null'))
  WHERE ({by_operation}::jsonb -> (event #>> '{{event,op}}') ? key) IS NOT FALSE)))
FROM jsonb_each(event #> '{{event,data}}') sides (side, stored)"
    ))
}
