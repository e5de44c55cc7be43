//! This is the Claimer's loop. Every actor message, round and finished statement ends in `advance`,
//! which starts whatever is due, so searching, claiming, sending and recording overlap.

use std::rc::Rc;
use std::time::Instant;

use actix::{
    Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, SpawnHandle, WrapFuture,
};
use graphpg_events_outbox::messages::{AnnounceEvents, Settled, StartDispatcher};
use graphpg_events_outbox::{Heartbeat, Heartbeats, Outage};
use graphpg_events_settings::ClaimerSettings;
use graphpg_events_store::{Claim, Look, Request, Store};
use tokio::sync::oneshot;

use super::dispatchers::Dispatchers;
use super::leases::Leases;
use super::search::Search;
use super::unknown_names::UnknownNames;
use crate::planner::Planner;
use crate::recorder::Recorder;
use crate::sharing::Budgets;

pub struct Claimer {
    pub(super) store: Rc<dyn Store>,
    pub(super) settings: Rc<ClaimerSettings>,
    pub(super) phase: Phase,
    pub(super) search: Search,
    pub(super) planner: Planner,
    pub(super) leases: Leases,
    pub(super) dispatchers: Dispatchers,
    pub(super) announce_events: AnnounceEvents,
    pub(super) recorder: Recorder,
    pub(super) unknown_names: UnknownNames,
    pub(super) claims_running: usize,
    /// The next claim finds out whether these queues, which hold events, have been halted.
    checks: Vec<Request>,
    pub(super) outage: Outage,
    /// After a statement has failed, no claim, survey or write starts before this time.
    pub(super) resumes_at: Instant,
    alarm: Option<(Instant, SpawnHandle)>,
    heartbeat: Heartbeat,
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
    /// Starts the actor on this thread. It runs until it has been drained.
    pub fn spawn(
        store: Rc<dyn Store>,
        settings: ClaimerSettings,
        budgets: Budgets,
        start_dispatcher: StartDispatcher,
        announce_events: AnnounceEvents,
        heartbeats: &Heartbeats,
    ) -> Addr<Self> {
        let (settings, now) = (Rc::new(settings), Instant::now());
        Self::create(|context| Self {
            store,
            phase: Phase::Claiming { when_idle: None },
            search: Search::new(settings.due_by.is_none().then_some(settings.poll), now),
            planner: Planner::new(settings.clone(), budgets),
            leases: Leases::default(),
            dispatchers: Dispatchers::new(start_dispatcher, context.address().recipient()),
            announce_events,
            recorder: Recorder::default(),
            unknown_names: UnknownNames::default(),
            claims_running: 0,
            checks: Vec::new(),
            outage: Outage::default(),
            resumes_at: now,
            alarm: None,
            heartbeat: heartbeats.register("Claimer"),
            settings,
        })
    }

    pub(super) fn is_draining(&self) -> bool {
        !matches!(self.phase, Phase::Claiming { .. })
    }

    /// Renews leases, recalls the events that cannot be sent soon, and stops idle Dispatchers.
    fn round(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.heartbeat.beat(self.settings.round());
        self.renew(now, context);
        self.recorder.failure_log.log_counts(now);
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
        if now >= self.resumes_at {
            if self.recorder.due().is_some_and(|due| due <= now) {
                self.write(now, context);
            }
            if !self.is_draining() && self.search.start_survey(now) {
                self.survey(String::new(), now, context);
            }
            while let Some(claim) = self.next_claim(now) {
                self.claim(claim, context);
            }
        }
        self.report_if_idle();
        self.stop_if_drained(now, context);

        let [look, survey] = self.search.next_times();
        let times =
            [look, survey, self.planner.next_timer(), self.recorder.due(), Some(self.resumes_at)];
        let next = times.into_iter().flatten().filter(|at| *at > now).min();
        if let Some(at) =
            next.filter(|at| self.alarm.is_none_or(|(set, _)| set <= now || *at < set))
        {
            let handle = context.run_later(at - now, Self::advance);
            if let Some((_, earlier)) =
                self.alarm.replace((at, handle)).filter(|(set, _)| *set > now)
            {
                context.cancel_future(earlier);
            }
        }
    }

    fn next_claim(&mut self, now: Instant) -> Option<Claim> {
        if self.is_draining() || self.claims_running >= self.settings.claimers {
            return None;
        }
        let mut claim = Claim::default();
        // Outcomes would pile up in memory if claims went on while recording is behind.
        if self.recorder.backlog() <= (4 * self.settings.batch).max(1000) {
            claim.requests = self.planner.requests(now);
            let look = |seen| Look { seen, rooms: self.planner.rooms(now) };
            claim.look = self.search.start_look(now).map(look);
        }
        claim.requests.append(&mut self.checks);
        (claim.look.is_some() || !claim.requests.is_empty()).then_some(claim)
    }

    pub(super) fn settle(&mut self, settled: Settled) {
        let now = Instant::now();
        let is_awaited = self.planner.settled(&settled, now);
        self.recorder.add(settled.outcomes, self.settings.batch, now);
        let is_last = self.settings.due_by.is_some() && self.planner.is_idle();
        if is_awaited || is_last || self.is_draining() {
            self.recorder.hurry(now);
        }
    }

    fn report_if_idle(&mut self) {
        let Phase::Claiming { when_idle: when_idle @ Some(_) } = &mut self.phase else { return };
        let has_finished = self.claims_running == 0 && self.search.is_finished();
        let result = match self.outage.lasting() {
            Some(cause) => Err(cause.into()),
            None if has_finished && self.planner.is_idle() && self.recorder.is_idle() => Ok(()),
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
        if is_sending || self.claims_running > 0 || !self.recorder.is_idle() {
            return;
        }
        let Phase::Draining { done, .. } = std::mem::replace(&mut self.phase, Phase::Stopping)
        else {
            return;
        };
        self.recorder.failure_log.log_all_counts();
        let (store, leases) = (self.store.clone(), self.leases.held());
        let mut totals = self.recorder.start_write(true, now);
        let last_statements = async move {
            let ended = store.set_leases(&leases, Default::default()).await;
            if let Err(error) = ended.and(totals.run(&*store).await) {
                tracing::warn!(
                    "cannot hand events back, so any still held go out when their lease ends: {error}"
                );
            }
        };
        context.spawn(last_statements.into_actor(self).map(|(), this, context| {
            this.heartbeat.stop();
            context.stop();
            done.send(()).ok();
        }));
    }
}

impl Actor for Claimer {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(self.settings.round(), Self::round);
        self.advance(context);
    }
}
