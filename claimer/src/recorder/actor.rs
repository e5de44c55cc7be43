//! The Recorder actor gathers outcomes and records them, one batch at a time. It keeps an outcome
//! until the database has taken it. Then it tells the LeaseKeeper and the Claimer.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, MessageResult, Recipient,
    ResponseActFuture, WrapFuture,
};
use graphpg_events_outbox::{Heartbeats, Verdict};
use graphpg_events_pg::DatabaseError;
use tokio::sync::Mutex;

use super::activity::ActivityTotals;
use super::batch::{self, Entry, Written};
use super::failure_log::FailureLog;
use super::health::Health;
use super::messages::{FreedBy, GetRecorderState, Record, Recorded, WriteActivityAndStop};
use super::unrecorded::Unrecorded;
use crate::alarm::Alarm;
use crate::lease_keeper::Release;
use crate::liveness::Liveness;
use crate::shared::Shared;
use crate::store::LeasedEvent;

/// How long an outcome waits for others to be recorded with.
pub(super) const GATHER: Duration = Duration::from_millis(20);
/// How long a write waits for its next try when another transaction has locked its row.
const RETRY_LOCKED_AFTER: Duration = Duration::from_millis(250);

pub(crate) struct Recorder {
    shared: Shared,
    liveness: Liveness,
    claimer: Recipient<Recorded>,
    lease_keeper: Recipient<Release>,
    unrecorded: Unrecorded,
    /// The running write has this.
    health: Option<Health>,
    failure_log: FailureLog,
    activity: ActivityTotals,
    /// A write of the totals holds this, so that the last write waits for the one before it.
    activity_lock: Rc<Mutex<()>>,
    alarm: Alarm,
}

impl Recorder {
    pub(crate) fn new(
        shared: Shared,
        claimer: Recipient<Recorded>,
        lease_keeper: Recipient<Release>,
        heartbeats: &Heartbeats,
    ) -> Self {
        Self {
            liveness: Liveness::new(heartbeats.register("Recorder"), &shared),
            shared,
            claimer,
            lease_keeper,
            unrecorded: Unrecorded::default(),
            health: Some(Health::default()),
            failure_log: FailureLog::default(),
            activity: ActivityTotals::new(Instant::now()),
            activity_lock: Rc::default(),
            alarm: Alarm::default(),
        }
    }

    /// Starts to write a batch if one is due, and otherwise sets the alarm for when one will be.
    fn record_when_due(&mut self, context: &mut Context<Self>) {
        let Some(due) = self.unrecorded.due() else { return };
        let now = Instant::now();
        if due > now {
            self.alarm.set(due, context, |this, context| {
                this.alarm.clear();
                this.record_when_due(context);
            });
            return;
        }
        let Some(mut health) = self.health.take() else { return };
        let batch = self.unrecorded.take_batch(now);
        let store = self.shared.store.clone();
        let task = self.liveness.watch(async move {
            let written = batch::write(batch, &mut health, &*store).await;
            (written, health)
        });
        context.spawn(task.into_actor(self).map(|(written, health), this, context| {
            this.written(written, health);
            this.record_when_due(context);
        }));
    }

    fn written(&mut self, written: Written, health: Health) {
        let now = Instant::now();
        let Written { recorded, rejected, locked, unwritten, error } = written;
        self.unrecorded.end_batch();
        if let Some(error) = error {
            self.unrecorded.retry_at(now + self.shared.outage.failed(&error), unwritten);
        }
        if !locked.is_empty() || !health.is_empty() {
            self.unrecorded.keep_locked(now + RETRY_LOCKED_AFTER, locked);
        }
        self.health = Some(health);
        self.activity.count(&recorded);
        self.failure_log.add(&recorded, now);
        self.report(recorded.iter().chain(&rejected));
    }

    /// The Claimer also hears of a try that failed, as it may have to report that the failure has lasted.
    fn report<'a>(&self, entries: impl Iterator<Item = &'a Entry>) {
        let mut report = Recorded { locked: self.unrecorded.locked(), ..Recorded::default() };
        let mut released = Vec::new();
        for entry @ Entry { destination, outcome, .. } in entries {
            released.push(LeasedEvent::of(&outcome.receipt));
            let times = [report.next_due, entry.retry_at(), entry.rests_until()];
            report.next_due = times.into_iter().flatten().min();
            if outcome.receipt.order_key.is_some() || outcome.verdict == Verdict::HandedBack {
                let first = FreedBy {
                    pending_since: outcome.receipt.pending_since,
                    keys: Some(BTreeSet::new()),
                };
                report.freed.entry(destination.clone()).or_insert(first).add(&outcome.receipt);
            }
        }
        report.count = released.len();
        // The LeaseKeeper hears first, because the Claimer may go on to make it hand back the rest.
        if !released.is_empty() {
            self.lease_keeper.do_send(Release(released));
        }
        self.claimer.do_send(report);
    }

    fn round(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.liveness.beat(now);
        self.failure_log.log_counts(now);
        let is_writing_activity = self.activity_lock.try_lock().is_err();
        if self.activity.is_due(now) && !is_writing_activity {
            context.spawn(self.write_activity(now).into_actor(self).map(|result, this, _| {
                // The totals are dropped, because a write that failed may still have added them.
                if let Err(error) = result {
                    this.shared.outage.failed(&error);
                }
            }));
        }
    }

    fn write_activity(
        &mut self,
        now: Instant,
    ) -> impl Future<Output = Result<(), DatabaseError>> + use<> {
        let totals = self.activity.take(now);
        let store = self.shared.store.clone();
        let lock = self.activity_lock.clone();
        self.liveness.watch(async move {
            let _guard = lock.lock().await;
            store.add_activity(totals).await
        })
    }
}

impl Actor for Recorder {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(self.shared.settings.round(), Self::round);
    }
}

impl Handler<Record> for Recorder {
    type Result = ();

    fn handle(&mut self, record: Record, context: &mut Context<Self>) {
        let Record { destination, outcomes, is_urgent } = record;
        if outcomes.is_empty() {
            return;
        }
        let waiting = self.unrecorded.state().waiting + outcomes.len();
        let has_enough = waiting >= self.shared.settings.batch.max(100);
        let now = Instant::now();
        let at = if is_urgent || has_enough { now } else { now + GATHER };
        let entry = |outcome| Entry { destination: destination.clone(), outcome, is_repeat: false };
        self.unrecorded.add(at, outcomes.into_iter().map(entry));
        self.record_when_due(context);
    }
}

impl Handler<WriteActivityAndStop> for Recorder {
    type Result = ResponseActFuture<Self, Result<(), DatabaseError>>;

    fn handle(&mut self, _: WriteActivityAndStop, _: &mut Context<Self>) -> Self::Result {
        self.failure_log.log_all_counts();
        let task = self.write_activity(Instant::now());
        Box::pin(task.into_actor(self).map(|result, this, context| {
            this.liveness.stop();
            context.stop();
            result
        }))
    }
}

impl Handler<GetRecorderState> for Recorder {
    type Result = MessageResult<GetRecorderState>;

    fn handle(&mut self, _: GetRecorderState, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.unrecorded.state())
    }
}
