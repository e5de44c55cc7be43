//! Facts are the labelled lines that describe an event or a message, in a terminal or on a page.

use std::fmt;

use graphpg_events_outbox::Status;

use crate::input::Id;
use crate::summary::{EventSummary, MessageSummary};
use crate::text::time;

pub struct Fact {
    pub label: &'static str,
    pub value: FactValue,
}

/// A value keeps its type, so that a page can link an id and colour a status.
pub enum FactValue {
    Id(Id),
    Status(Status),
    Text(String),
}

impl fmt::Display for FactValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Status(status) => f.write_str(status.as_str()),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl Fact {
    fn id(label: &'static str, id: Id) -> Self {
        Self { label, value: FactValue::Id(id) }
    }

    fn text(label: &'static str, text: impl ToString) -> Self {
        Self { label, value: FactValue::Text(text.to_string()) }
    }
}

impl EventSummary {
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![
            Fact::id("Event", Id::Event(self.id)),
            Fact { label: "Status", value: FactValue::Status(self.status) },
            Fact::text("Destination", self.destination()),
        ];
        if let Some(tenant) = &self.tenant_id {
            facts.push(Fact::text("Tenant", tenant));
        }
        if let Some(id) = &self.message_id {
            facts.push(Fact::id("Message", Id::Message(id.clone())));
        }
        if let Some(event_type) = &self.event_type {
            facts.push(Fact::text("Type", event_type));
        }
        facts.push(Fact::text("Created", time(self.created_at)));
        if let Some(due) = self.deliver_at {
            facts.push(Fact::text("Due", time(due)));
        }
        facts.push(Fact::text("Attempts", self.attempts));
        if let Some(error) = &self.last_error {
            facts.push(Fact::text("Last error", error));
        }
        facts
    }
}

impl MessageSummary {
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![
            Fact::id("Message", Id::Message(self.id.clone())),
            Fact::text("Tenant", &self.tenant_id),
            Fact::text("Type", &self.event_type),
        ];
        if let Some(key) = &self.idempotency_key {
            facts.push(Fact::text("Idempotency key", key));
        }
        facts.push(Fact::text("Created", time(self.created_at)));
        facts
    }
}
