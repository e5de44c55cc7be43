//! This is the Claimer's loop. Every actor message, round and finished statement ends in `advance`,
//! which starts whatever is due, so surveying, claiming, sending and recording overlap.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, ActorContext, ActorFutureExt, Addr, AsyncContext, Context, WrapFuture};
use graphpg_events_outbox::messages::{Deliver, Settled};
use graphpg_events_outbox::{Destination, Heartbeats, Lease, Outcome, WEBHOOKS, metric};
use graphpg_events_pg::DatabaseError;
use tokio::sync::oneshot;

use super::dispatchers::Dispatchers;
use super::surveys::Surveys;
use super::unknown_names::UnknownNames;
use crate::alarm::Alarm;
use crate::lease_keeper::{HandBackAndStop, Hold, LeaseKeeper};
use crate::liveness::Liveness;
use crate::planner::Planner;
use crate::recorder::{Record, Recorder, WriteActivityAndStop};
use crate::shared::Shared;
use crate::store::{Ages, ClaimReply, ClaimRequest, EventQueue, SurveyPage, SurveyRequest};

pub struct Claimer {
    shared: Shared,
    liveness: Liveness,
    alarm: Alarm,
    unknown_names: UnknownNames,
    pub(super) phase: Phase,
    pub(super) surveys: Surveys,
    pub(super) planner: Planner,
    pub(super) dispatchers: Dispatchers,
    pub(super) recorder: Addr<Recorder>,
    pub(super) lease_keeper: Addr<LeaseKeeper>,
}

pub(super) enum Phase {
    /// The Claimer surveys and claims. Someone may be waiting for it to be idle.
    Claiming { when_idle: Option<oneshot::Sender<Result<(), String>>> },
    /// The Claimer waits for the outcomes of the events that it has handed out.
    Draining { grace_ends: Instant, done: oneshot::Sender<()> },
    /// The Claimer waits for the LeaseKeeper and the Recorder to stop.
    Stopping,
}

impl Claimer {
    pub(crate) fn new(
        shared: Shared,
        dispatchers: Dispatchers,
        recorder: Addr<Recorder>,
        lease_keeper: Addr<LeaseKeeper>,
        heartbeats: &Heartbeats,
    ) -> Self {
        let now = Instant::now();
        let poll = if shared.settings.due_by.is_some() { None } else { Some(shared.settings.poll) };
        Self {
            liveness: Liveness::new(heartbeats.register("Claimer"), &shared),
            alarm: Alarm::default(),
            unknown_names: UnknownNames::default(),
            phase: Phase::Claiming { when_idle: None },
            surveys: Surveys::new(poll, now),
            planner: Planner::new(shared.settings.clone(), now),
            dispatchers,
            recorder,
            lease_keeper,
            shared,
        }
    }

    pub(super) fn is_draining(&self) -> bool {
        !matches!(self.phase, Phase::Claiming { .. })
    }

    /// Recalls the events that cannot be sent soon, and stops idle Dispatchers.
    fn round(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.liveness.beat(now);
        let changes = self.planner.round(now);
        for overfull in &changes.overfull {
            self.dispatchers.recall(&overfull.destination, overfull.keep);
        }
        for destination in &changes.idle {
            self.dispatchers.stop(destination);
        }
        self.advance(context);
    }

    pub(super) fn advance(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        if self.is_draining() {
            self.stop_if_drained(now, context);
            return;
        }
        while let Some(request) = self.surveys.start(now) {
            self.survey(request, context);
        }
        loop {
            // Planning a claim can free slots, and granting slots can make a claim possible.
            for (destination, count) in self.planner.grant_slots(now) {
                self.dispatchers.grant_slots(&destination, count);
            }
            let Some(requests) = self.planner.next_claim(now) else { break };
            self.claim(requests, context);
        }
        self.report_if_idle(now);

        let next_times = [self.surveys.next_at(), self.planner.next_at(now)];
        if let Some(at) = next_times.into_iter().flatten().min() {
            self.alarm.set(at, context, |this, context| {
                this.alarm.clear();
                this.advance(context);
            });
        }
    }

    fn survey(&mut self, request: SurveyRequest, context: &mut Context<Self>) {
        let (started, ages) = (Instant::now(), request.ages);
        let store = self.shared.store.clone();
        let task = self.liveness.watch(async move { store.survey(request).await });
        context.spawn(task.into_actor(self).map(move |result, this, context| {
            match result {
                Ok(page) => this.surveyed(ages, &page, started.elapsed()),
                Err(error) => this.surveys.failed(ages, this.retry_time(&error)),
            }
            this.advance(context);
        }));
    }

    fn surveyed(&mut self, ages: Ages, page: &SurveyPage, took: Duration) {
        let now = Instant::now();
        let mut unknown = BTreeSet::new();
        let mut found_work = false;
        for work in &page.work {
            if self.planner.announce(work, now) {
                found_work = true;
            } else {
                unknown.insert(work.destination.trigger_name());
            }
        }
        for name in unknown {
            self.unknown_names.note(name, now);
        }
        // Where there is work, only a claim shows that an outage is over. A survey may succeed on
        // a database that refuses writes.
        if !found_work && ages != Ages::Recent {
            self.shared.outage.ended();
        }
        self.surveys.finished(ages, page, found_work, took, now);
    }

