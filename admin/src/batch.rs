//! This replays and discards events. A batch is selected first, so that a command knows its size,
//! and is then changed in short transactions.

use graphpg_events_outbox::EventId;
use graphpg_events_pg::Session;
use graphpg_events_pg::sql::text_array;

use crate::error::Error;
use crate::filter::Filter;
use crate::handle::Admin;
use crate::input::{BadInput, Id};
use crate::scope::Scope;
use crate::search::Progress;

const EVENTS_PER_TRANSACTION: usize = 1000;

const MATCHES_PER_STEP: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Replay,
    /// A replay that also sends the rows which their trigger could not judge.
    ReplayWithUnchecked,
    Discard,
}

/// The events that matched when they were selected, oldest first.
pub struct Batch<'a, S> {
    pub(crate) admin: &'a Admin<S>,
    pub(crate) ids: Vec<EventId>,
    /// The scope and the filter, which an event must still pass when it is changed.
    condition: String,
}

impl<S: Scope> Admin<S> {
    /// Selects the events that match the filter and, if any ids are given, have one of them. A
    /// message's id stands for all its events. The ids are text, as people typed them.
    pub async fn select(
        &self,
        ids: &[String],
        filter: &Filter,
        on_progress: impl Fn(Progress),
    ) -> Result<Batch<'_, S>, Error> {
        if ids.is_empty() && *filter == Filter::default() {
            return Err(BadInput::NothingSelected.into());
        }
        let mut session = self.database.session().await?;
        let mut named = Vec::new();
        for id in ids {
            named.extend(self.events_named_by(&mut session, &id.parse()?).await?);
        }
        let named = if ids.is_empty() { None } else { Some(named) };
        drop(session);

        let mut search = self.search(filter, None, named).await?;
        let mut ids = Vec::new();
        while !search.is_finished {
            ids.extend(search.step(MATCHES_PER_STEP).await?);
            on_progress(search.progress);
        }
        ids.reverse();
        Ok(Batch { admin: self, ids, condition: self.event_condition(filter) })
    }

    async fn events_named_by(&self, session: &mut Session, id: &Id) -> Result<Vec<EventId>, Error> {
        let rows = match id {
            Id::Event(id) => {
                let sql = format!(
                    "SELECT ARRAY[id] AS ids FROM @schema@.event e WHERE id = $1 AND {}",
                    self.event_in_scope()
                );
                session.query(&sql, &[id]).await?
            }
            Id::Message(id) => {
                let sql = format!(
                    "SELECT ARRAY(SELECT id FROM ONLY @schema@.event WHERE message_id = $1) AS ids
                     FROM @schema@.message WHERE id = $1 AND {}",
                    self.row_in_scope()
                );
                session.query(&sql, &[id]).await?
            }
        };
        let row = rows.first().ok_or_else(|| Error::UnknownId(id.clone()))?;
        Ok(row.try_get("ids")?)
    }
}

impl<S: Scope> Batch<'_, S> {
    pub fn size(&self) -> u64 {
        self.ids.len() as u64
    }

    /// How many of its events are rows that their trigger could not judge.
    pub async fn unchecked(&self) -> Result<u64, Error> {
        let sql = "SELECT count(*) AS events FROM @schema@.unchecked WHERE event_id IN (SELECT unnest($1))";
        let row = self.admin.database.query_one(sql, &[&self.ids]).await?;
        Ok(row.try_get::<_, i64>("events")?.unsigned_abs())
    }

    /// Returns how many events it changed.
    pub async fn apply(
        &self,
        change: Change,
        on_progress: impl Fn(Progress),
    ) -> Result<u64, Error> {
        let is_deliverable = match self.admin.deliverable_names().await? {
            Some(names) => {
                format!("coalesce(shaped_by, trigger_name) = ANY ({})", text_array(&names))
            }
            None => "true".into(),
        };
        // As an expression, the condition cannot tempt the planner away from the primary key.
        let selected = format!("id = ANY ($1) AND ({}) IS TRUE", self.condition);
        let ids =
            format!("ARRAY(SELECT id FROM @schema@.event e WHERE {selected} AND {is_deliverable})");
        let sql = match change {
            Change::Replay => format!("SELECT @schema@.replay({ids})::bigint AS events"),
            Change::ReplayWithUnchecked => format!(
                "SELECT (@schema@.replay(ids) + @schema@.send_unchecked(ids))::bigint AS events FROM (SELECT {ids}) selected (ids)"
            ),
            Change::Discard => format!(
                "WITH changed AS (DELETE FROM @schema@.event e WHERE {selected} RETURNING 1)
                 SELECT count(*) AS events, @schema@.wake() FROM changed"
            ),
        };

        let (mut changed, mut progress) = (0, Progress { done: 0, total: self.size() });
        for ids in self.ids.chunks(EVENTS_PER_TRANSACTION) {
            let mut session = self.admin.begin_with_indexes().await?;
            let row = session.query_one(&sql, &[&ids.to_vec()]).await?;
            changed += row.try_get::<_, i64>("events")?.unsigned_abs();
            session.commit().await?;
            progress.done += ids.len() as u64;
            on_progress(progress);
        }
        Ok(changed)
    }
}
