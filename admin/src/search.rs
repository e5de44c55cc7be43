//! A search finds the events that match a filter, from the newest back, in short steps.
//!
//! The outbox has only the indexes that delivery needs, because writers pay for each. Where one of those
//! narrows the filter down to few events, the search reads only them. Otherwise it reads the primary key backwards,
//! and may once ask an index where the matches go on.

use std::time::{Duration, Instant};

use graphpg_events_outbox::{EventId, Status};
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::sql::{literal, text_array};
use serde::Deserialize;
use uuid::Uuid;

use crate::filter::Filter;
use crate::handle::Admin;
use crate::progress::Progress;
use crate::scope::Scope;
use crate::tally::Tally;

/// An index is used if it leaves no more events than this.
const FEW: usize = 30_000;
/// A skip reads no more events than this, so that it fits in a page's time.
const MANY: usize = 750_000;
/// Events differ in size a millionfold, so a step's length follows the time that the last one took.
const FIRST_STEP: usize = 500;
const LONGEST_STEP: usize = 64_000;
const QUICK_STEP: Duration = Duration::from_millis(60);

pub(crate) struct Search<'a, S> {
    admin: &'a Admin<S>,
    /// The scope and the filter, as SQL on the event `e`.
    pub condition: String,
    id_range: String,
    /// The only events that can match, newest first, if they are few.
    candidates: Option<Vec<EventId>>,
    /// A query for the events that may match, until a skip has used it.
    skip_by: Option<String>,
    read_since_match: usize,
    step: usize,
    /// It has looked at every event down to this one.
    pub reached: Option<EventId>,
    pub is_finished: bool,
    pub progress: Progress,
}

#[derive(Deserialize)]
struct Read {
    id: EventId,
    is_match: bool,
    is_last: bool,
}

impl<S: Scope> Admin<S> {
    /// Starts a search among the events before one, and among the `named` ones if there are such.
    pub(crate) async fn search(
        &self,
        filter: &Filter,
        before: Option<EventId>,
        named: Option<Vec<EventId>>,
    ) -> Result<Search<'_, S>, DatabaseError> {
        let mut candidates = match named {
            Some(named) => Some(named),
            None => self.few_candidates(filter).await?,
        };
        let total = match &mut candidates {
            Some(ids) => {
                ids.sort_unstable_by_key(|id| std::cmp::Reverse(id.0));
                ids.dedup();
                ids.len() as u64
            }
            None => {
                let sql = "SELECT greatest(reltuples, 0)::bigint AS events FROM pg_class WHERE oid = to_regclass(quote_ident($1) || '.event')";
                self.database
                    .query_one(sql, &[&self.config.schema])
                    .await?
                    .try_get::<_, i64>("events")?
                    .unsigned_abs()
            }
        };
        // A search of content finds few matches even among the right events, so a skip would gain it nothing.
        let may_skip = candidates.is_none() && !filter.reads_content();
        Ok(Search {
            admin: self,
            condition: self.event_condition(filter).await?,
            id_range: filter.id_range(),
            candidates,
            skip_by: self.narrowing_by_status_and_name(filter).filter(|_| may_skip),
            read_since_match: 0,
            step: FIRST_STEP,
            reached: before,
            is_finished: false,
            progress: Progress { done: 0, total },
        })
    }

    async fn few_candidates(&self, filter: &Filter) -> Result<Option<Vec<EventId>>, DatabaseError> {
        let tagged = self.candidates(filter.tag.as_deref()).await?.ids;
        let by_tag = tagged.map(|ids| ids_where(&format!("message_id = ANY ({ids})")));
        for query in by_tag.into_iter().chain(self.narrowings(filter)) {
            let mut session = self.begin_with_indexes().await?;
            let row = session
                .query_one(&format!("SELECT ARRAY(({query}) LIMIT {FEW} + 1) AS ids"), &[])
                .await?;
            session.commit().await?;
            let ids: Vec<EventId> = row.try_get("ids")?;
            if ids.len() <= FEW {
                return Ok(Some(ids));
            }
        }
        Ok(None)
    }

    /// Queries that each read indexes for at least the events that match, the likeliest to be short first.
    fn narrowings(&self, filter: &Filter) -> Vec<String> {
        let mut queries = Vec::new();
        if let Some(id) = &filter.message {
            queries.push(ids_where(&format!("message_id = {}", literal(id.as_str()))));
        }
        if filter.unchecked {
            queries.push("SELECT event_id FROM @schema@.unchecked".into());
        }
        if let Some(id) = &filter.endpoint {
            let statuses = text_array(statuses_of(filter).iter().map(|status| status.as_str()));
            queries.push(ids_where(&format!(
                "endpoint_id = {} AND status = ANY ({statuses})",
                literal(id.as_str())
            )));
        } else if let Some(tenant) = self.scope.tenant().or(filter.tenant.as_ref()) {
            // The outer join makes a message with no event count towards the limit too.
            queries.push(format!(
                "SELECT coalesce(e.id, '{}') FROM @schema@.message m LEFT JOIN LATERAL ({} OFFSET 0) e ON true WHERE tenant_id = {}",
                EventId::default(),
                ids_where("message_id = m.id"),
                literal(tenant.as_str())
            ));
        }
        queries.extend(self.narrowing_by_status_and_name(filter));
        queries
    }

    fn narrowing_by_status_and_name(&self, filter: &Filter) -> Option<String> {
        if filter.status.is_none() && filter.trigger.is_none() {
            return None;
        }
        // A trigger with `send` has its events under `_webhooks`, where only reading them tells them from others.
        let has_own_url = |name: &&String| self.config.claimer.destinations.contains_key(*name);
        let own = filter.trigger.as_ref().filter(has_own_url).map(|name| literal(name));
        let (of_queue, of_name) = match (&own, &filter.trigger) {
            (Some(name), _) => (format!("queue = {name}"), format!("trigger_name = {name}")),
            (None, Some(name)) => {
                ("true".into(), format!("trigger_name IN ({}, '_webhooks')", literal(name)))
            }
            (None, None) => ("true".into(), "true".into()),
        };
        let mut parts = Vec::new();
        for status in statuses_of(filter) {
            if status == Status::Pending {
                parts.push(format!("SELECT id FROM @schema@.pending_event WHERE {of_queue}"));
            } else {
                parts.push(ids_where(&format!("status = '{}' AND {of_name}", status.as_str())));
            }
        }
        Some(parts.join(" UNION ALL "))
    }
}

