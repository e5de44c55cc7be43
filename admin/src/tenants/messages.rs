//! This lists a tenant's messages, from the newest back.

use chrono::{DateTime, Utc};
use graphpg_events_outbox::MessageId;
use graphpg_events_pg::sql::{literal, text_array};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::error::Error;
use crate::handle::Admin;
use crate::input::{BadInput, Id};
use crate::message_options::{Candidates, JOIN_OPTIONS, MessageOptions, OPTION_COLUMNS};
use crate::page::{Page, Paging};
use crate::scope::SelfService;
use crate::skips::SKIP_REASON;

#[derive(Debug, Clone, Deserialize)]
pub struct TenantMessage {
    #[serde(rename = "message_id")]
    pub id: MessageId,
    pub event_type: String,
    pub idempotency_key: Option<String>,
    pub channels: Option<Vec<String>>,
    #[serde(flatten)]
    pub options: MessageOptions,
    pub created_at: DateTime<Utc>,
    /// The trigger that made it from a row, if one did.
    pub shaped_by: Option<String>,
    /// Whether that trigger's transform has kept it from its endpoints, which is not known until one has had its turn. A
    /// portal token does not show a message before its `deliver_at` either, or one that was withdrawn from every endpoint.
    pub is_hidden: Option<bool>,
    /// The `data` that its endpoints get, once [`Admin::add_payloads`] has found that.
    #[serde(skip)]
    pub payload: Option<Box<RawValue>>,
}

impl TenantMessage {
    /// Where a list goes on after this message.
    pub(super) fn position(&self) -> String {
        format!("{}.{}", self.id, self.created_at.timestamp_micros())
    }
}

/// A message matches if it passes every field that is set.
#[derive(Debug, Clone, Default)]
pub struct MessageSearch {
    pub since: Option<DateTime<Utc>>,
    pub before: Option<DateTime<Utc>>,
    pub channel: Option<String>,
    pub tag: Option<String>,
    pub event_types: Vec<String>,
}

impl MessageSearch {
    /// SQL that holds if the time in `column` is in the range.
    pub(super) fn in_range(&self, column: &str) -> String {
        let mut terms = vec!["true".to_owned()];
        terms.extend(self.since.map(|since| format!("{column} >= '{}'", since.to_rfc3339())));
        terms.extend(self.before.map(|before| format!("{column} < '{}'", before.to_rfc3339())));
        terms.join(" AND ")
    }

    /// SQL that holds if the row `r`, which has [`Admin::message_columns`], matches in all but its time.
    pub(super) fn condition(&self) -> String {
        let mut terms = vec!["r.message_id IS NOT NULL AND r.is_hidden IS NOT TRUE".to_owned()];
        terms.extend(
            self.channel
                .as_deref()
                .map(|channel| format!("{} = ANY (r.channels)", literal(channel))),
        );
        terms.extend(self.tag.as_deref().map(|tag| format!("{} = ANY (r.tags)", literal(tag))));
        if !self.event_types.is_empty() {
            terms.push(format!("r.event_type = ANY ({})", text_array(&self.event_types)));
        }
        terms.join(" AND ")
    }
}

/// SQL for a time as the part of a position that [`split_position`] reads.
pub(crate) fn as_microseconds(column: &str) -> String {
    format!("coalesce(extract(epoch FROM {column}) * 1000000, 0)::bigint")
}

/// Reads a position that is an id, a dot and a time. The time is returned as SQL.
pub fn split_position(position: &str) -> Result<(&str, String), BadInput> {
    let (id, microseconds) = position.split_once('.').ok_or(BadInput::Position)?;
    // No later time has a year of four digits.
    let microseconds =
        microseconds.parse().ok().filter(|count| (0..250_000_000_000_000_000).contains(count));
    let time = microseconds.and_then(DateTime::from_timestamp_micros).ok_or(BadInput::Position)?;
    Ok((id, format!("'{}'", time.to_rfc3339())))
}

