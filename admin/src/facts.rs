//! Facts are the labelled lines that describe an event or a message, in a terminal or on a page.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, Status, TenantId};

use crate::detail::EventDetail;
use crate::input::Id;
use crate::skips;
use crate::summary::MessageSummary;
use crate::text::{relative, time};
use crate::waiting::Wait;

pub struct Fact {
    pub label: &'static str,
    pub value: FactValue,
}

/// A value keeps its type, so that a page can link it or colour it.
pub enum FactValue {
    Id(Id),
    Status(Status),
    /// A trigger or a schedule.
    Destination(String),
    /// A deleted endpoint has no URL.
    Endpoint {
        id: EndpointId,
        url: Option<String>,
    },
    Tenant(TenantId),
    Time(DateTime<Utc>),
    Text(String),
    /// Words that end in a time.
    TextAndTime(String, DateTime<Utc>),
}

impl fmt::Display for FactValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Status(status) => f.write_str(status.as_str()),
            Self::Endpoint { id, url } => {
                write!(f, "{id} ({})", url.as_deref().unwrap_or("deleted"))
            }
            Self::Tenant(tenant) => tenant.fmt(f),
            Self::Time(at) => write!(f, "{} ({})", time(*at), relative(*at, Utc::now())),
            Self::TextAndTime(text, at) => write!(f, "{text}{}", time(*at)),
            Self::Destination(text) | Self::Text(text) => f.write_str(text),
        }
    }
}

/// Leaves out the labels that have no value.
fn facts<const N: usize>(values: [(&'static str, Option<FactValue>); N]) -> Vec<Fact> {
    values.into_iter().filter_map(|(label, value)| Some(Fact { label, value: value? })).collect()
}

fn test(is_test: bool) -> Option<FactValue> {
    is_test.then(|| FactValue::Text("sent on request, to one endpoint".into()))
}

fn waits(wait: &Wait) -> FactValue {
    match wait.until() {
        Some(until) => FactValue::TextAndTime(wait.to_string(), until),
        None => FactValue::Text(wait.to_string()),
    }
}

impl EventDetail {
    pub fn facts(&self) -> Vec<Fact> {
        let event = &self.event;
        let destination = match &event.endpoint_id {
            Some(id) => FactValue::Endpoint { id: id.clone(), url: event.endpoint_url.clone() },
            None => FactValue::Destination(event.trigger_name.clone()),
        };
        let mut attempts = event.attempts_ever.to_string();
        if event.attempts_ever != u64::from(event.attempts.unsigned_abs()) {
            attempts += &format!(", of which {} since its last replay", event.attempts);
        }
        let first_of_key = match self.waits {
            Some(Wait::BehindItsKey { event_id }) => Some(FactValue::Id(Id::Event(event_id))),
            _ => None,
        };
        let merged_into =
            event.merged_into_message.clone().map(Id::Message).or(event.merged_into.map(Id::Event));
        facts([
            ("Event", Some(FactValue::Id(Id::Event(event.id)))),
            ("Status", Some(FactValue::Status(event.status))),
            (
                "Skipped",
                event.skip_reason.map(|reason| FactValue::Text(skips::describe(reason).into())),
            ),
            ("Merged into", merged_into.map(FactValue::Id)),
            ("Waits", self.waits.as_ref().map(waits)),
            ("Behind", first_of_key),
            ("Destination", Some(destination)),
            ("Shard", event.shard.clone().map(FactValue::Text)),
            ("Tenant", event.tenant_id.clone().map(FactValue::Tenant)),
            ("Message", event.message_id.clone().map(|id| FactValue::Id(Id::Message(id)))),
            ("Type", event.event_type.clone().map(FactValue::Text)),
            ("Test", test(event.is_test)),
            ("Row", event.op.is_some().then(|| FactValue::Text(event.about()))),
            (
                "Trace",
                event
                    .traceparent
                    .as_ref()
                    .and_then(|it| it.split('-').nth(1))
                    .map(|id| FactValue::Text(id.into())),
            ),
            ("Created", Some(FactValue::Time(event.created_at))),
            ("Due", event.deliver_at.map(FactValue::Time)),
            ("Attempts", Some(FactValue::Text(attempts))),
            ("Last error", event.last_error.clone().map(FactValue::Text)),
        ])
    }
}

impl MessageSummary {
    pub fn facts(&self) -> Vec<Fact> {
        let options = &self.options;
        let debounce =
            options.debounce_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        facts([
            ("Message", Some(FactValue::Id(Id::Message(self.id.clone())))),
            ("Tenant", Some(FactValue::Tenant(self.tenant_id.clone()))),
            ("Type", Some(FactValue::Text(self.event_type.clone()))),
            ("Test", test(self.is_test)),
            ("Idempotency key", self.idempotency_key.clone().map(FactValue::Text)),
            ("Tags", (!options.tags.is_empty()).then(|| FactValue::Text(options.tags.join(", ")))),
            ("Ordering key", options.ordering_key.clone().map(FactValue::Text)),
            (
                "Debounce",
                debounce.map(|wait| FactValue::Text(humantime::format_duration(wait).to_string())),
            ),
            ("Created", Some(FactValue::Time(self.created_at))),
            ("Deliver at", options.deliver_at.map(FactValue::Time)),
            (
                "Cancelled",
                options
                    .is_cancelled
                    .then(|| FactValue::Text("what had not begun to go out was withdrawn".into())),
            ),
        ])
    }
}
