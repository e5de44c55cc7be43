//! The Timekeeper acts on the deadlines of endpoints that fetch. It records a failed attempt for each fetched event that
//! has no result in time, and has the Claimer disable an endpoint that nobody fetches from.
//!
//! It reads the deadlines from the database, so it also keeps those of an instance that has crashed. It does that at its
//! start, when the next one passes, and soon after the board says that there are new ones.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use actix::Recipient;
use graphpg_events_outbox::messages::Unfetched;
use graphpg_events_outbox::{EndpointId, Heartbeat, LastRound, LeaseToken, PeriodicWork};
use graphpg_events_pg::DatabaseError;

use crate::service::Fetching;

/// Most rounds run no statement.
const ROUND: Duration = Duration::from_millis(250);
const LONGEST_NOTICE: Duration = Duration::from_secs(60);

pub struct Timekeeper {
    service: Fetching,
    claimer: Recipient<Unfetched>,
    /// A new deadline is read within this time, which is before it can pass.
    notice: Duration,
    started: Instant,
    reads_at: Option<Instant>,
}

impl Timekeeper {
    pub fn new(service: Fetching, claimer: Recipient<Unfetched>) -> Self {
        let notice = service.disable_after.unwrap_or(Duration::MAX);
        let notice = notice.min(service.handout.policy.fetch_timeout).min(LONGEST_NOTICE);
        let started = Instant::now();
        Self { service, claimer, notice, started, reads_at: Some(started) }
    }

    /// Returns in how long to do this again.
    async fn act_on_deadlines(&self) -> Result<Option<Duration>, DatabaseError> {
        let Fetching { database, send_triggers, handout, disable_after, .. } = &self.service;
        let (timeout, disable_after) = (
            handout.policy.fetch_timeout.as_secs_f64(),
            disable_after.map(|time| time.as_secs_f64()),
        );
        // Nobody could fetch if no instance was running, so fetchers first get some time to come back.
        let grace = self.notice.saturating_sub(self.started.elapsed());
        let sql = "SELECT * FROM @schema@.fetch_deadlines($1, $2, $3)";
        let mut overdue: BTreeMap<EndpointId, Vec<LeaseToken>> = BTreeMap::new();
        let mut waits = Vec::new();
        for row in database.query(sql, &[send_triggers, &timeout, &disable_after]).await? {
            let (id, token): (_, Option<LeaseToken>) =
                (row.try_get("endpoint_id")?, row.try_get("token")?);
            let due_in = Duration::try_from_secs_f64(row.try_get("due_in")?).unwrap_or_default();
            let due_in = if token.is_none() { due_in.max(grace) } else { due_in };
            match token {
                _ if !due_in.is_zero() => {}
                Some(token) => overdue.entry(id).or_default().push(token),
                None => self.claimer.do_send(Unfetched(id)),
            }
            waits.push(due_in);
        }
        for (id, tokens) in overdue {
            self.service.time_out(&id, tokens).await?;
        }
        Ok(waits.into_iter().min())
    }
}

impl PeriodicWork for Timekeeper {
    const ACTOR: &'static str = "Timekeeper";
    const TASK: &'static str = "time fetches out";

    type Error = DatabaseError;

    async fn round(&mut self, heartbeat: &Heartbeat) -> Result<(), DatabaseError> {
        let now = Instant::now();
        self.service.board.forget_idle_lines();
        if self.reads_at.is_some_and(|at| at <= now) {
            let wait = heartbeat.beat_during(self.act_on_deadlines()).await?;
            self.reads_at = wait.and_then(|wait| now.checked_add(wait));
        }
        if self.service.board.take_new_deadlines() {
            self.reads_at = self.reads_at.into_iter().chain([now + self.notice]).min();
        }
        Ok(())
    }

    fn pause(&self, last: LastRound) -> Duration {
        last.backoff.unwrap_or(ROUND)
    }
}
