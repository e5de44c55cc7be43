//! This module reads the rows of the SQL function `claim`. That returns a row for each event, then a
//! row with `progress` for each queue, and then one about the whole claim.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use graphpg_events_outbox::{
    ClaimedEvent, EventKind, KindColumns, Lease, Queue, Receipt, Traceparent,
};
use graphpg_events_pg::DatabaseError;
use postgres_types::{FromSql, Json};
use tokio_postgres::{Error, Row};

use crate::claim::{ClaimReply, Progress, QueueReply};

/// The leases last until `until`.
pub(crate) fn read_reply(rows: &[Row], until: Instant) -> Result<ClaimReply, DatabaseError> {
    let (last, rows) = rows.split_last().ok_or(DatabaseError::NoRow)?;
    let Json::<ClaimReply>(mut reply) = last.try_get("progress")?;
    let is_event =
        |row: &Row| matches!(row.try_get("progress"), Ok(None::<Json<serde::de::IgnoredAny>>));
    let (event_rows, queue_rows) = rows.split_at(rows.partition_point(is_event));
    let mut by_queue: HashMap<&str, Vec<&Row>> = HashMap::new();
    for row in event_rows {
        by_queue.entry(row.try_get("queue")?).or_default().push(row);
    }
    for row in queue_rows {
        let Json::<Progress>(progress) = row.try_get("progress")?;
        let queue = Queue::parse(&progress.queue, progress.is_endpoint);
        let mut events = Vec::new();
        if let Some(token) = progress.token {
            let rows = by_queue.remove(&*progress.queue).unwrap_or_default();
            events = read_events(&rows, &Lease::new(token, queue.clone(), until))?;
        }
        reply.queues.push(QueueReply { queue, events, progress });
    }
    Ok(reply)
}

/// Returns the events in the order in which to send them.
fn read_events(rows: &[&Row], lease: &Arc<Lease>) -> Result<Vec<ClaimedEvent>, Error> {
    let mut events: Vec<(Option<i64>, ClaimedEvent)> = Vec::with_capacity(rows.len());
    for row in rows {
        let mut cells = Cells { row, index: 1 };
        events
            .push((cells.next()?, read_event(cells, lease, events.last().map(|(_, last)| last))?));
    }
    events
        .sort_by_key(|(order_seq, event)| (*order_seq, event.receipt.deliver_at, event.receipt.id));
    Ok(events.into_iter().map(|(_, event)| event).collect())
}

/// Reads cells in turn. Looking each up by its name would slow delivery down.
struct Cells<'a> {
    row: &'a Row,
    index: usize,
}

impl<'a> Cells<'a> {
    fn next<T: FromSql<'a>>(&mut self) -> Result<T, Error> {
        self.index += 1;
        self.row.try_get(self.index)
    }
}

/// The cells are read in the order of the SQL type `claimed`.
fn read_event(
    mut cells: Cells<'_>,
    lease: &Arc<Lease>,
    previous: Option<&ClaimedEvent>,
) -> Result<ClaimedEvent, Error> {
    let (id, version, created_at) = (cells.next()?, cells.next()?, cells.next()?);
    let mut receipt = Receipt {
        id,
        lease: lease.clone(),
        version,
        deliver_at: cells.next()?,
        first_due: None,
        attempts: cells.next()?,
        was_attempted: cells.next()?,
        order_key: cells.next()?,
        size: cells.next::<i32>()?.unsigned_abs() as usize,
    };
    let kind = KindColumns {
        scheduled_for: cells.next()?,
        from_cron: cells.next()?,
        message_id: cells.next()?,
        event_type: cells.next()?,
        source: cells.next::<Option<&str>>()?.map(|source| share_source(source, previous)),
        is_raw: cells.next()?,
        content_type: cells.next()?,
        shaped_by: lease.queue.send_trigger.as_deref().map(String::from),
    };
    receipt.first_due = kind.scheduled_for.max(Some(created_at));
    let content =
        cells.next::<Option<&[u8]>>()?.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let table_version = cells.next()?;
    Ok(ClaimedEvent {
        receipt,
        created_at,
        kind: kind.into(),
        is_debounced: cells.next()?,
        skips_filter: cells.next()?,
        replayed_at: cells.next()?,
        traceparent: cells.next::<Option<&str>>()?.and_then(Traceparent::stored),
        table_version,
        content,
        body: None,
        parts: None,
        key: None,
    })
}

/// Neighbouring events mostly come from one table, so they share one copy of its name.
fn share_source(source: &str, previous: Option<&ClaimedEvent>) -> Arc<str> {
    match previous.map(|event| &event.kind) {
        Some(EventKind::RowChange { source: known }) if **known == *source => known.clone(),
        _ => source.into(),
    }
}
