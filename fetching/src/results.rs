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

use crate::board::Turn;
use crate::error::FetchError;
use crate::fetcher::Fetcher;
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
        let mut turn = line.turn.lock().await;
        let mut session = self.database.session().await?;
        session.begin().await?;
        let sql = "SELECT * FROM @schema@.fetched_events($1, $2, $3)";
        let (mut pending, mut outcomes) = (Vec::new(), Vec::new());
        for row in session.query(sql, &[id, &tokens, &wanted]).await? {
            let event = read_event(&row)?;
            if row.try_get::<_, Option<i64>>("version")?.is_some() {
                pending.push(event);
            } else {
                outcomes.push(Outcome::handed_back(event.receipt));
            }
        }
        outcomes.extend(judge(pending));
        let mut left = NotRecorded::default();
        if !outcomes.is_empty() {
            left = record(&mut session, &outcomes, false).await?;
        }
        session.commit().await?;

        let frees_events = |outcome: &Outcome| {
            outcome.verdict != Verdict::Delivered || outcome.receipt.order_key.is_some()
        };
        if outcomes.iter().any(frees_events) {
            line.bell.notify_one();
        }
        self.after_recording(outcomes, &left, &mut turn);
        Ok(left.locked.is_empty())
    }

    /// Has the outcomes that were recorded counted, and notes the keys that they have freed.
    pub(crate) fn after_recording(
        &self,
        outcomes: Vec<Outcome>,
        left: &NotRecorded,
        turn: &mut Turn,
    ) {
        let (locked, rejected): (HashSet<_>, HashSet<_>) =
            (left.locked.iter().collect(), left.rejected.iter().collect());
        let mut recorded = Vec::with_capacity(outcomes.len());
        for (index, outcome) in outcomes.into_iter().enumerate() {
            if locked.contains(&outcome.receipt.id) || rejected.contains(&index) {
                continue;
            }
            if let Some(cursor) = turn.cursors.get_mut(&outcome.receipt.lease.queue) {
                cursor.free_keys(outcome.receipt.order_key);
            }
            if outcome.verdict != Verdict::HandedBack {
                recorded.push(outcome);
            }
        }
        self.board.count(recorded);
    }
}

/// Of an event that is no longer pending, the row has only the id and the lease.
fn read_event(row: &Row) -> Result<FetchedEvent, tokio_postgres::Error> {
    let now = Instant::now();
    let lease = Lease::new(row.try_get("token")?, Queue::parse(row.try_get("queue")?, true), now);
    let receipt = Receipt {
        id: row.try_get("id")?,
        lease,
        version: row.try_get::<_, Option<_>>("version")?.unwrap_or_default(),
        deliver_at: row.try_get::<_, Option<_>>("deliver_at")?.unwrap_or_default(),
        first_due: row.try_get::<_, Option<_>>("first_due")?.unwrap_or_default(),
        attempts: row.try_get::<_, Option<_>>("attempts")?.unwrap_or_default(),
        was_attempted: row.try_get("was_attempted")?,
        order_key: row.try_get("order_key")?,
        size: 0,
    };
    let ago = Duration::try_from_secs_f64(row.try_get("fetched_ago")?).unwrap_or_default();
    let traceparent = row.try_get::<_, Option<_>>("traceparent")?.and_then(Traceparent::stored);
    Ok(FetchedEvent { receipt, traceparent, fetched_at: now - ago })
}
