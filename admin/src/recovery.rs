//! A recovery sends an endpoint what it has not had. The count and the action share one query, so they agree.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use graphpg_events_outbox::EndpointId;
use graphpg_events_pg::DatabaseError;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::OneTenant;
use crate::text::count;

/// Which messages to recover. The default is all that are kept, but for the superseded ones.
#[derive(Debug, Clone, Copy, Default)]
pub struct Recovery {
    pub since: Option<DateTime<Utc>>,
    pub until: Option<DateTime<Utc>>,
    pub with_superseded: bool,
}

/// What a recovery would queue.
pub struct Unreceived {
    pub failed: u64,
    /// These wait for a retry, which may be hours off.
    pub waiting: u64,
    /// The endpoint was disabled when these were made.
    pub missed: u64,
    pub left_out: LeftOut,
    /// The database's time of the count.
    pub counted_at: DateTime<Utc>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Recovered {
    pub queued: u64,
    #[serde(flatten)]
    pub left_out: LeftOut,
}

/// The messages that a recovery does not send.
#[derive(Debug, Serialize, Deserialize)]
pub struct LeftOut {
    pub superseded: u64,
    pub unsubscribed: u64,
}

#[derive(Deserialize)]
struct Count {
    kinds: Option<HashMap<String, u64>>,
    counted_at: DateTime<Utc>,
}

impl Unreceived {
    pub fn total(&self) -> u64 {
        self.failed + self.waiting + self.missed
    }
}

impl LeftOut {
    /// Each goes on from "left out".
    pub fn describe(&self) -> Vec<String> {
        let reasons = [
            (self.superseded, "superseded by a later change of the same record"),
            (self.unsubscribed, "that the endpoint does not subscribe to"),
        ];
        let found = reasons.into_iter().filter(|(messages, _)| *messages > 0);
        found.map(|(messages, reason)| format!("{} {reason}", count(messages, "message"))).collect()
    }
}

const ARGUMENTS: &str = "$1, $2, coalesce($3, '-infinity'), coalesce($4, 'infinity'), NOT $5";

impl<S: OneTenant> Admin<S> {
    pub async fn unreceived(
        &self,
        id: &EndpointId,
        Recovery { since, until, with_superseded }: Recovery,
    ) -> Result<Unreceived, Error> {
        let sql = format!(
            "SELECT json_object_agg(kind, messages) AS kinds, now() AS counted_at
            FROM (SELECT kind, count(*) AS messages FROM @schema@.unreceived({ARGUMENTS}) GROUP BY 1) counts"
        );
        let found = self.rows(&sql, &[self.id(), id, &since, &until, &with_superseded]).await?;
        let Count { kinds, counted_at } = found.into_iter().next().ok_or(DatabaseError::NoRow)?;
        let of = |kind| kinds.as_ref().and_then(|kinds| kinds.get(kind)).copied().unwrap_or(0);
        Ok(Unreceived {
            failed: of("failed"),
            waiting: of("waiting"),
            missed: of("missed"),
            left_out: LeftOut { superseded: of("superseded"), unsubscribed: of("unsubscribed") },
            counted_at,
        })
    }

    pub async fn recover(
        &self,
        id: &EndpointId,
        Recovery { since, until, with_superseded }: Recovery,
    ) -> Result<Recovered, Error> {
        let sql = format!("SELECT * FROM @schema@.recover({ARGUMENTS})");
        let recover = async |admin: &Self| {
            let found =
                admin.rows(&sql, &[admin.id(), id, &since, &until, &with_superseded]).await?;
            Ok(found.into_iter().next().ok_or(DatabaseError::NoRow)?)
        };
        self.within_action_limit(recover).await
    }

    /// Says what retention has taken, if a recovery from that time reaches back so far.
    pub fn beyond_retention(&self, since: Option<DateTime<Utc>>) -> Option<String> {
        let (missed, failed) = (self.config.sweeper.retention, self.config.sweeper.dead_retention);
        let age = since.map(|since| (Utc::now() - since).to_std().unwrap_or_default());
        if age.is_some_and(|age| age <= missed.min(failed)) {
            return None;
        }
        let [missed, failed] = [missed, failed].map(|time| crate::text::span(time.as_secs()));
        Some(format!(
            "missed messages are kept for {missed} and failed ones for {failed}, so older ones are gone and cannot be recovered"
        ))
    }
}
