//! This replays and discards events. A batch is selected first, so that a command knows its size,
//! and is then changed in short transactions.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use graphpg_events_outbox::EventId;
use graphpg_events_pg::sql::text_array;

use crate::error::Error;
use crate::filter::Filter;
use crate::handle::Admin;
use crate::input::{BadInput, Id};
use crate::obstacle::Obstacle;
use crate::progress::{Progress, TotalProgress};
use crate::scope::Trusted;

const EVENTS_PER_TRANSACTION: usize = 1000;

const MATCHES_PER_STEP: usize = 100_000;

/// Finding superseded events may read all that their destinations have delivered.
const LONG_DEADLINE: Duration = Duration::from_secs(600);

const DELIVERED: &str =
    "ARRAY(SELECT id FROM @schema@.event WHERE id = ANY ($1) AND status || '' = 'delivered')";
const SUPERSEDED: &str = "@schema@.superseded($1, NULL, NULL)::uuid[]";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Replay,
    /// A replay that also sends the rows which their trigger could not judge.
    ReplayWithUnchecked,
    Discard,
}

/// The events that matched when they were selected.
pub struct Batch<S> {
    pub(crate) parts: Vec<Part<S>>,
    /// How many more matched, and have been taken out for each reason.
    pub(crate) left_out: BTreeMap<Obstacle, u64>,
}

/// Those of them that one database has, oldest first.
pub(crate) struct Part<S> {
    pub outbox: Admin<S>,
    pub ids: Vec<EventId>,
    /// The scope and the filter, which an event must still pass when it is changed.
    condition: String,
}

impl<S: Trusted> Admin<S> {
    /// Selects the events that match the filter and, if any ids are given, have one of them. A
    /// message's id stands for all its events. The ids are text, as people typed them.
    ///
    /// Delivered events are left out, unless their ids or the filter's status ask for them.
    pub async fn select(
        &self,
        ids: &[String],
        filter: &Filter,
        on_progress: impl Fn(Progress),
    ) -> Result<Batch<S>, Error> {
        if ids.is_empty() && *filter == Filter::default() {
            return Err(BadInput::NothingSelected.into());
        }
        let mut named = Vec::new();
        for id in ids {
            let id = id.parse()?;
            let found = self.on_each(async |outbox| outbox.events_named_by(&id).await).await?;
            named.extend(found.into_iter().flatten().next().ok_or(Error::UnknownId(id))?);
        }
        let named = if ids.is_empty() { None } else { Some(named) };

        let total = TotalProgress::default();
        let select = async |outbox: &Self| {
            let mut search = outbox.search(filter, None, named.clone()).await?;
            let mut ids = Vec::new();
            while !search.is_finished {
                ids.extend(search.step(MATCHES_PER_STEP).await?);
                on_progress(total.with(outbox, search.progress));
            }
            ids.reverse();
            Ok(Part { outbox: outbox.clone(), ids, condition: search.condition })
        };
        let mut batch = Batch { parts: self.on_each(select).await?, left_out: BTreeMap::new() };
        if ids.is_empty() && filter.status.is_none() && !filter.any_status {
            let delivered = batch.find(DELIVERED).await?;
            batch.leave_out(Obstacle::Delivered, &delivered);
            for part in &mut batch.parts {
                part.condition = format!("({}) AND e.status <> 'delivered'", part.condition);
            }
        }
        Ok(batch)
    }

    /// Returns nothing if this database does not have the id.
    async fn events_named_by(&self, id: &Id) -> Result<Option<Vec<EventId>>, Error> {
        let rows = match id {
            Id::Event(id) => {
                let sql = format!(
                    "SELECT ARRAY[id] AS ids FROM @schema@.event e WHERE id = $1 AND {}",
                    self.event_in_scope()
                );
                self.database.query(&sql, &[id]).await?
            }
            Id::Message(id) => {
                let sql = format!(
                    "SELECT ARRAY(SELECT id FROM @schema@.event WHERE message_id = $1) AS ids
                     FROM @schema@.message WHERE id = $1 AND {}",
                    self.row_in_scope()
                );
                self.database.query(&sql, &[id]).await?
            }
        };
        Ok(rows.first().map(|row| row.try_get("ids")).transpose()?)
    }
}

impl<S: Trusted> Batch<S> {
    pub fn size(&self) -> u64 {
        self.parts.iter().map(|part| part.ids.len() as u64).sum()
    }

    /// How many events matched, with those that have been left out.
    pub fn matched(&self) -> u64 {
        self.size() + self.left_out.values().sum::<u64>()
    }

