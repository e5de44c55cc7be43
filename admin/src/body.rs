//! This makes the body of one event or message, as it would be sent now: in its endpoint's payload version, and
//! with the row changes that were merged into it.

use chrono::{DateTime, Utc};
use graphpg_events_bodies::BodyMaker;
use graphpg_events_capture::{Role, describe};
use graphpg_events_outbox::{
    BodyKind, EndpointId, EventId, EventKind, KindColumns, MessageId, Parts, Traceparent,
    Transformed, WEBHOOKS,
};
use graphpg_events_pg::DatabaseError;
use graphpg_events_shape::body::Table;
use graphpg_events_shape::{BodySettings, Format, StoredEvent};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::handle::Admin;
use crate::scope::Scope;

const TRANSFORM_NOTE: &str =
    "A transform decides this body at each attempt, so the receiver may have got another.";
const TEXT_NOTE: &str = "It is not JSON, so it is shown here as a JSON string.";
const BATCH_NOTE: &str = "It is sent as a member of a JSON array.";
const LINES_NOTE: &str = "It is sent as a line among others.";
const VARIANTS_NOTE: &str = "Its endpoints get different bodies, and this one is in no version. `show` gives each event's own.";

/// Each can take two transforms to make.
const MAX_VARIANTS: usize = 20;

#[derive(Debug, Serialize)]
pub struct Body {
    #[serde(rename = "body")]
    pub json: Option<Box<RawValue>>,
    /// Why there is no body.
    #[serde(rename = "body_error", skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// How the receiver's body can differ from this one.
    #[serde(rename = "body_note", skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The payload version that it is in.
    #[serde(rename = "body_version", skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// If a message's endpoints get different bodies, these are those, each with its endpoints.
    #[serde(skip)]
    pub variants: Vec<(Vec<EndpointId>, Body)>,
    /// There is none without a body, or for a queue.
    #[serde(skip)]
    pub request: Option<BodyRequest>,
}

/// A request that carries only this body, without the headers and the URL, which may hold secrets.
#[derive(Debug)]
pub struct BodyRequest {
    pub method: String,
    pub content_type: String,
    pub webhook_id: String,
    /// Exactly what is signed and sent.
    pub text: String,
}

/// The endpoints that get the same body of a message.
#[derive(Deserialize)]
struct Variant {
    version: Option<String>,
    /// The event of one of them, unless they have all missed the message.
    event_id: Option<EventId>,
    endpoints: Vec<EndpointId>,
}

impl Body {
    fn new(made: Result<String, String>, notes: &[&str]) -> Self {
        let note = (!notes.is_empty()).then(|| notes.join(" "));
        let made =
            made.and_then(|json| RawValue::from_string(json).map_err(|error| error.to_string()));
        let error = made.as_ref().err().cloned();
        Self { json: made.ok(), error, note, version: None, variants: Vec::new(), request: None }
    }

    /// Takes out what tells of our side.
    pub(crate) fn redact(&mut self) {
        self.note = None;
        if let Some(error) = &mut self.error {
            *error = "it is not available".into();
        }
        for (_, body) in &mut self.variants {
            body.redact();
        }
    }
}

/// What is stored of a body.
#[derive(Deserialize)]
pub(crate) struct Content {
    /// A message as a whole has the nil id.
    #[serde(default)]
    pub id: EventId,
    created_at: DateTime<Utc>,
    attempts: i32,
    traceparent: Option<String>,
    #[serde(flatten, deserialize_with = "kind_from_columns")]
    pub kind: EventKind,
    /// The trigger or schedule that raised it, if one did.
    trigger: Option<String>,
    pub content: Option<String>,
    #[serde(default)]
    is_deleted: bool,
}

fn kind_from_columns<'de, D: Deserializer<'de>>(row: D) -> Result<EventKind, D::Error> {
    KindColumns::deserialize(row).map(EventKind::from)
}

impl Content {
    pub(crate) fn trigger_name(&self) -> &str {
        self.trigger.as_deref().unwrap_or(WEBHOOKS)
    }