    fn claim(&mut self, requests: Vec<ClaimRequest>, context: &mut Context<Self>) {
        let started = Instant::now();
        let lease = Lease::new(rand::random::<i64>().into(), started + self.shared.settings.lease);
        let store = self.shared.store.clone();
        let task = self.liveness.watch(async move {
            let result = store.claim(&lease, &requests).await;
            (lease, requests, result)
        });
        context.spawn(task.into_actor(self).map(
            move |(lease, requests, result), this, context| {
                match result {
                    Ok(replies) => this.claimed(lease, &requests, replies, started.elapsed()),
                    Err(error) => {
                        this.planner.pause_until(this.retry_time(&error));
                        this.planner.claimed(&requests, &[], started.elapsed(), Instant::now());
                    }
                }
                this.advance(context);
            },
        ));
    }

    fn claimed(
        &mut self,
        lease: Arc<Lease>,
        requests: &[ClaimRequest],
        replies: Vec<ClaimReply>,
        took: Duration,
    ) {
        let now = Instant::now();
        let count = replies.iter().map(|reply| reply.events.len()).sum();
        self.shared.outage.ended();
        metrics::histogram!(metric::CLAIM_DURATION, metric::of_outbox()).record(took);
        metrics::histogram!(metric::CLAIM_SIZE, metric::of_outbox()).record(count as f64);
        self.planner.claimed(requests, &replies, took, now);

        // The LeaseKeeper must hear of the events before the Recorder can release any of them.
        if count > 0 {
            let mut events = HashMap::with_capacity(count);
            for (request, reply) in requests.iter().zip(&replies) {
                for event in &reply.events {
                    let destination = request.destination.clone();
                    let send_trigger = event.kind.send_trigger().map(String::from);
                    events.insert(event.receipt.id, EventQueue { destination, send_trigger });
                }
            }
            self.lease_keeper.do_send(Hold { lease, events });
        }
        // A busy key has an event for every claim, which says nothing about its writers.
        let emptied_a_backlog = requests.iter().zip(&replies).any(|(request, reply)| {
            let is_busy_key = request.after.only_keys.as_ref().is_some_and(|keys| keys.len() == 1);
            !is_busy_key && !reply.events.is_empty() && !reply.progress.more
        });
        for (request, mut reply) in requests.iter().zip(replies) {
            if let Some(slack) = reply.progress.time_to_send(took) {
                reply.events.iter_mut().for_each(|event| event.send_by = Some(now + slack));
            }
            self.dispatch(&request.destination, reply);
        }
        if emptied_a_backlog && !self.planner.has_turns_left() {
            self.surveys.caught_up(now);
        }
    }

    fn dispatch(&mut self, destination: &Destination, ClaimReply { events, progress }: ClaimReply) {
        if progress.abandoned > 0 {
            metric::deliveries(WEBHOOKS, "dead").increment(progress.abandoned);
        }
        if progress.halted {
            self.dispatchers.recall(destination, 0);
        }
        if self.is_draining() {
            let outcomes = events.into_iter().map(|event| Outcome::handed_back(event.receipt));
            self.settle(Settled {
                destination: destination.clone(),
                outcomes: outcomes.collect(),
                slots: 0,
                slotless: 0,
            });
        } else if !events.is_empty() {
            self.dispatchers.deliver(destination, Deliver { events, endpoint: progress.endpoint });
        }
    }

    /// Tells the planner what has come back, and passes the outcomes on to the Recorder.
    pub(super) fn settle(&mut self, settled: Settled) {
        let is_urgent = self.planner.settled(&settled, Instant::now());
        let Settled { destination, outcomes, .. } = settled;
        if !outcomes.is_empty() {
            self.recorder.do_send(Record { destination, outcomes, is_urgent });
        }
    }

    /// Notes a failure, and returns when to try again.
    fn retry_time(&self, error: &DatabaseError) -> Instant {
        Instant::now() + self.shared.outage.failed(error)
    }

    /// The Claimer asks no other actor here, so nothing can be missed in a mailbox. The planner
    /// counts each event from the request for it until the Recorder has reported it.
    fn report_if_idle(&mut self, now: Instant) {
        let Phase::Claiming { when_idle: when_idle @ Some(_) } = &mut self.phase else { return };
        let result = match self.shared.outage.lasting() {
            Some(cause) => Err(cause),
            None if self.planner.is_idle() && self.surveys.is_up_to_date(now) => Ok(()),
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
        if is_sending || self.planner.claims_running() > 0 || self.planner.unrecorded() > 0 {
            return;
        }
        if let Phase::Draining { done, .. } = std::mem::replace(&mut self.phase, Phase::Stopping) {
            let task = stop_others(self.lease_keeper.clone(), self.recorder.clone());
            context.spawn(task.into_actor(self).map(|(), this, context| {
                this.liveness.stop();
                context.stop();
                done.send(()).ok();
            }));
        }
    }
}

async fn stop_others(lease_keeper: Addr<LeaseKeeper>, recorder: Addr<Recorder>) {
    let handed_back = lease_keeper.send(HandBackAndStop).await;
    let written = recorder.send(WriteActivityAndStop).await;
    if let (Ok(Err(error)), _) | (_, Ok(Err(error))) = (handed_back, written) {
        tracing::warn!(
            "cannot hand events back, so any still held go out when their lease ends: {error}"
        );
    }
}

impl Actor for Claimer {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(self.shared.settings.round(), Self::round);
        self.advance(context);
    }
}
