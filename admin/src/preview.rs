//! A preview says what a replay or a discard would do, before it does anything.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use graphpg_events_outbox::EventId;
use serde::{Deserialize, Serialize};

use crate::batch::{Batch, Change, Part};
use crate::error::Error;
use crate::scope::Scope;
use crate::text::count;

const EVENTS_PER_STATEMENT: usize = 20_000;
/// Finding superseded events may read all that their destinations have delivered.
const LONG_DEADLINE: Duration = Duration::from_secs(600);

const CLASSIFY: &str = "SELECT coalesce(endpoint_id, trigger_name) AS destination,
        CASE WHEN status = 'pending' AND attempts = 0 AND deliver_at > now() THEN 'future' ELSE status END AS status,
        CASE WHEN NOT $2 THEN NULL WHEN coalesce(shaped_by, trigger_name) <> ALL ($3) THEN 'removed' ELSE @schema@.replay_obstacle(status, attempts, deliver_at,
            NOT @schema@.is_free(lease_until, lease_due, deliver_at), shaped_by, endpoint_id, message_id) END AS obstacle,
        trigger_name, endpoint_id, shaped_by, count(*) AS events
    FROM @schema@.event WHERE id = ANY ($1) GROUP BY 1, 2, 3, 4, 5, 6";

/// Why a replay leaves an event out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Future,
    InFlight,
    Unchecked,
    Expunged,
    EndpointDisabled,
    EndpointDeleted,
    Removed,
}

impl Obstacle {
    /// It goes on from "left out".
    pub fn describe(self, events: u64) -> String {
        let events = count(events, if self == Self::Unchecked { "row" } else { "event" });
        let reason = match self {
            Self::Future => "whose time has not come yet",
            Self::InFlight => "that an instance is sending now",
            Self::Unchecked => {
                "that a broken trigger could not judge: look at them with `show`, then pass --unchecked to `replay`"
            }
            Self::Expunged => "whose content was deleted",
            Self::EndpointDisabled => "whose endpoint is disabled: enable it first",
            Self::EndpointDeleted => "whose endpoint was deleted",
            Self::Removed => {
                "whose trigger or schedule is no longer in the file: put it back first"
            }
        };
        format!("{events} {reason}")
    }
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub destination: String,
    /// A status, or `future` for pending events that have never been due.
    pub status: String,
    pub events: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Preview {
    /// How many events would be changed.
    pub events: u64,
    /// Those, and the future events that a replay leaves alone.
    pub groups: Vec<Group>,
    pub left_out: BTreeMap<Obstacle, u64>,
    /// How many would be queued for a destination that is paused.
    pub paused: u64,
}

#[derive(Deserialize)]
struct Class {
    destination: String,
    status: String,
    obstacle: Option<Obstacle>,
    is_paused: bool,
    events: u64,
}

impl<S: Scope> Batch<S> {
    pub async fn preview(&self, change: Change) -> Result<Preview, Error> {
        let is_replay = change != Change::Discard;
        let (mut preview, mut groups) = (Preview::default(), BTreeMap::new());
        for class in
            self.on_each(async |part| part.classes(is_replay).await).await?.into_iter().flatten()
        {
            let is_forced = class.obstacle == Some(Obstacle::Unchecked)
                && change == Change::ReplayWithUnchecked;
            let obstacle = class.obstacle.filter(|_| !is_forced);
            match obstacle {
                Some(obstacle) => *preview.left_out.entry(obstacle).or_default() += class.events,
                None => preview.events += class.events,
            }
            if obstacle.is_none() && is_replay && class.is_paused {
                preview.paused += class.events;
            }
            if matches!(obstacle, None | Some(Obstacle::Future)) {
                *groups.entry((class.destination, class.status)).or_default() += class.events;
            }
        }
        preview.groups = groups
            .into_iter()
            .map(|((destination, status), events)| Group { destination, status, events })
            .collect();
        Ok(preview)
    }

    /// Its events whose `ordered_by` key has delivered a later one. A receiver would take them for the newer.
    pub async fn superseded(&self) -> Result<HashSet<EventId>, Error> {
        Ok(self.on_each(Part::superseded).await?.into_iter().flatten().collect())
    }

    pub fn leave_out(&mut self, ids: &HashSet<EventId>) {
        for part in &mut self.parts {
            part.ids.retain(|id| !ids.contains(id));
        }
    }
}

impl<S: Scope> Part<S> {
    async fn classes(&self, is_replay: bool) -> Result<Vec<Class>, Error> {
        let deliverable = self.outbox.deliverable_names().await?;
        let sql = format!(
            "SELECT *, @schema@.paused_as(trigger_name, endpoint_id, shaped_by) IS NOT NULL AS is_paused FROM ({CLASSIFY}) classes"
        );
        let mut classes = Vec::new();
        for ids in self.ids.chunks(EVENTS_PER_STATEMENT) {
            classes
                .extend(self.outbox.rows(&sql, &[&ids.to_vec(), &is_replay, &deliverable]).await?);
        }
        Ok(classes)
    }

    async fn superseded(&self) -> Result<Vec<EventId>, Error> {
        let mut session = self.outbox.begin_with_indexes().await?;
        session.set_deadline(LONG_DEADLINE);
        let row = session.query_one(include_str!("sql/superseded.sql"), &[&self.ids]).await?;
        session.commit().await?;
        Ok(row.try_get("ids")?)
    }
}