    pub fn left_out_as(&self, obstacle: Obstacle) -> u64 {
        self.left_out.get(&obstacle).copied().unwrap_or(0)
    }

    /// How many of its events would put an old state of a row over a newer one.
    pub async fn superseded(&self) -> Result<u64, Error> {
        Ok(self.find(SUPERSEDED).await?.len() as u64)
    }

    pub async fn leave_out_superseded(&mut self) -> Result<(), Error> {
        let superseded = self.find(SUPERSEDED).await?;
        self.leave_out(Obstacle::Superseded, &superseded);
        Ok(())
    }

    /// `expression` is SQL that picks an array of ids from the array `$1`.
    async fn find(&self, expression: &str) -> Result<HashSet<EventId>, Error> {
        let find = async |part: &Part<S>| {
            let mut session = part.outbox.begin_with_indexes().await?;
            session.set_deadline(LONG_DEADLINE);
            let row =
                session.query_one(&format!("SELECT {expression} AS ids"), &[&part.ids]).await?;
            session.commit().await?;
            Ok(row.try_get::<_, Vec<EventId>>("ids")?)
        };
        Ok(self.on_each(find).await?.into_iter().flatten().collect())
    }

    fn leave_out(&mut self, obstacle: Obstacle, ids: &HashSet<EventId>) {
        if !ids.is_empty() {
            self.left_out.insert(obstacle, ids.len() as u64);
            for part in &mut self.parts {
                part.ids.retain(|id| !ids.contains(id));
            }
        }
    }

    /// Does the same work on each part in turn, and leaves out the shards that fail.
    pub(crate) async fn on_each<T>(
        &self,
        mut work: impl AsyncFnMut(&Part<S>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut results = Vec::new();
        for part in self.parts.iter().filter(|part| !part.ids.is_empty()) {
            results.extend(part.outbox.unless_unreached(work(part).await)?);
        }
        Ok(results)
    }

    /// How many of its events are rows that their trigger could not judge.
    pub async fn unchecked(&self) -> Result<u64, Error> {
        let sql = "SELECT count(*) AS events FROM @schema@.unchecked WHERE event_id IN (SELECT unnest($1))";
        let count = async |part: &Part<S>| {
            let row = part.outbox.database.query_one(sql, &[&part.ids]).await?;
            Ok(row.try_get::<_, i64>("events")?.unsigned_abs())
        };
        Ok(self.on_each(count).await?.into_iter().sum())
    }

    /// Returns how many events it changed.
    pub async fn apply(
        &self,
        change: Change,
        on_progress: impl Fn(Progress),
    ) -> Result<u64, Error> {
        let (mut changed, mut progress) = (0, Progress { done: 0, total: self.size() });
        let apply = async |part: &Part<S>| {
            let Part { outbox, ids, .. } = part;
            let sql = part.statement(change, outbox.deliverable_names().await?);
            for ids in ids.chunks(EVENTS_PER_TRANSACTION) {
                let mut session = outbox.begin_with_indexes().await?;
                let row = session.query_one(&sql, &[&ids.to_vec()]).await?;
                session.commit().await?;
                changed += row.try_get::<_, i64>("events")?.unsigned_abs();
                progress.done += ids.len() as u64;
                on_progress(progress);
            }
            Ok(())
        };
        self.on_each(apply).await?;
        Ok(changed)
    }
}

impl<S> Part<S> {
    /// The statement that changes the events `$1`, and returns how many it has changed.
    fn statement(&self, change: Change, deliverable_names: Option<Vec<String>>) -> String {
        let is_deliverable = match deliverable_names {
            Some(names) => {
                format!("coalesce(shaped_by, trigger_name) = ANY ({})", text_array(&names))
            }
            None => "true".into(),
        };
        // As an expression, the condition cannot tempt the planner away from the primary key.
        let selected = format!("id = ANY ($1) AND ({}) IS TRUE", self.condition);
        let ids =
            format!("ARRAY(SELECT id FROM @schema@.event e WHERE {selected} AND {is_deliverable})");
        match change {
            Change::Replay => format!("SELECT @schema@.replay({ids})::bigint AS events"),
            Change::ReplayWithUnchecked => format!(
                "SELECT (@schema@.replay(ids) + @schema@.send_unchecked(ids))::bigint AS events FROM (SELECT {ids}) selected (ids)"
            ),
            Change::Discard => format!(
                "WITH changed AS (DELETE FROM @schema@.event e WHERE {selected} RETURNING 1)
                 SELECT count(*) AS events, @schema@.wake() FROM changed"
            ),
        }
    }
}