    /// Whether its `data` holds a row or a schedule's payload beside other fields.
    pub(crate) fn has_envelope(&self) -> bool {
        matches!(
            self.kind,
            EventKind::RowChange { .. }
                | EventKind::RowMessage { .. }
                | EventKind::Scheduled { .. }
        )
    }

    pub(crate) fn stored<'a>(
        &'a self,
        table: Option<&'a Table>,
        settings: &'a BodySettings,
    ) -> StoredEvent<'a> {
        StoredEvent {
            id: self.id,
            created_at: self.created_at,
            attempts: self.attempts,
            traceparent: self.traceparent.as_deref().and_then(Traceparent::stored),
            trigger_name: self.trigger_name(),
            kind: &self.kind,
            content: self.content.as_deref(),
            table: table.map(Ok),
            settings,
        }
    }
}

impl<S: Scope> Admin<S> {
    /// The caller must have found the event or the message in its scope. A message as a whole has the nil id.
    pub(crate) async fn body(
        &self,
        id: EventId,
        message: Option<&MessageId>,
    ) -> Result<Option<Body>, DatabaseError> {
        let Some(message) = message else { return self.body_in(None, id, None).await };
        let sql = format!("{} LIMIT {MAX_VARIANTS}", include_str!("sql/variants.sql"));
        let mut variants = Vec::new();
        for Variant { version, event_id, endpoints } in
            self.rows(&sql, &[&id, message, &(id == EventId::default())]).await?
        {
            let body =
                self.body_in(version.as_deref(), event_id.unwrap_or(id), Some(message)).await?;
            variants.extend(body.map(|body| (endpoints, Body { version, ..body })));
        }
        if variants.len() == 1 {
            return Ok(variants.pop().map(|(_, body)| body));
        }
        let Some(mut body) = self.body_in(None, id, Some(message)).await? else { return Ok(None) };
        if !variants.is_empty() {
            body.note = Some(VARIANTS_NOTE.into());
        }
        Ok(Some(Body { variants, ..body }))
    }

    async fn body_in(
        &self,
        version: Option<&str>,
        id: EventId,
        message: Option<&MessageId>,
    ) -> Result<Option<Body>, DatabaseError> {
        let config = &self.config;
        let largest = config.claimer.largest_content as i64;
        let sql = include_str!("sql/content.sql");
        let found = self.rows::<Content>(sql, &[&id, &message, &largest]).await?.pop();
        let Some(content) = found else { return Ok(None) };
        if content.is_deleted {
            return Ok(Some(Body::new(
                Err("it was deleted after `payload_retention`".into()),
                &[],
            )));
        }

        let name = content.trigger_name();
        let mut table = None;
        if let EventKind::RowChange { source } | EventKind::RowMessage { source, .. } =
            &content.kind
        {
            table = self.table(name, source).await?;
            if table.is_none() {
                let reason = format!("the configuration file has no trigger {name} to shape it by");
                return Ok(Some(Body::new(Err(reason), &[])));
            }
        }
        let destination = if message.is_some() { WEBHOOKS } else { name };
        let settings = config.bodies.get(destination).cloned().unwrap_or_default();
        let stored = content.stored(table.as_ref(), &settings);

        let maker = self.body_maker();
        let mut made = maker.bodies(&[stored]).await?;
        let mut has_transform = config.transforms.contains_key(name);
        if let Some(version) = version {
            if !config.claimer.versions.iter().any(|known| known == version) {
                let reason = format!("the configuration file has no payload version {version}");
                return Ok(Some(Body::new(Err(reason), &[])));
            }
            maker.in_version(version, &mut made).await?;
            has_transform |= config.version_transform(version).is_some();
        }

        let mut notes = Vec::from_iter(has_transform.then_some(TRANSFORM_NOTE));
        let request =
            made.last().and_then(|made| self.request_for(destination, &content, version, made));
        let (mut made, mut kind) = (made.pop(), BodyKind::Json);
        let described;
        if let Some(Transformed::Request(body, parts)) = made {
            (made, kind, described) =
                (Some(Transformed::Result(body)), parts.body, describe_parts(&parts));
            notes.extend((!described.is_empty()).then_some(&*described));
        }
        let made = match made {
            _ if kind == BodyKind::Absent => Err("its request has none".into()),
            Some(Transformed::Result(text))
                if serde_json::from_str::<&RawValue>(&text).is_err() =>
            {
                notes.push(TEXT_NOTE);
                Ok(serde_json::Value::from(text).to_string())
            }
            Some(Transformed::Result(json)) => Ok(json),
            Some(Transformed::Failed { error, .. }) => Err(error.to_string()),
            _ => Err("the transform returns nothing for it, so it is skipped".into()),
        };
        if settings.is_batched {
            notes.push(if kind == BodyKind::Text { LINES_NOTE } else { BATCH_NOTE });
        }
        Ok(Some(Body { request, ..Body::new(made, &notes) }))
    }

