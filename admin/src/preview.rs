//! A preview says what a replay or a discard would do, before it does anything.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::batch::{Batch, Change, Part};
use crate::error::Error;
use crate::obstacle::Obstacle;
use crate::scope::Trusted;
use crate::text::count;

const EVENTS_PER_STATEMENT: usize = 20_000;

const CLASSIFY: &str = "SELECT coalesce(endpoint_id, trigger_name) AS destination,
        CASE WHEN status = 'pending' AND attempts = 0 AND deliver_at > now() THEN 'future' ELSE status END AS status,
        CASE WHEN NOT $2 THEN NULL WHEN coalesce(shaped_by, trigger_name) <> ALL ($3) THEN 'removed' ELSE @schema@.replay_obstacle(status, attempts, deliver_at,
            is_held, shaped_by, endpoint_id, message_id, keeps_payload) END AS obstacle,
        trigger_name, endpoint_id, shaped_by, count(*) AS events,
        count(*) FILTER (WHERE is_held) AS in_flight
    FROM (SELECT *, id IN (SELECT id FROM @schema@.leased_event) AS is_held FROM @schema@.event WHERE id = ANY ($1)) e
    GROUP BY 1, 2, 3, 4, 5, 6";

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
    /// How many would be discarded while an instance is sending them.
    pub in_flight: u64,
}

impl Preview {
    /// What the count of the changed events would hide. `left_out` is what to say before each such count.
    pub fn notes(&self, left_out: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for (obstacle, events) in &self.left_out {
            notes.push(format!("{left_out} {}", obstacle.describe(*events)));
        }
        if self.paused > 0 {
            notes.push(format!(
                "{} will wait, as the destination is paused",
                count(self.paused, "event")
            ));
        }
        if self.in_flight > 0 {
            notes.push(format!(
                "an instance is sending {} now, which may still arrive",
                count(self.in_flight, "event")
            ));
        }
        notes
    }
}

#[derive(Deserialize)]
struct Class {
    destination: String,
    status: String,
    obstacle: Option<Obstacle>,
    is_paused: bool,
    in_flight: u64,
    events: u64,
}

impl<S: Trusted> Batch<S> {
    pub async fn preview(&self, change: Change) -> Result<Preview, Error> {
        let is_replay = change != Change::Discard;
        let mut preview = Preview { left_out: self.left_out.clone(), ..Preview::default() };
        let mut groups = BTreeMap::new();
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
            if !is_replay {
                preview.in_flight += class.in_flight;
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
}

impl<S: Trusted> Part<S> {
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
}
