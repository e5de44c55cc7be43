//! The Claimer runs these statements in the background, and does this with what they return.

use std::time::{Duration, Instant};

use actix::{ActorFutureExt, AsyncContext, Context, WrapFuture};
use graphpg_events_outbox::messages::{Deliver, Settled};
use graphpg_events_outbox::{Outcome, WEBHOOKS, metric};
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{Claim, QueueReply, Request};

use super::actor::Claimer;

const TASK: &str = "claim and record events";
const QUEUES_PER_PAGE: usize = 1000;

impl Claimer {
    fn run<T: 'static>(
        &self,
        statement: impl Future<Output = T> + 'static,
        context: &mut Context<Self>,
        then: impl FnOnce(&mut Self, T, &mut Context<Self>) + 'static,
    ) {
        context.spawn(statement.into_actor(self).map(|result, this, context| {
            then(this, result, context);
            this.advance(context);
        }));
    }

    fn failed(&mut self, error: &DatabaseError) {
        self.resumes_at = Instant::now() + self.outage.failed(TASK, error);
    }

    /// Reads the page of a survey that follows the queue `after`, and then the next.
    pub(super) fn survey(&self, after: String, started: Instant, context: &mut Context<Self>) {
        let store = self.store.clone();
        let statement = async move { store.survey(after, QUEUES_PER_PAGE).await };
        self.run(statement, context, move |this, result, context| {
            let now = Instant::now();
            let page = result.unwrap_or_else(|error| {
                this.failed(&error);
                this.search.request_survey();
                Vec::new()
            });
            for work in &page {
                if !this.planner.surveyed(work, now) && work.first.due_in <= 0.0 {
                    this.unknown_names.note(&work.queue, now);
                }
            }
            match page.get(QUEUES_PER_PAGE - 1) {
                Some(last) => this.survey(last.queue.name(), started, context),
                None => this.search.end_survey(now - started, now),
            }
        });
    }

    pub(super) fn claim(&mut self, claim: Claim, context: &mut Context<Self>) {
        self.claims_running += 1;
        let (started, store) = (Instant::now(), self.store.clone());
        let statement = async move { (store.claim(&claim).await, claim) };
        self.run(statement, context, move |this, (result, claim), _| {
            let now = Instant::now();
            this.claims_running -= 1;
            this.search.claimed(&claim, result.as_ref().ok(), now);
            match result {
                Ok(reply) => this.claimed(&claim, reply.queues, now - started),
                Err(error) => {
                    this.failed(&error);
                    claim.requests.iter().for_each(|request| this.planner.failed(request, now));
                }
            }
        });
    }

    fn claimed(&mut self, claim: &Claim, replies: Vec<QueueReply>, took: Duration) {
        let count: usize = replies.iter().map(|reply| reply.events.len()).sum();
        let was_for_events =
            count > 0 || claim.requests.iter().any(|request| request.max_events > 0);
        if was_for_events {
            metrics::histogram!(metric::CLAIM_DURATION, metric::of_outbox()).record(took);
            metrics::histogram!(metric::CLAIM_SIZE, metric::of_outbox()).record(count as f64);
        }
        // A claim that takes nothing can succeed on a database that refuses writes.
        if count > 0 || (claim.look.is_some() && self.recorder.is_idle() && self.planner.is_idle())
        {
            self.outage.ended(TASK);
        }
        if replies.iter().any(|reply| reply.progress.is_blocked) {
            self.recorder.hurry(Instant::now());
        }
        // The queues that got nothing come first, or the same ones could miss every claim that is full.
        let mut replies = Vec::from_iter(replies.into_iter().enumerate());
        replies.sort_by_key(|(_, reply)| !reply.events.is_empty());
        for (index, reply) in replies {
            self.dispatch(claim.requests.get(index), reply, took);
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
        if let Some(lacking) = &progress.lacking {
            self.unknown_names.note_lacking(lacking, now);
        }
        if progress.is_halted {
            self.dispatchers.recall(&queue, 0);
        }
        if let Some(next) = progress.next.filter(|_| progress.awaits_fetch) {
            (self.announce_events)(&queue, next.position.time);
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

    pub(super) fn write(&mut self, now: Instant, context: &mut Context<Self>) {
        let (store, mut write) = (self.store.clone(), self.recorder.start_write(false, now));
        let statements = async move { (write.run(&*store).await, write) };
        self.run(statements, context, |this, (result, write), context| {
            let now = Instant::now();
            // A renewal leaves out the leases that a write has locked.
            this.renew(now, context);
            match result {
                Ok(()) => this.outage.ended(TASK),
                Err(error) => this.failed(&error),
            }
            write.disabled.iter().for_each(|endpoint| this.planner.disabled(endpoint, now));
            let released = this.recorder.written(write, now);
            if !this.planner.released(&released, now) {
                this.search.request_survey();
            }
            // A retry has a new version, so a look finds it.
            let first_retry = released.iter().filter_map(|event| event.retry_at).min();
            if let Some(at) = first_retry.filter(|_| this.settings.due_by.is_none()) {
                this.search.request_look(at);
            }
        });
    }

    pub(super) fn renew(&mut self, now: Instant, context: &mut Context<Self>) {
        let (store, duration) = (self.store.clone(), self.settings.lease);
        let due = self.leases.due(duration, now);
        if due.is_empty() || std::mem::replace(&mut self.leases.is_renewing, true) {
            return;
        }
        let statement = async move { (store.set_leases(&due, duration).await, due) };
        self.run(statement, context, move |this, (result, due), _| {
            this.leases.is_renewing = false;
            let renewed = result.inspect_err(|error| this.failed(error)).unwrap_or_default();
            for lease in due.iter().filter(|lease| renewed.contains(&lease.token)) {
                // The new end counts from before the statement, so it is never later than the database's.
                lease.extend(Instant::now(), now + duration);
            }
        });
    }
}
