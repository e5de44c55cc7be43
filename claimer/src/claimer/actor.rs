//! This is the Claimer's loop. Every actor message, round and finished statement ends in `advance`,
//! which starts whatever is due, so searching, claiming, sending and recording overlap.

use std::time::Instant;

use actix::{Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, WrapFuture};
use graphpg_events_outbox::Heartbeats;
use graphpg_events_outbox::messages::Settled;
use tokio::sync::oneshot;

use super::dispatchers::Dispatchers;
use super::leases::Leases;
use super::search::Search;
use super::unknown_names::UnknownNames;
use crate::alarm::Alarm;
use crate::liveness::Liveness;
use crate::planner::Planner;
use crate::recorder::{FinishAndStop, Record, Recorder};
use crate::shared::Shared;
use crate::sharing::Budgets;
use crate::store::{Claim, Look, Request};

pub struct Claimer {
    pub(super) shared: Shared,
    pub(super) liveness: Liveness,
    alarm: Alarm,
    pub(super) unknown_names: UnknownNames,
    pub(super) phase: Phase,
    pub(super) search: Search,
    pub(super) planner: Planner,
    pub(super) leases: Leases,
    pub(super) dispatchers: Dispatchers,
    pub(super) recorder: Addr<Recorder>,
    pub(super) running: Running,
    /// The next claim finds out whether these queues, which hold events, have been halted.
    checks: Vec<Request>,
    /// After a claim has failed, none starts before this time.
    pub(super) resumes_at: Instant,
}

/// What has been started and has not come back yet.
#[derive(Default)]
pub(super) struct Running {
    pub claims: usize,
    pub is_renewing: bool,
    /// The outcomes that the Recorder has, and how many of those wait for another transaction's lock.
    pub unrecorded: usize,
    pub locked: usize,
}

pub(super) enum Phase {
    /// The Claimer searches and claims. Someone may be waiting for it to be idle.
    Claiming { when_idle: Option<oneshot::Sender<Result<(), String>>> },
    /// The Claimer waits for the outcomes of the events that it has handed out.
    Draining { grace_ends: Instant, done: oneshot::Sender<()> },
    /// The Claimer waits for its last statements.
    Stopping,
}

impl Claimer {
    pub(crate) fn new(
        shared: Shared,
        budgets: Budgets,
        dispatchers: Dispatchers,
        recorder: Addr<Recorder>,
        heartbeats: &Heartbeats,
    ) -> Self {
        let now = Instant::now();
        let poll = if shared.settings.due_by.is_some() { None } else { Some(shared.settings.poll) };
        Self {
            liveness: Liveness::new(heartbeats.register("Claimer"), &shared),
            alarm: Alarm::default(),
            unknown_names: UnknownNames::default(),
            phase: Phase::Claiming { when_idle: None },
            search: Search::new(poll, now),
            planner: Planner::new(shared.settings.clone(), budgets),
            leases: Leases::default(),
            running: Running::default(),
            checks: Vec::new(),
            resumes_at: now,
            dispatchers,
            recorder,
            shared,
        }
    }

    pub(super) fn is_draining(&self) -> bool {
        !matches!(self.phase, Phase::Claiming { .. })
    }

    /// Renews leases, recalls the events that cannot be sent soon, and stops idle Dispatchers.
    fn round(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.liveness.beat(now);
        self.renew(now, context);
        self.checks.clear();
        for (queue, keep) in self.planner.round(now) {
            if let Some(keep) = keep {
                self.dispatchers.recall(&queue, keep);
            }
            self.checks.push(Request::check(queue));
        }
        self.dispatchers.running.retain(|queue, _| self.planner.is_active(queue, now));
        self.advance(context);
    }

    pub(super) fn advance(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        if self.is_draining() {
            self.stop_if_drained(now, context);
            return;
        }
        if self.search.start_survey(now) {
            self.survey(String::new(), now, context);
        }
        while let Some(claim) = self.next_claim(now) {
            self.claim(claim, context);
        }
        self.report_if_idle();

        let times = self
            .search
            .next_times()
            .into_iter()
            .chain([self.planner.next_timer(), Some(self.resumes_at)]);
        if let Some(at) = times.flatten().filter(|at| *at > now).min() {
            self.alarm.set(at, context, |this, context| {
                this.alarm.clear();
                this.advance(context);
            });
        }
    }

    fn next_claim(&mut self, now: Instant) -> Option<Claim> {
        let settings = &self.shared.settings;
        if now < self.resumes_at || self.running.claims >= settings.claimers {
            return None;
        }
        let mut claim = Claim::default();
        // Outcomes would pile up in memory if claims went on while recording is behind.
        if self.running.unrecorded - self.running.locked <= (4 * settings.batch).max(1000) {
            claim.requests = self.planner.requests(now);
            let look = |seen| Look { seen, rooms: self.planner.rooms(&claim.requests, now) };
            claim.look = self.search.start_look(now).map(look);
        }
        claim.requests.append(&mut self.checks);
        (claim.look.is_some() || !claim.requests.is_empty()).then_some(claim)
    }

    /// Tells the planner what has come back, and passes the outcomes on to the Recorder.
    pub(super) fn settle(&mut self, settled: Settled) {
        let is_urgent = self.planner.settled(&settled, Instant::now()) || self.is_draining();
        self.running.unrecorded += settled.outcomes.len();
        self.recorder.do_send(Record { outcomes: settled.outcomes, is_urgent });
    }

    /// The Claimer asks no other actor here, so nothing can be missed in a mailbox. It counts
    /// each event from the request for it until the Recorder has reported it.
    fn report_if_idle(&mut self) {
        let Phase::Claiming { when_idle: when_idle @ Some(_) } = &mut self.phase else { return };
        let is_waiting = self.running.claims + self.running.unrecorded > 0;
        let result = match self.shared.outage.lasting() {
            Some(cause) => Err(cause),
            None if !is_waiting && self.planner.is_idle() && self.search.is_finished() => Ok(()),
            None => return,
        };
        if let Some(waiter) = when_idle.take() {
            waiter.send(result).ok();
        }
    }

    /// Requests in flight are waited for until the grace ends. Claims and outcomes always are.
    fn stop_if_drained(&mut self, now: Instant, context: &mut Context<Self>) {
        let Phase::Draining { grace_ends, .. } = self.phase else { return };
        let is_sending = self.planner.holds_events() && now < grace_ends;
        if is_sending || self.running.claims + self.running.unrecorded > 0 {
            return;
        }
        let Phase::Draining { done, .. } = std::mem::replace(&mut self.phase, Phase::Stopping)
        else {
            return;
        };
        let (store, leases, recorder) =
            (self.shared.store.clone(), self.leases.held(), self.recorder.clone());
        let last_statements = async move {
            let ended = store.end_leases(&leases).await;
            if let (Err(error), _) | (_, Ok(Err(error))) =
                (ended, recorder.send(FinishAndStop).await)
            {
                tracing::warn!(
                    "cannot hand events back, so any still held go out when their lease ends: {error}"
                );
            }
        };
        context.spawn(last_statements.into_actor(self).map(|(), this, context| {
            this.liveness.stop();
            context.stop();
            done.send(()).ok();
        }));
    }
}

impl Actor for Claimer {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(self.shared.settings.round(), Self::round);
        self.advance(context);
    }
}
