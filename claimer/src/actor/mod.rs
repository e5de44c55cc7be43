//! The Claimer actor. Every message and every finished statement ends in `advance`, which starts
//! whatever is due, so that surveying, claiming, sending and recording overlap.

mod leases;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorFutureExt, AsyncContext, Context, Handler, Message, SpawnHandle, WrapFuture,
};
use graphpg_events_outbox::messages::{
    Deliver, DispatcherHandle, Recall, Settled, StartDispatcher, Wake,
};
use graphpg_events_outbox::{Destination, Lease, Outage, Outcome, WEBHOOKS, metric};
use graphpg_events_pg::{Database, DatabaseError};
use tokio::sync::oneshot;

use crate::lane::Lane;
use crate::ledger::Ledger;
use crate::store::{Ask, Grant, Page, Store};
use crate::survey::Surveys;
use crate::{ClaimerSettings, Limits};

const TICK: Duration = Duration::from_millis(250);
const TASK: &str = "claim and record events";

/// Stop claiming, and report once nothing is held. What is still in flight after `grace` is handed back.
#[derive(Message)]
#[rtype("()")]
pub struct Drain {
    pub grace: Duration,
    pub done: oneshot::Sender<()>,
}

/// Report once nothing is due and nothing is held, or why the database does not let it get there.
#[derive(Message)]
#[rtype("()")]
pub struct WhenIdle(pub oneshot::Sender<Result<(), String>>);

pub struct Claimer {
    store: Store,
    start_dispatcher: StartDispatcher,
    dispatchers: HashMap<Destination, DispatcherHandle>,
    /// The file's destinations, then tenants' endpoints.
    lanes: [Lane; 2],
    next_lane: usize,
    surveys: Surveys,
    ledger: Ledger,
    claims_running: usize,
    claims_resume_at: Instant,
    is_tending: bool,
    activity_due: Instant,
    outage: Outage,
    timer: Option<(Instant, SpawnHandle)>,
    unknown_names: HashMap<String, Instant>,
    when_idle: Option<oneshot::Sender<Result<(), String>>>,
    /// When the grace ends, and whom to tell.
    draining: Option<(Instant, Option<oneshot::Sender<()>>)>,
}

fn lane_of(destination: &Destination) -> usize {
    usize::from(matches!(destination, Destination::Endpoint(_)))
}

impl Claimer {
    pub fn new(
        database: Database,
        settings: ClaimerSettings,
        start_dispatcher: StartDispatcher,
    ) -> Self {
        let now = Instant::now();
        let endpoint_slots = settings.webhooks.as_ref().map_or(1, |webhooks| webhooks.slots);
        Self {
            lanes: [settings.slots, endpoint_slots].map(|slots| Lane::new(slots, settings.batch)),
            surveys: Surveys::new(settings.due_by.is_none().then_some(settings.poll), now),
            store: Store::new(database, settings),
            start_dispatcher,
            dispatchers: HashMap::new(),
            next_lane: 0,
            ledger: Ledger::default(),
            claims_running: 0,
            claims_resume_at: now,
            is_tending: false,
            activity_due: now,
            outage: Outage::default(),
            timer: None,
            unknown_names: HashMap::new(),
            when_idle: None,
            draining: None,
        }
    }

