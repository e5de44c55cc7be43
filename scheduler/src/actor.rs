//! The Scheduler actor. There is no leader, and the database's clock decides.

use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Recipient, WrapFuture};
use chrono::{DateTime, TimeDelta, Utc};
use graphpg_events_outbox::Outage;
use graphpg_events_outbox::messages::Wake;
use graphpg_events_pg::{Database, DatabaseError};

use crate::SchedulerSettings;

const TASK: &str = "fire schedules";
/// The clocks may drift or be set, so no sleep is longer.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// A slot noticed later than this was missed, even by an instance that never lost the database.
const ON_TIME: TimeDelta = TimeDelta::seconds(30);

#[derive(Clone)]
pub struct Scheduler {
    database: Database,
    settings: SchedulerSettings,
    claimer: Recipient<Wake>,
    /// The time of the last round, unless the database has been away since.
    watched_until: Option<DateTime<Utc>>,
}

impl Scheduler {
    pub fn new(database: Database, settings: SchedulerSettings, claimer: Recipient<Wake>) -> Self {
        Self { database, settings, claimer, watched_until: None }
    }

    /// Fires what is due, and returns how long to sleep.
    pub async fn run_once(&mut self) -> Result<Duration, DatabaseError> {
        let watched_until = self.watched_until.take();
        let names: Vec<_> =
            self.settings.schedules.iter().map(|schedule| schedule.name.as_str()).collect();
        let row = self.database.query_one(include_str!("register.sql"), &[&names]).await?;
        let started = std::time::Instant::now();
        let (now, last_slots): (DateTime<Utc>, Vec<DateTime<Utc>>) =
            (row.try_get(0)?, row.try_get(1)?);

        let mut sleep = LONGEST_SLEEP;
        for (schedule, last_slot) in self.settings.schedules.iter().zip(last_slots) {
            let on_time_after = watched_until.unwrap_or(now).max(now - ON_TIME);
            let after = if schedule.catches_up { last_slot } else { last_slot.max(on_time_after) };
            if let Some(slot) = schedule.cron.latest(after, now) {
                self.database.query(include_str!("fire.sql"), &[&schedule.name, &slot]).await?;
                self.claimer.do_send(Wake);
            }
            let wait = schedule.cron.next(now).and_then(|next| (next - now).to_std().ok());
            sleep = sleep.min(wait.unwrap_or(LONGEST_SLEEP));
        }
        self.watched_until = Some(now);
        Ok(sleep.saturating_sub(started.elapsed()))
    }

    async fn run(mut self) {
        let mut outage = Outage::default();
        loop {
            let sleep = self.run_once().await.inspect(|_| outage.ended(TASK));
            actix_rt::time::sleep(sleep.unwrap_or_else(|error| outage.failed(TASK, &error))).await;
        }
    }
}

impl Actor for Scheduler {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.spawn(self.clone().run().into_actor(self));
    }
}
