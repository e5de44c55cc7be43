//! This replays and discards events. A batch is selected first, so that a command knows its size,
//! and is then changed in short transactions.

use std::time::Duration;

use graphpg_events_outbox::EventId;
use graphpg_events_pg::Session;

use crate::error::Error;
use crate::filter::Filter;
use crate::handle::Admin;
use crate::input::{BadInput, Id};
use crate::scope::Scope;

const EVENTS_PER_TRANSACTION: usize = 1000;

/// Selecting may read every event.
const SELECT_DEADLINE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Replay,
    /// A replay that also sends the rows which their trigger could not judge.
    ReplayWithUnchecked,
    Discard,
}

/// The events that matched when they were selected, oldest first.
pub struct Batch<'a, S> {
    admin: &'a Admin<S>,
    ids: Vec<EventId>,
    /// The scope and the filter, which an event must still pass when it is changed.
    condition: String,
}

impl<S: Scope> Admin<S> {
    /// Selects the events that match the filter and, if any ids are given, have one of them. A
    /// message's id stands for all its events. The ids are text, as people typed them.
    pub async fn select(&self, ids: &[String], filter: &Filter) -> Result<Batch<'_, S>, Error> {
        if ids.is_empty() && *filter == Filter::default() {
            return Err(BadInput::NothingSelected.into());
        }
        let mut session = self.database.with_deadline(SELECT_DEADLINE).session().await?;
        let mut named = Vec::new();
        for id in ids {
            named.extend(self.events_named_by(&mut session, &id.parse()?).await?);
        }
        let named = if ids.is_empty() { None } else { Some(named) };

        let condition = self.event_condition(filter);
        let sql = format!(
            "SELECT ARRAY(
                SELECT id FROM @schema@.event e WHERE ($1 IS NULL OR id = ANY ($1)) AND {condition} ORDER BY id) AS ids"
        );
        let ids = session.query_one(&sql, &[&named]).await?.try_get("ids")?;
        Ok(Batch { admin: self, ids, condition })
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

    /// How many of its events an instance is sending. A replay leaves those alone.
    pub async fn in_flight(&self) -> Result<u64, Error> {
        let sql = "SELECT count(*) AS events FROM ONLY @schema@.event
            WHERE id IN (SELECT unnest($1)) AND lease_until > now() AND lease_due = deliver_at";
        let row = self.admin.database.query_one(sql, &[&self.ids]).await?;
        Ok(row.try_get::<_, i64>("events")?.unsigned_abs())
    }

    /// Returns how many events it changed. After each transaction, it tells `on_progress` how
    /// many events that one covered.
    pub async fn apply(&self, change: Change, on_progress: impl Fn(u64)) -> Result<u64, Error> {
        // As an expression, the condition cannot tempt the planner away from the primary key.
        let selected = format!("id = ANY ($1) AND ({}) IS TRUE", self.condition);
        let ids = format!("ARRAY(SELECT id FROM @schema@.event e WHERE {selected})");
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

        let mut changed = 0;
        for ids in self.ids.chunks(EVENTS_PER_TRANSACTION) {
            let mut session = self.admin.begin_with_indexes().await?;
            let row = session.query_one(&sql, &[&ids.to_vec()]).await?;
            changed += row.try_get::<_, i64>("events")?.unsigned_abs();
            session.commit().await?;
            on_progress(ids.len() as u64);
        }
        Ok(changed)
    }
}