    /// Runs a statement, and then `done` with its result and duration.
    fn run<T: 'static>(
        &self,
        context: &mut Context<Self>,
        statement: impl AsyncFnOnce(Store) -> T + 'static,
        done: impl FnOnce(&mut Self, T, Duration, &mut Context<Self>) + 'static,
    ) {
        let started = Instant::now();
        context.spawn(statement(self.store.clone()).into_actor(self).map(
            move |result, this, context| {
                done(this, result, started.elapsed(), context);
                this.advance(context);
            },
        ));
    }

    fn advance(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.record(now, context);
        let mut wake_at = self.ledger.next_record_at();
        if self.draining.is_some() {
            self.finish_draining(now, context);
        } else {
            if let Some(page) = self.surveys.start(now) {
                self.run(
                    context,
                    async |store| store.survey(page).await,
                    |this, page, took, _| this.surveyed(page, took),
                );
            }
            self.claim(now, context);
            let rested =
                self.lanes.iter().filter_map(Lane::next_wake).chain([self.claims_resume_at]);
            wake_at =
                rested.filter(|at| *at > now).chain(wake_at).chain(self.surveys.next_at()).min();
            let is_idle = self.ledger.is_empty()
                && self.lanes.iter().all(Lane::is_idle)
                && self.surveys.is_current(now);
            let failure = self.outage.lasting();
            if let Some(waiter) = self.when_idle.take_if(|_| is_idle || failure.is_some()) {
                waiter.send(failure.map_or(Ok(()), |cause| Err(cause.into()))).ok();
            }
        }

        if let Some(at) = wake_at.filter(|at| self.timer.is_none_or(|(set_for, _)| *at < set_for)) {
            self.timer.take().map(|(_, timer)| context.cancel_future(timer));
            let timer = context.run_later(at - now, |this, context| {
                this.timer = None;
                this.advance(context);
            });
            self.timer = Some((at, timer));
        }
    }

    fn surveyed(&mut self, page: Result<Page, DatabaseError>, took: Duration) {
        let now = Instant::now();
        let page = match page {
            Ok(page) => page,
            Err(error) => return self.surveys.failed(now + self.outage.failed(TASK, &error)),
        };
        let mut unknown = BTreeSet::new();
        let mut found_work = false;
        for destination in &page.destinations {
            if self.announce(destination, now) {
                found_work = true;
            } else {
                unknown.insert(destination.trigger_name());
            }
        }
        unknown.into_iter().for_each(|name| self.note_unknown(name, now));
        if !found_work {
            self.outage.ended(TASK);
        }
        if let Some(wait) = page.next_due_in {
            self.surveys.request(wait, now);
        }
        self.surveys.finished(page.next, found_work, took, now);
    }

    /// Returns whether this instance delivers to the destination.
    fn announce(&mut self, destination: &Destination, now: Instant) -> bool {
        let settings = &self.store.settings;
        let limits = match destination {
            Destination::Configured(name) => settings.destinations.get(&**name).copied(),
            Destination::Endpoint(_) => settings
                .webhooks
                .as_ref()
                .map(|all| Limits { concurrency: all.concurrency, rate_limit: None }),
        };
        limits
            .map(|limits| self.lanes[lane_of(destination)].announce(destination, limits, now))
            .is_some()
    }

    /// Counts each name once a second at most, and no more names than a scrape can bear.
    fn note_unknown(&mut self, name: &str, now: Instant) {
        match self.unknown_names.get(name) {
            Some(noted) if noted.elapsed() < Duration::from_secs(1) => return,
            None if self.unknown_names.len() >= 100 => return,
            None => tracing::warn!(
                "events for {name} are due, but this instance does not configure it: leaving them for one that does"
            ),
            Some(_) => {}
        }
        self.unknown_names.insert(name.into(), now);
        metric::deliveries(name, "unknown").increment(1);
    }

    fn claim(&mut self, now: Instant, context: &mut Context<Self>) {
        let ClaimerSettings { claimers, batch, lease, .. } = *self.store.settings;
        let may_claim =
            now >= self.claims_resume_at && self.ledger.unrecorded() <= (4 * batch).max(1000);
        while may_claim && self.claims_running < claimers {
            let mut turns = [self.next_lane, 1 - self.next_lane].into_iter();
            let Some((lane, asks)) = turns.find_map(|lane| {
                Some((lane, self.lanes[lane].plan(now))).filter(|(_, asks)| !asks.is_empty())
            }) else {
                return;
            };
            self.next_lane = 1 - lane;
            self.claims_running += 1;
            let lease = Lease::new(rand::random::<i64>().into(), now + lease);
            self.run(
                context,
                async |store| (store.claim(&lease, &asks).await, lease, asks),
                |this, (grants, lease, asks), took, context| {
                    this.claimed(lease, &asks, grants, took, context)
                },
            );
        }
    }

    fn claimed(
        &mut self,
        lease: Arc<Lease>,
        asks: &[Ask],
        grants: Result<Vec<Grant>, DatabaseError>,
        took: Duration,
        context: &mut Context<Self>,
    ) {
        let now = Instant::now();
        self.claims_running -= 1;
        match &grants {
            Ok(grants) => {
                self.outage.ended(TASK);
                metrics::histogram!(metric::CLAIM_DURATION).record(took);
                metrics::histogram!(metric::CLAIM_SIZE)
                    .record(grants.iter().map(|grant| grant.events.len()).sum::<usize>() as f64);
            }
            Err(error) => self.claims_resume_at = now + self.outage.failed(TASK, error),
        }
        let grants = grants.unwrap_or_default();
        self.ledger.hold(
            lease,
            grants.iter().flat_map(|grant| &grant.events).map(|event| event.receipt.id).collect(),
        );
        let ran_dry = grants.iter().any(|grant| !grant.events.is_empty() && !grant.progress.more);

        let mut grants = grants.into_iter();
        for ask in asks {
            let (destination, grant) = (&ask.destination, grants.next());
            self.lanes[lane_of(destination)].claimed(ask, grant.as_ref(), took, now);
            let Some(Grant { events, progress }) = grant else { continue };
            if progress.abandoned > 0 {
                metric::deliveries(WEBHOOKS, "dead").increment(progress.abandoned);
            }
            if progress.halted {
                self.recall(destination, 0);
            }
            if self.draining.is_some() {
                self.settle(
                    destination,
                    events.into_iter().map(|event| Outcome::handed_back(event.receipt)).collect(),
                );
            } else if !events.is_empty() {
                let start = || (self.start_dispatcher)(destination, context.address().recipient());
                let dispatcher = self.dispatchers.entry(destination.clone()).or_insert_with(start);
                dispatcher.deliver.do_send(Deliver { events, endpoint: progress.endpoint });
            }
        }
        if ran_dry && !self.lanes.iter().any(Lane::has_turns_left) {
            self.surveys.ran_dry(now);
        }
    }

    fn settle(&mut self, destination: &Destination, outcomes: Vec<Outcome>) {
        let Some(first) = outcomes.first() else { return };
        let now = Instant::now();
        let lane = &mut self.lanes[lane_of(destination)];
        let has_run_dry = lane.settled(destination, &outcomes, now);
        let is_urgent = (has_run_dry && (first.receipt.is_ordered || lane.is_idle()))
            || self.ledger.waiting() + outcomes.len() >= self.store.settings.batch.max(100);
        self.ledger.add(destination, outcomes, is_urgent, now);
    }

    fn record(&mut self, now: Instant, context: &mut Context<Self>) {
        let Some(mut batch) = self.ledger.take_due(now) else { return };
        self.run(
            context,
            async |store| (batch.write(&store).await, batch),
            |this, (left, batch), _, _| {
                let now = Instant::now();
                let pause =
                    left.as_ref().map_or_else(|error| this.outage.failed(TASK, error), |_| TICK);
                let is_recorded = |outcome: &Outcome| {
                    left.as_ref().is_ok_and(|left| !left.contains(&outcome.receipt.id))
                };
                let (freed, first_retry) = this.ledger.recorded(batch, is_recorded, now + pause);
                for destination in &freed {
                    this.announce(destination, now);
                }
                if let Some(at) = first_retry {
                    this.surveys.request(at - now, now);
                }
            },
        );
    }

    fn recall(&self, destination: &Destination, keep: usize) {
        if let Some(dispatcher) = self.dispatchers.get(destination) {
            dispatcher.recall.do_send(Recall { keep });
        }
    }
}

impl Actor for Claimer {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(TICK.min(self.store.settings.lease / 4), Self::tick);
        self.advance(context);
    }
}

impl Handler<Wake> for Claimer {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Context<Self>) {
        self.surveys.request(Duration::ZERO, Instant::now());
        self.advance(context);
    }
}

impl Handler<Settled> for Claimer {
    type Result = ();

    fn handle(&mut self, Settled { destination, outcomes }: Settled, context: &mut Context<Self>) {
        self.settle(&destination, outcomes);
        self.advance(context);
    }
}

impl Handler<WhenIdle> for Claimer {
    type Result = ();

    fn handle(&mut self, WhenIdle(waiter): WhenIdle, context: &mut Context<Self>) {
        self.when_idle = Some(waiter);
        <Self as Handler<Wake>>::handle(self, Wake, context);
    }
}

impl Handler<Drain> for Claimer {
    type Result = ();

    fn handle(&mut self, Drain { grace, done }: Drain, context: &mut Context<Self>) {
        self.draining = Some((Instant::now() + grace, Some(done)));
        self.dispatchers.keys().for_each(|destination| self.recall(destination, 0));
        self.advance(context);
    }
}