impl Admin<SelfService> {
    /// The columns of a [`TenantMessage`], from the message `m` and its options `o`. An event that was filtered or
    /// merged does not tell what the trigger's transform makes of its message.
    pub(super) fn message_columns(&self) -> String {
        let (is_limited, has_transform) =
            (self.scope.is_limited, self.has_transform("m.shaped_by"));
        format!(
            "m.id AS message_id, m.event_type, m.idempotency_key, m.created_at, m.size, m.shaped_by, o.channels, {OPTION_COLUMNS},
            CASE WHEN {is_limited} AND (o.deliver_at > now()
                OR o.is_cancelled AND (SELECT true FROM @schema@.event e WHERE e.message_id = m.id LIMIT 1) IS NULL) THEN true
            WHEN m.shaped_by IS NULL THEN false ELSE (
                SELECT CASE
                    WHEN bool_or(e.attempted_at IS NOT NULL
                        OR (SELECT true FROM @schema@.earlier_attempt WHERE event_id = e.id AND status_code IS NOT NULL LIMIT 1)) THEN false
                    WHEN bool_or({SKIP_REASON} = 'transform') THEN true
                    -- Without the row, the transform can no longer be asked.
                    WHEN o.is_expunged AND {has_transform} THEN true END
                FROM @schema@.event e WHERE e.message_id = m.id) END AS is_hidden"
        )
    }

    pub async fn message_page(
        &self,
        search: &MessageSearch,
        paging: &Paging,
    ) -> Result<Page<TenantMessage>, Error> {
        let candidates = self.candidates(search.tag.as_deref()).await?;
        let source = self.messages_after(
            &candidates,
            &search.in_range("created_at"),
            paging.after.as_deref(),
        )?;
        let mut page = self.read_page(&source, &search.condition(), paging.limit).await?;
        self.drop_hidden(&mut page.items, |message| message).await?;
        Ok(page)
    }

    /// SQL for the tenant's messages in a `range` that follow a position, from the newest back.
    pub(super) fn messages_after(
        &self,
        candidates: &Candidates,
        range: &str,
        position: Option<&str>,
    ) -> Result<String, BadInput> {
        let mut range = format!("{} AND {range}", self.row_in_scope());
        if let Some(position) = position {
            let (id, time) = split_position(position)?;
            range += &format!(
                " AND created_at <= {time} AND (created_at < {time} OR id < {})",
                literal(id)
            );
        }
        Ok(format!(
            "SELECT id || '.' || {} AS position, {}, missed_by FROM {} m {JOIN_OPTIONS} WHERE {range} ORDER BY created_at DESC, id DESC",
            as_microseconds("created_at"),
            self.message_columns(),
            candidates.messages()
        ))
    }

    /// Finds a message by its id, or else by its idempotency key.
    pub async fn message(&self, id_or_key: &str) -> Result<TenantMessage, Error> {
        let of_tenant = format!(
            "SELECT {} FROM @schema@.message m {JOIN_OPTIONS} WHERE",
            self.message_columns()
        );
        // `|| ''` keeps the first part from reading all of the tenant's messages.
        let sql = format!(
            "{of_tenant} id = $2 AND tenant_id || '' = $1 UNION ALL {of_tenant} tenant_id = $1 AND idempotency_key = $2 LIMIT 1"
        );
        let mut found = self.rows(&sql, &[self.id(), &id_or_key]).await?;
        self.drop_hidden(&mut found, |message| message).await?;
        found.pop().ok_or_else(|| Error::UnknownId(Id::Message(id_or_key.into())))
    }

    /// Clears each of these references that leads to a message which the tenant may not know of.
    pub(crate) async fn forget_hidden<'a>(
        &self,
        references: impl Iterator<Item = &'a mut Option<MessageId>>,
    ) -> Result<(), Error> {
        let references = Vec::from_iter(references.filter(|id| id.is_some()));
        if references.is_empty() {
            return Ok(());
        }
        let sql = format!(
            "SELECT {} FROM @schema@.message m {JOIN_OPTIONS} WHERE id = ANY ($2) AND tenant_id || '' = $1",
            self.message_columns()
        );
        let ids = Vec::from_iter(references.iter().filter_map(|id| id.as_ref()));
        let mut shown: Vec<TenantMessage> = self.rows(&sql, &[self.id(), &ids]).await?;
        self.drop_hidden(&mut shown, |message| message).await?;
        for reference in references {
            reference.take_if(|id| shown.iter().all(|message| message.id != *id));
        }
        Ok(())
    }
}