fn ids_where(condition: &str) -> String {
    format!("SELECT id FROM @schema@.event WHERE {condition}")
}

fn statuses_of(filter: &Filter) -> Vec<Status> {
    filter.status.map_or(Status::ALL.to_vec(), |status| vec![status])
}

impl<S: Scope> Search<'_, S> {
    /// Reads some more events, and returns up to `limit` matches among them, newest first.
    pub(crate) async fn step(&mut self, limit: usize) -> Result<Vec<EventId>, DatabaseError> {
        if self.read_since_match >= FEW
            && let Some(query) = self.skip_by.take()
        {
            self.skip_ahead(&query).await?;
        }
        let (started, step) = (Instant::now(), self.step);
        let unread = self.unread(step);
        let sql = format!(
            "SELECT * FROM (
                SELECT id, ({}) IS TRUE AS is_match, row_number() OVER (ROWS CURRENT ROW) = {step} AS is_last FROM {}) read
            WHERE is_match OR is_last LIMIT {limit}",
            self.condition,
            self.source(step)
        );
        let rows: Vec<Read> = self.admin.rows(&sql, &[&unread]).await?;
        let has_stopped_early = rows.len() == limit || rows.last().is_some_and(|row| row.is_last);
        match (rows.last(), &unread) {
            (Some(last), _) if has_stopped_early => self.reached = Some(last.id),
            (_, Some(ids)) if ids.len() == step => self.reached = ids.last().copied(),
            _ => self.is_finished = true,
        }
        self.progress.done += step as u64;
        self.progress.total = self.progress.total.max(self.progress.done);
        if started.elapsed() < QUICK_STEP {
            self.step = (step * 2).min(LONGEST_STEP);
        } else if started.elapsed() > 4 * QUICK_STEP {
            self.step = step.div_ceil(2);
        }
        let matches = Vec::from_iter(rows.into_iter().filter(|row| row.is_match).map(|row| row.id));
        self.read_since_match = if matches.is_empty() { self.read_since_match + step } else { 0 };
        Ok(matches)
    }

    /// Moves on to the newest event that `query` leaves. The dead events of a past outage can be too many to be
    /// candidates, and lie behind millions of newer ones.
    async fn skip_ahead(&mut self, query: &str) -> Result<(), DatabaseError> {
        // PostgreSQL before 18 has no `max` of uuids, but it has one of arrays.
        let sql = format!(
            "SELECT count(*) < {MANY} AS is_whole, (max(ARRAY[id]) FILTER (WHERE id < $1))[1] AS newest
            FROM (({query}) LIMIT {MANY}) narrowed"
        );
        let mut session = self.admin.begin_with_indexes().await?;
        let row = session.query_one(&sql, &[&self.reached]).await?;
        session.commit().await?;
        if row.try_get("is_whole")? {
            // No id is below the nil one, so the search ends if nothing is left.
            let newest: Option<EventId> = row.try_get("newest")?;
            let just_after = newest.map_or(0, |id| id.0.as_u128() + 1);
            self.reached = Some(EventId(Uuid::from_u128(just_after)));
        }
        Ok(())
    }

    /// Counts the matches among as many events as an index may leave.
    pub(crate) async fn count(&self) -> Result<Tally, DatabaseError> {
        let sql = format!(
            "SELECT count(*) FILTER (WHERE {}) AS count, $1 IS NULL AND count(*) = {FEW} AS or_more FROM {}",
            self.condition,
            self.source(FEW)
        );
        self.admin.rows(&sql, &[&self.unread(FEW)]).await?.pop().ok_or(DatabaseError::NoRow)
    }

    /// The next candidates, if the search has any.
    fn unread(&self, limit: usize) -> Option<Vec<EventId>> {
        let ids = self.candidates.as_ref()?;
        let start = ids.partition_point(|id| self.reached.is_some_and(|reached| id.0 >= reached.0));
        Some(ids[start..].iter().take(limit).copied().collect())
    }

    /// SQL for the next events `e`. It takes the next candidates as `$1`.
    fn source(&self, limit: usize) -> String {
        let next = match (&self.candidates, self.reached) {
            (Some(_), _) => "id = ANY ($1)".into(),
            (None, Some(reached)) => format!("id < '{reached}'"),
            (None, None) => "true".into(),
        };
        format!(
            "(SELECT * FROM @schema@.event WHERE {next} AND {} ORDER BY id DESC LIMIT {limit}) e",
            self.id_range
        )
    }
}
