//! The Claimer runs these statements in the background, and does this with what they return.

use std::time::{Duration, Instant};

use actix::{ActorFutureExt, AsyncContext, Context, WrapFuture};
use graphpg_events_outbox::messages::{Deliver, Settled};
use graphpg_events_outbox::{Outcome, WEBHOOKS, metric};

use super::actor::Claimer;
use super::leases;
use crate::recorder::Record;
use crate::store::{Claim, QueueReply, Request};

const QUEUES_PER_PAGE: usize = 1000;

impl Claimer {
    /// Reads the page of a survey that follows the queue `after`, and then the next.
    pub(super) fn survey(&mut self, after: String, started: Instant, context: &mut Context<Self>) {
        let store = self.shared.store.clone();
        let task = self.liveness.watch(async move { store.survey(after, QUEUES_PER_PAGE).await });
        context.spawn(task.into_actor(self).map(move |result, this, context| {
            let now = Instant::now();
            match result {
                Ok(page) => {
                    for work in &page {
                        if !this.planner.surveyed(work, now) && work.first.due_in <= 0.0 {
                            this.unknown_names.note(&work.queue, now);
                        }
                    }
                    match page.get(QUEUES_PER_PAGE - 1) {
                        Some(last) => this.survey(last.queue.name(), started, context),
                        None => this
                            .search
                            .end_survey(now + ((now - started) * 4).min(Duration::from_secs(5))),
                    }
                }
                Err(error) => {
                    this.search.end_survey(now + this.shared.outage.failed(&error));
                    this.search.request_survey();
                }
            }
            this.advance(context);
        }));
    }

    pub(super) fn claim(&mut self, claim: Claim, context: &mut Context<Self>) {
        self.running.claims += 1;
        let (started, store) = (Instant::now(), self.shared.store.clone());
        let task = self.liveness.watch(async move { (store.claim(&claim).await, claim) });
        context.spawn(task.into_actor(self).map(move |(result, claim), this, context| {
            let now = Instant::now();
            this.running.claims -= 1;
            this.search.claimed(&claim, result.as_ref().ok(), now);
            let asks_for_events = claim.requests.iter().any(|request| request.max_events > 0);
            match result {
                Ok(reply) => {
                    // A mere check can succeed on a database that refuses writes.
                    if asks_for_events || claim.look.is_some() {
                        this.shared.outage.ended();
                    }
                    let count: usize = reply.queues.iter().map(|reply| reply.events.len()).sum();
                    if asks_for_events || count > 0 {
                        metrics::histogram!(metric::CLAIM_DURATION, metric::of_outbox()).record(now - started);
                        metrics::histogram!(metric::CLAIM_SIZE, metric::of_outbox()).record(count as f64);
                    }
                    this.claimed(&claim.requests, reply.queues, now - started);
                }
                Err(error) => {
                    this.resumes_at = now + this.shared.outage.failed(&error);
                    claim.requests.iter().for_each(|request| this.planner.failed(request, now));
                }
            }
            this.advance(context);
        }));
    }

    fn claimed(&mut self, requests: &[Request], replies: Vec<QueueReply>, took: Duration) {
        if replies.iter().any(|reply| reply.progress.is_blocked) && self.running.unrecorded > 0 {
            self.recorder.do_send(Record { outcomes: Vec::new(), is_urgent: true });
        }
        // The queues that got nothing come first, or the same ones could miss every claim that is full.
        let mut replies = Vec::from_iter(replies.into_iter().enumerate());
        replies.sort_by_key(|(_, reply)| !reply.events.is_empty());
        for (index, reply) in replies {
            self.dispatch(requests.get(index), reply, took);
        }
    }

    fn dispatch(&mut self, request: Option<&Request>, reply: QueueReply, took: Duration) {
        let now = Instant::now();
        let Some(share) = self.planner.claimed(request, &reply, took, now) else {
            if reply.progress.next.is_some_and(|next| next.due_in <= 0.0) {
                self.unknown_names.note(&reply.queue, now);
            }
            return;
        };
        let QueueReply { queue, events, progress } = reply;
        if progress.abandoned > 0 {
            metric::deliveries(WEBHOOKS, "dead").increment(progress.abandoned);
        }
        if progress.is_halted {
            self.dispatchers.recall(&queue, 0);
        }
        let Some(first) = events.first() else { return };
        self.leases.add(&first.receipt.lease);
        if self.is_draining() {
            let outcomes = events.into_iter().map(|event| Outcome::handed_back(event.receipt));
            self.settle(Settled { queue, outcomes: outcomes.collect() });
        } else {
            self.dispatchers.deliver(queue, share, Deliver { events, endpoint: progress.endpoint });
        }
    }

    pub(super) fn renew(&mut self, now: Instant, context: &mut Context<Self>) {
        let (store, duration) = (self.shared.store.clone(), self.shared.settings.lease);
        let due = self.leases.due(duration, now);
        if due.is_empty() || std::mem::replace(&mut self.running.is_renewing, true) {
            return;
        }
        let task = self.liveness.watch(async move { leases::renew(&*store, &due, duration).await });
        context.spawn(task.into_actor(self).map(|result, this, _| {
            this.running.is_renewing = false;
            if let Err(error) = result {
                // The next round tries again, so the backoff that this returns is not needed.
                this.shared.outage.failed(&error);
            }
        }));
    }
}
