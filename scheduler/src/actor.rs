//! The Scheduler makes an event for each occurrence of each schedule.
//!
//! There is no leader. Every instance tries to fire every occurrence, and the database lets one of
//! them succeed. The database's clock decides what is due.
//!
//! An instance with no schedules runs a Scheduler too, so that the database learns of their removal.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use actix::Recipient;
use chrono::{DateTime, TimeDelta, Utc};
use chrono_tz::Tz;
use graphpg_events_cron::ZoneRules;
use graphpg_events_outbox::messages::Wake;
use graphpg_events_outbox::{Heartbeat, LastRound, PeriodicWork};
use graphpg_events_pg::{Database, DatabaseError};
use graphpg_events_settings::{Schedule, SchedulerSettings};

/// The clocks may drift or be set, so no pause is longer than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An occurrence that is noticed later than this counts as missed, even if this instance never lost
/// the database.
const ON_TIME: TimeDelta = TimeDelta::seconds(30);

pub struct Scheduler {
    database: Database,
    schedules: Vec<Schedule>,
    claimer: Recipient<Wake>,
    has_registered: bool,
    /// The database's time at the latest round, unless that round failed.
    watched_until: Option<DateTime<Utc>>,
    next_round_at: Instant,
}

/// What the database knows at the start of a round.
struct RoundStart {
    now: DateTime<Utc>,
    /// The latest occurrence that any instance has fired, for each schedule in order.
    last_occurrences: Vec<DateTime<Utc>>,
}

impl Scheduler {
    pub fn new(database: Database, settings: SchedulerSettings, claimer: Recipient<Wake>) -> Self {
        let schedules = settings.schedules;
        Self {
            database,
            schedules,
            claimer,
            has_registered: false,
            watched_until: None,
            next_round_at: Instant::now(),
        }
    }

    /// Tells the database which schedules there are, and reads how far each has got.
    async fn register(&mut self) -> Result<RoundStart, DatabaseError> {
        let names: Vec<_> = self.schedules.iter().map(|schedule| schedule.name.as_str()).collect();
        let definitions: Vec<_> =
            self.schedules.iter().map(|schedule| schedule.cron.definition()).collect();
        let is_starting = !self.has_registered;
        let sql = include_str!("register.sql");
        let row = self.database.query_one(sql, &[&names, &definitions, &is_starting]).await?;
        self.has_registered = true;
        Ok(RoundStart {
            now: row.try_get("now")?,
            last_occurrences: row.try_get("last_occurrences")?,
        })
    }

    async fn fire(&self, name: &str, occurrence: DateTime<Utc>) -> Result<(), DatabaseError> {
        self.database.query(include_str!("fire.sql"), &[&name, &occurrence]).await?;
        self.claimer.do_send(Wake);
        Ok(())
    }

    /// Reads each zone's rules, from the earliest time that any of its schedules has to look at.
    async fn read_zones(
        &self,
        progress: &RoundStart,
    ) -> Result<HashMap<Tz, ZoneRules>, DatabaseError> {
        let mut starts = HashMap::new();
        for (schedule, &last) in self.schedules.iter().zip(&progress.last_occurrences) {
            let start = starts.entry(schedule.cron.zone()).or_insert(last);
            *start = last.min(*start);
        }
        let mut zones = HashMap::new();
        for (zone, start) in starts {
            zones.insert(zone, ZoneRules::read(&self.database, zone, start..progress.now).await?);
        }
        Ok(zones)
    }
}

impl PeriodicWork for Scheduler {
    const ACTOR: &'static str = "Scheduler";
    const TASK: &'static str = "fire schedules";

    type Error = DatabaseError;

    /// Fires each schedule's latest occurrence, if one is due.
    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        let watched_until = self.watched_until.take();
        let progress = heartbeat.beat_during(self.register()).await?;
        let (now, now_here) = (progress.now, Instant::now());
        let zones = heartbeat.beat_during(self.read_zones(&progress)).await?;

        let on_time_after = watched_until.unwrap_or(now).max(now - ON_TIME);
        let mut pause = LONGEST_PAUSE;
        for (schedule, last) in self.schedules.iter().zip(progress.last_occurrences) {
            let occurrences = schedule.cron.occurrences(&zones[&schedule.cron.zone()]);
            let after = if schedule.catches_up { last } else { last.max(on_time_after) };
            if let Some(occurrence) = occurrences.latest(after, now) {
                heartbeat.beat_during(self.fire(&schedule.name, occurrence)).await?;
            }
            if let Some(next) = occurrences.next(now) {
                pause = pause.min((next - now).to_std().unwrap_or_default());
            }
        }
        self.next_round_at = now_here + pause;
        self.watched_until = Some(now);
        Ok(())
    }

    fn pause(&self, last: LastRound) -> Duration {
        last.backoff.unwrap_or(self.next_round_at.saturating_duration_since(Instant::now()))
    }
}
