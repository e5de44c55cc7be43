//! A filter says which events a list, a replay or a discard is about.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::{EndpointId, MessageId, Status, TenantId, WEBHOOKS};
use graphpg_events_pg::sql::literal;
use uuid::Uuid;

use crate::error::Error;
use crate::handle::{Admin, event_of_tenant};
use crate::input::Id;
use crate::scope::Scope;

/// An event matches if it passes every field that is set. A filter narrows a scope, and never
/// widens it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Filter {
    pub status: Option<Status>,
    /// The name of a trigger or a schedule, or `_webhooks` for tenants' events.
    pub trigger: Option<String>,
    pub tenant: Option<TenantId>,
    pub endpoint: Option<EndpointId>,
    pub message: Option<MessageId>,
    /// The earliest time of creation.
    pub since: Option<DateTime<Utc>>,
    /// Only rows that their trigger could not judge.
    pub unchecked: bool,
}

impl<S: Scope> Admin<S> {
    /// SQL that holds if the event `e` is in the scope and matches the filter.
    pub(crate) fn event_condition(&self, filter: &Filter) -> String {
        let mut terms = vec![self.event_in_scope()];
        if let Some(status) = filter.status {
            terms.push(format!("e.status = {}", literal(status.as_str())));
        }
        if let Some(id) = &filter.endpoint {
            terms.push(format!("e.endpoint_id = {}", literal(id.as_str())));
        }
        if let Some(id) = &filter.message {
            terms.push(format!("e.message_id = {}", literal(id.as_str())));
        }
        if let Some(name) = &filter.trigger {
            terms.push(format!("e.trigger_name = {}", literal(name)));
        }
        if let Some(tenant) = &filter.tenant {
            terms.push(event_of_tenant(tenant));
        }
        if filter.unchecked {
            terms.push("e.id IN (SELECT event_id FROM @schema@.unchecked)".into());
        }
        if let Some(since) = filter.since {
            // Ids start with their time, which lets an index do the work.
            terms.push(format!("e.id >= '{}'", id_before(since)));
            terms.push(format!("e.created_at >= '{}'", since.to_rfc3339()));
        }
        terms.join(" AND ")
    }

    /// Refuses a name or an id that nothing in the scope has, as an empty result would hide the
    /// mistake.
    pub async fn check_filter(&self, filter: &Filter) -> Result<(), Error> {
        if let Some(name) = &filter.trigger {
            let known = self.known_names().await?;
            if !known.contains(name) && name != WEBHOOKS {
                return Err(Error::UnknownName { name: name.clone(), known });
            }
        }
        if let Some(id) = &filter.endpoint {
            // An endpoint that was deleted still counts while it has events.
            let sql = format!(
                "SELECT FROM @schema@.endpoint WHERE id = $1 AND {}
                 UNION ALL
                 SELECT FROM (SELECT message_id FROM ONLY @schema@.event WHERE endpoint_id = $1 LIMIT 1) e WHERE {}",
                self.row_in_scope(),
                self.event_in_scope()
            );
            if !self.exists(&sql, &[id]).await? {
                return Err(Error::UnknownEndpoint(id.clone()));
            }
        }
        if let Some(id) = &filter.message {
            let sql =
                format!("SELECT FROM @schema@.message WHERE id = $1 AND {}", self.row_in_scope());
            if !self.exists(&sql, &[id]).await? {
                return Err(Error::UnknownId(Id::Message(id.clone())));
            }
        }
        Ok(())
    }
}

/// An id that sorts before that of every event made since a time. The first 48 of an id's 128 bits
/// are its milliseconds.
pub(crate) fn id_before(time: DateTime<Utc>) -> Uuid {
    let milliseconds = (time.timestamp_millis() - 1).max(0).unsigned_abs();
    Uuid::from_u128(u128::from(milliseconds) << 80)
}
