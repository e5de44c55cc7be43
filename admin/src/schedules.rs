//! This works out when a schedule fires next, by the database's clock and its rules for time zones.

use chrono::{DateTime, TimeDelta, Utc};
use graphpg_events_cron::{Cron, ZoneRules};

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Operator;

const OCCURRENCES: usize = 3;
/// This is far enough for that many occurrences of a schedule that fires only on leap days.
const LOOK_AHEAD: TimeDelta = TimeDelta::days(13 * 365);

impl Admin<Operator> {
    pub async fn next_occurrences(&self, cron: &Cron) -> Result<Vec<DateTime<Utc>>, Error> {
        let now: DateTime<Utc> =
            self.database.query_one("SELECT now()", &[]).await?.try_get("now")?;
        let rules = ZoneRules::read(&self.database, cron.zone(), now..now + LOOK_AHEAD).await?;
        let occurrences = cron.occurrences(&rules);
        Ok(std::iter::successors(occurrences.next(now), |&last| occurrences.next(last))
            .take(OCCURRENCES)
            .collect())
    }
}
