//! This module reads the rows of the SQL function `claim_events`. That function returns a row for
//! each event, and then a row with `progress` for each destination.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::DateTime;
use graphpg_events_outbox::{ClaimedEvent, EventKind, KindColumns, Lease, Receipt};
use graphpg_events_pg::DatabaseError;
use postgres_types::{Json, Timestamp};
use tokio_postgres::Row;

use super::finding::{ClaimReply, EventPosition};

pub(super) fn read_replies(
    rows: Vec<Row>,
    lease: &Arc<Lease>,
) -> Result<Vec<ClaimReply>, DatabaseError> {
    let Some(first) = rows.first() else { return Ok(Vec::new()) };
    let columns = Columns::of(first);
    let mut replies = Vec::new();
    let mut events_by_destination: HashMap<&str, Vec<ClaimedEvent>> = HashMap::new();
    for row in &rows {
        let events = events_by_destination.entry(row.try_get(columns.destination)?).or_default();
        match row.try_get(columns.progress)? {
            None => events.push(columns.read_event(row, lease, events.last())?),
            Some(Json(progress)) => {
                events.sort_by_key(|event| (event.order_seq, EventPosition::of(event)));
                replies.push(ClaimReply { events: std::mem::take(events), progress });
            }
        }
    }
    Ok(replies)
}

/// The index of each column. Looking a name up for each cell would slow delivery down, so the names
/// are looked up once for each claim.
struct Columns {
    destination: usize,
    id: usize,
    created_at: usize,
    deliver_at: usize,
    attempts: usize,
    was_attempted: usize,
    order_key: usize,
    order_seq: usize,
    size: usize,
    scheduled_for: usize,
    from_cron: usize,
    message_id: usize,
    event_type: usize,
    shaped_by: usize,
    source: usize,
    is_raw: usize,
    content_type: usize,
    content: usize,
    progress: usize,
}

impl Columns {
    fn of(row: &Row) -> Self {
        // A missing column gets an index past the end, so reading it returns an error.
        let index = |name: &str| {
            row.columns().iter().position(|column| column.name() == name).unwrap_or(row.len())
        };
        Self {
            destination: index("destination"),
            id: index("id"),
            created_at: index("created_at"),
            deliver_at: index("deliver_at"),
            attempts: index("attempts"),
            was_attempted: index("was_attempted"),
            order_key: index("order_key"),
            order_seq: index("order_seq"),
            size: index("size"),
            scheduled_for: index("scheduled_for"),
            from_cron: index("from_cron"),
            message_id: index("message_id"),
            event_type: index("event_type"),
            shaped_by: index("shaped_by"),
            source: index("source"),
            is_raw: index("is_raw"),
            content_type: index("content_type"),
            content: index("content"),
            progress: index("progress"),
        }
    }

    fn read_event(
        &self,
        row: &Row,
        lease: &Arc<Lease>,
        previous: Option<&ClaimedEvent>,
    ) -> Result<ClaimedEvent, DatabaseError> {
        let source: Option<&str> = row.try_get(self.source)?;
        let content: Option<&[u8]> = row.try_get(self.content)?;
        let kind = KindColumns {
            scheduled_for: row.try_get(self.scheduled_for)?,
            from_cron: row.try_get(self.from_cron)?,
            message_id: row.try_get(self.message_id)?,
            event_type: row.try_get(self.event_type)?,
            shaped_by: row.try_get(self.shaped_by)?,
            source: source.map(|source| share_source(source, previous)),
            is_raw: row.try_get(self.is_raw)?,
            content_type: row.try_get(self.content_type)?,
        };
        let created_at = row.try_get(self.created_at)?;
        // An operator may have put the event first by setting '-infinity'.
        let deliver_at = match row.try_get(self.deliver_at)? {
            Timestamp::Value(due) => DateTime::UNIX_EPOCH.max(due),
            _ => DateTime::UNIX_EPOCH,
        };
        Ok(ClaimedEvent {
            receipt: Receipt {
                id: row.try_get(self.id)?,
                lease: lease.clone(),
                attempts: row.try_get(self.attempts)?,
                was_attempted: row.try_get(self.was_attempted)?,
                order_key: row.try_get(self.order_key)?,
                size: row.try_get::<_, i32>(self.size)?.unsigned_abs() as usize,
                pending_since: deliver_at.min(created_at),
            },
            created_at,
            deliver_at,
            order_seq: row.try_get(self.order_seq)?,
            kind: kind.into(),
            content: content.map(|bytes| String::from_utf8_lossy(bytes).into_owned()),
            body: None,
            send_by: None,
        })
    }
}

/// Neighbouring events mostly come from one table, so they share one copy of its name.
fn share_source(source: &str, previous: Option<&ClaimedEvent>) -> Arc<str> {
    match previous.map(|event| &event.kind) {
        Some(EventKind::RowChange { source: known }) if **known == *source => known.clone(),
        _ => source.into(),
    }
}