    fn request_for(
        &self,
        destination: &str,
        content: &Content,
        version: Option<&str>,
        made: &Transformed,
    ) -> Option<BodyRequest> {
        let (settings, configured) = (
            self.config.bodies.get(destination)?,
            self.config.dispatcher.destinations.get(destination),
        );
        let (text, parts) = match made {
            _ if configured.is_some_and(|it| it.queue.is_some()) => return None,
            Transformed::Result(text) => (text, &Parts::default()),
            Transformed::Request(text, parts) => (text, &**parts),
            _ => return None,
        };
        let text = match (parts.body, settings.is_batched) {
            (BodyKind::Absent, _) => return None,
            (_, false) => text.clone(),
            (BodyKind::Json, true) => format!("[{text}]"),
            (BodyKind::Text, true) => format!("{}\n", text.strip_suffix('\n').unwrap_or(text)),
        };
        let is_as_given = settings.format == Format::Bare
            && version.is_none_or(|it| self.config.version_transform(it).is_none());
        let content_type = match &content.kind {
            EventKind::RawMessage { content_type, .. } if is_as_given => content_type.clone(),
            _ => parts.content_type.clone(),
        };
        let method = configured.map_or("POST", |it| it.route.method.as_str());
        Some(BodyRequest {
            method: parts.method.as_deref().unwrap_or(method).to_uppercase(),
            content_type: content_type
                .unwrap_or(settings.format.content_type(settings.is_batched).into()),
            webhook_id: content
                .kind
                .message_id()
                .map_or(content.id.to_string(), ToString::to_string),
            text,
        })
    }

    /// How a trigger's changes to `source` are shaped. There is no way if the file lacks the trigger, because
    /// without its rules an omitted column would show.
    pub(crate) async fn table(
        &self,
        trigger: &str,
        source: &str,
    ) -> Result<Option<Table>, DatabaseError> {
        let Some(trigger) = self.config.trigger(trigger) else { return Ok(None) };
        describe(&self.database, &self.config.capture.rules, trigger, Some(source)).await
    }

    /// It runs transforms where the engine would.
    pub(crate) fn body_maker(&self) -> BodyMaker {
        let is_citus = self.config.capture.role == Role::Coordinator;
        let database = if is_citus { self.directory.home() } else { &self.database };
        BodyMaker::new(self.config.clone(), database.clone(), self.directory.clone())
    }
}

/// The values of the query and of the headers are left out, since one may be a credential.
fn describe_parts(parts: &Parts) -> String {
    let names =
        |pairs: &[(String, String)]| Vec::from_iter(pairs.iter().map(|(name, _)| name.clone()));
    let described = [
        ("method", Vec::from_iter(parts.method.clone())),
        ("path", parts.path.clone()),
        ("query", names(&parts.query)),
        ("headers", names(&parts.headers)),
        ("content type", Vec::from_iter(parts.content_type.clone())),
        ("key", Vec::from_iter(parts.key.clone())),
    ];
    let set = described.iter().filter(|(_, values)| !values.is_empty());
    let set = Vec::from_iter(set.map(|(part, values)| match &values[..] {
        [only] => format!("the {part} {only:?}"),
        several => format!("the {part} {several:?}"),
    }));
    if set.is_empty() { String::new() } else { format!("It also sets {}.", set.join(", ")) }
}
