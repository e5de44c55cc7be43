//! Replaying, discarding and pausing.

use std::time::Duration;

use graphpg_events_outbox::WEBHOOKS;
use graphpg_events_pg::Database;
use uuid::Uuid;

use super::filter::{Id, known_names, unknown_name};
use super::{EndpointSearch, Filter, by_index, endpoints};
use crate::error::Error;
use graphpg_events_config::Config;

const EVENTS_PER_TRANSACTION: usize = 1000;

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Replay,
    Discard,
}

/// The events that matched when it was made, oldest first.
pub(crate) struct Batch {
    ids: Vec<Uuid>,
    condition: String,
}

impl Batch {
    /// Those with one of the ids, if there are any, that also pass the filter.
    pub(crate) async fn select(
        database: &Database,
        ids: &[String],
        filter: &Filter,
    ) -> Result<Self, Error> {
        if ids.is_empty() && *filter == Filter::default() {
            return Err(Error::WrongCall("give ids, or a filter such as --status dead".into()));
        }
        let mut session = database.with_deadline(Duration::from_secs(600)).session().await?;
        let mut named = Vec::new();
        for id in ids {
            let id = Id::parse(id)?;
            let found = match &id {
                Id::Event(id) => {
                    session
                        .query("SELECT ARRAY[id] FROM @schema@.event WHERE id = $1", &[id])
                        .await?
                }
                Id::Message(id) => {
                    let sql = "SELECT ARRAY(SELECT id FROM @schema@.event WHERE message_id = $1) FROM @schema@.message WHERE id = $1";
                    session.query(sql, &[id]).await?
                }
            };
            named.extend(found.first().ok_or_else(|| id.unknown())?.get::<_, Vec<Uuid>>(0));
        }
        let condition = filter.condition();
        let sql = format!(
            "SELECT ARRAY(SELECT id FROM @schema@.event e WHERE ($1 IS NULL OR id = ANY ($1)) AND {condition} ORDER BY id)"
        );
        let ids = session.query_one(&sql, &[&(!ids.is_empty()).then_some(named)]).await?.get(0);
        Ok(Self { ids, condition })
    }

    pub(crate) fn size(&self) -> u64 {
        self.ids.len() as u64
    }

    /// Works in short transactions, telling `advanced` of each, and returns how many it changed.
    pub(crate) async fn apply(
        &self,
        database: &Database,
        action: Action,
        advanced: impl Fn(u64),
    ) -> Result<u64, Error> {
        let change = match action {
            // One that has never been due has nothing to send again.
            Action::Replay => {
                "UPDATE @schema@.event e SET status = 'pending', attempts = 0, deliver_at = now(), ready = true
                 WHERE (status <> 'pending' OR attempts > 0 OR deliver_at <= now()) AND"
            }
            Action::Discard => "DELETE FROM @schema@.event e WHERE",
        };
        // As an expression, the filter cannot tempt the planner away from the primary key.
        let sql = format!(
            "WITH changed AS ({change} id = ANY ($1) AND ({}) IS TRUE RETURNING 1) SELECT count(*), @schema@.wake() FROM changed",
            self.condition
        );
        let mut changed = 0;
        for ids in self.ids.chunks(EVENTS_PER_TRANSACTION) {
            let mut session = by_index(database).await?;
            changed +=
                session.query_one(&sql, &[&ids.to_vec()]).await?.get::<_, i64>(0).unsigned_abs();
            session.commit().await?;
            advanced(ids.len() as u64);
        }
        Ok(changed)
    }
}

/// Returns whether that changed anything.
pub(crate) async fn set_paused(
    database: &Database,
    config: &Config,
    name: &str,
    paused: bool,
) -> Result<bool, Error> {
    let mut names = known_names(database, config).await?;
    names.retain(|name| name != WEBHOOKS);
    let is_paused =
        !database.query("SELECT FROM @schema@.paused WHERE name = $1", &[&name]).await?.is_empty();
    let is_endpoint = !endpoints(database, EndpointSearch { id: Some(name), ..Default::default() })
        .await?
        .is_empty();
    if !is_paused && !is_endpoint && !names.iter().any(|known| known == name) {
        return Err(unknown_name(name, &names));
    }
    let sql = if paused { "SELECT @schema@.pause($1)" } else { "SELECT @schema@.resume($1)" };
    Ok(database.query_one(sql, &[&name]).await?.get(0))
}
