//! The Scheduler makes an event for each occurrence of each schedule.
//!
//! There is no leader. Every instance tries to fire every occurrence, and the database lets one of
//! them succeed. The database's clock decides what is due.

use std::time::{Duration, Instant};

use actix::Recipient;
use chrono::{DateTime, TimeDelta, Utc};
use graphpg_events_outbox::messages::Wake;
use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork};
use graphpg_events_pg::{Database, DatabaseError};

use crate::settings::{Schedule, SchedulerSettings};

/// The clocks may drift or be set, so no pause is longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An occurrence that is noticed later than this counts as missed, even if this instance never lost
/// the database.
const ON_TIME: TimeDelta = TimeDelta::seconds(30);

pub struct Scheduler {
    database: Database,
    schedules: Vec<Schedule>,
    claimer: Recipient<Wake>,
    /// The database's time at the latest round, unless that round failed.
    watched_until: Option<DateTime<Utc>>,
    next_round_at: Instant,
}

/// What the database knows at the start of a round.
struct Progress {
    now: DateTime<Utc>,
    /// The latest occurrence that any instance has fired, for each schedule in order.
    last_occurrences: Vec<DateTime<Utc>>,
}

impl Scheduler {
    pub fn new(database: Database, settings: SchedulerSettings, claimer: Recipient<Wake>) -> Self {
        let schedules = settings.schedules;
        Self { database, schedules, claimer, watched_until: None, next_round_at: Instant::now() }
    }

    /// Adds the schedules that the database does not know yet, and reads how far each has got.
    async fn register(&self) -> Result<Progress, DatabaseError> {
        let names: Vec<_> = self.schedules.iter().map(|schedule| schedule.name.as_str()).collect();
        let row = self.database.query_one(include_str!("register.sql"), &[&names]).await?;
        Ok(Progress {
            now: row.try_get("now")?,
            last_occurrences: row.try_get("last_occurrences")?,
        })
    }

    async fn fire(&self, name: &str, occurrence: DateTime<Utc>) -> Result<(), DatabaseError> {
        self.database.query(include_str!("fire.sql"), &[&name, &occurrence]).await?;
        self.claimer.do_send(Wake);
        Ok(())
    }

    fn time_to_next_occurrence(&self, now: DateTime<Utc>) -> Option<Duration> {
        let next = self.schedules.iter().filter_map(|schedule| schedule.cron.next(now)).min()?;
        (next - now).to_std().ok()
    }
}

impl PeriodicWork for Scheduler {
    const ACTOR: &'static str = "Scheduler";
    const TASK: &'static str = "fire schedules";

    type Error = DatabaseError;

    /// Fires each schedule's latest occurrence, if one is due.
    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        let watched_until = self.watched_until.take();
        let Progress { now, last_occurrences } = heartbeat.beat_during(self.register()).await?;
        let now_here = Instant::now();

        let on_time_after = watched_until.unwrap_or(now).max(now - ON_TIME);
        for (schedule, last) in self.schedules.iter().zip(last_occurrences) {
            let after = if schedule.catches_up { last } else { last.max(on_time_after) };
            if let Some(occurrence) = schedule.cron.latest(after, now) {
                heartbeat.beat_during(self.fire(&schedule.name, occurrence)).await?;
            }
        }
        let pause = self.time_to_next_occurrence(now).unwrap_or(LONGEST_PAUSE);
        self.next_round_at = now_here + pause.min(LONGEST_PAUSE);
        self.watched_until = Some(now);
        Ok(())
    }

    fn pause(&self, last: LastRound) -> Duration {
        last.backoff.unwrap_or(self.next_round_at.saturating_duration_since(Instant::now()))
    }
}
