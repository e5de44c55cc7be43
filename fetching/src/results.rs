//! This file ends the attempts at fetched events, with the results that are reported or with a timeout. A result counts
//! only while its event is still in the lease that it was fetched under. So a late one, or a repeat, changes nothing.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use graphpg_events_dispatcher::{FetchedEvent, Report};
use graphpg_events_outbox::{
    EndpointId, EventId, Lease, LeaseToken, Outcome, Queue, Receipt, Traceparent, Verdict,
};
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{NotRecorded, record};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;

use crate::error::FetchError;
use crate::fetcher::Fetcher;
use crate::line::Line;
use crate::receipt::ReceiptId;
use crate::service::Fetching;

impl Fetcher<'_> {
    /// Records results as attempts. They are flushed when this returns.
    pub async fn report(&self, mut results: HashMap<ReceiptId, Report>) -> Result<(), FetchError> {
        match self.record_results(&results).await {
            Err(FetchError::Database(error))
                if error.code() == Some(&SqlState::UNTRANSLATABLE_CHARACTER) =>
            {
                for Report { response, .. } in results.values_mut() {
                    *response = response.replace(|character: char| !character.is_ascii(), "?");
                }
                self.record_results(&results).await
            }
            recorded => recorded,
        }
    }

    async fn record_results(&self, results: &HashMap<ReceiptId, Report>) -> Result<(), FetchError> {
        let tokens = BTreeSet::from_iter(results.keys().map(|receipt| receipt.token));
        let events = results.keys().map(|receipt| receipt.event).collect();
        let judge = |events: Vec<FetchedEvent>| {
            let reported = events.into_iter().filter_map(|event| {
                results.get(&ReceiptId::of(&event.receipt)).map(|report| (event, report))
            });
            self.service.handout.judge_reports(&self.endpoint, reported)
        };
        let is_complete =
            self.service.settle(&self.id, Vec::from_iter(tokens), Some(events), judge).await?;
        if is_complete { Ok(()) } else { Err(FetchError::Unavailable) }
    }
}

impl Fetching {
    /// Records a failed attempt for each event that is still in these leases.
    pub(crate) async fn time_out(
        &self,
        id: &EndpointId,
        tokens: Vec<LeaseToken>,
    ) -> Result<(), DatabaseError> {
        let judge = |events: Vec<_>| {
            events.into_iter().map(|event| self.handout.judge_silence(event)).collect()
        };
        self.settle(id, tokens, None, judge).await.map(drop)
    }

    /// Returns whether all is recorded, which it is unless another transaction has locked an event.
    async fn settle(
        &self,
        id: &EndpointId,
        tokens: Vec<LeaseToken>,
        wanted: Option<Vec<EventId>>,
        judge: impl FnOnce(Vec<FetchedEvent>) -> Vec<Outcome>,
    ) -> Result<bool, DatabaseError> {
        let line = self.board.line(id);
        let _recording = line.recording.lock().await;
        let mut session = self.database.session().await?;
        session.begin().await?;
        let sql = "SELECT * FROM @schema@.fetched_events($1, $2, $3)";
        let rows = session.query(sql, &[id, &tokens, &wanted]).await?;
        let outcomes = judge(rows.iter().map(read_event).collect::<Result<_, _>>()?);
        let mut left = NotRecorded::default();
        if !outcomes.is_empty() {
            left = record(&mut session, &outcomes, false).await?;
        }
        session.commit().await?;

        let frees_events = |outcome: &Outcome| {
            outcome.verdict != Verdict::Delivered || outcome.receipt.order_key.is_some()
        };
        let has_freed_events = outcomes.iter().any(frees_events);
        self.after_recording(outcomes, &left, &line);
        if has_freed_events {
            line.look_at(Instant::now());
        }
        Ok(left.locked.is_empty())
    }

    /// Has the outcomes that were recorded counted, and tells the cursors what they have freed.
    pub(crate) fn after_recording(&self, outcomes: Vec<Outcome>, left: &NotRecorded, line: &Line) {
        let (locked, rejected): (HashSet<_>, HashSet<_>) =
            (left.locked.iter().collect(), left.rejected.iter().collect());
        let mut recorded = Vec::with_capacity(outcomes.len());
        for (index, outcome) in outcomes.into_iter().enumerate() {
            let Receipt { id, lease, order_key, deliver_at, .. } = &outcome.receipt;
            let is_recorded = outcome.verdict != Verdict::HandedBack
                && !locked.contains(id)
                && !rejected.contains(&index);
            line.tell_cursor(&lease.queue, |cursor| {
                cursor.free_keys(*order_key);
                if !is_recorded {
                    cursor.rewind(*deliver_at);
                }
            });
            if is_recorded {
                recorded.push(outcome);
            }
        }
        self.board.count(recorded);
    }
}

fn read_event(row: &Row) -> Result<FetchedEvent, tokio_postgres::Error> {
    let now = Instant::now();
    let lease = Lease::new(row.try_get("token")?, Queue::parse(row.try_get("queue")?, true), now);
    let receipt = Receipt {
        id: row.try_get("id")?,
        lease,
        version: row.try_get("version")?,
        deliver_at: row.try_get("deliver_at")?,
        first_due: None,
        attempts: row.try_get("attempts")?,
        was_attempted: row.try_get("was_attempted")?,
        order_key: row.try_get("order_key")?,
        size: 0,
    };
    let ago = Duration::try_from_secs_f64(row.try_get("fetched_ago")?).unwrap_or_default();
    let traceparent = row.try_get::<_, Option<_>>("traceparent")?.and_then(Traceparent::stored);
    Ok(FetchedEvent { receipt, traceparent, fetched_at: now - ago })
}
