//! The Recorder actor gathers outcomes and records them, one batch at a time. It keeps an outcome
//! until the database has taken it. Then it tells the Claimer.

use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, MessageResult, Recipient,
    ResponseActFuture, WrapFuture,
};
use graphpg_events_outbox::{Heartbeats, Receipt, Verdict};
use graphpg_events_pg::DatabaseError;
use tokio::sync::Mutex;

use super::activity::ActivityTotals;
use super::batch::{self, Written};
use super::entry::Entry;
use super::failure_log::FailureLog;
use super::health::Health;
use super::messages::{FinishAndStop, GetRecorderState, Record, Recorded, Released};
use super::unrecorded::Unrecorded;
use crate::alarm::Alarm;
use crate::liveness::Liveness;
use crate::shared::Shared;

/// How long an outcome waits for others to be recorded with.
pub(super) const GATHER: Duration = Duration::from_millis(80);
/// How long a write waits for its next try when another transaction has locked its row.
const RETRY_LOCKED_AFTER: Duration = Duration::from_millis(250);
/// How long it waits before it writes that endpoints have answered.
const HEALTH_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Recorder {
    shared: Shared,
    liveness: Liveness,
    claimer: Recipient<Recorded>,
    unrecorded: Unrecorded,
    /// The running write holds this, so writes take turns.
    health: Rc<Mutex<Health>>,
    is_writing: bool,
    health_due: Instant,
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
        heartbeats: &Heartbeats,
    ) -> Self {
        Self {
            liveness: Liveness::new(heartbeats.register("Recorder"), &shared),
            shared,
            claimer,
            unrecorded: Unrecorded::default(),
            health: Rc::default(),
            is_writing: false,
            health_due: Instant::now(),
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
        self.write(now, context);
    }

    fn write(&mut self, now: Instant, context: &mut Context<Self>) {
        if std::mem::replace(&mut self.is_writing, true) {
            return;
        }
        let is_health_due = now >= self.health_due;
        if is_health_due {
            self.health_due = now + HEALTH_INTERVAL;
        }
        let (batch, health, store) =
            (self.unrecorded.take_batch(now), self.health.clone(), self.shared.store.clone());
        let task = self.liveness.watch(async move {
            batch::write(batch, &mut *health.lock().await, is_health_due, &*store).await
        });
        context.spawn(task.into_actor(self).map(|written, this, context| {
            this.written(written);
            this.record_when_due(context);
        }));
    }

    /// The Claimer also hears of a try that failed, as it may have to report that the failure has lasted.
    fn written(&mut self, written: Written) {
        let now = Instant::now();
        let Written { recorded, rejected, locked, unwritten, disabled, error } = written;
        self.is_writing = false;
        self.unrecorded.end_batch();
        if let Some(error) = error {
            self.unrecorded.retry_at(now + self.shared.outage.failed(&error), unwritten);
        }
        if !locked.is_empty() {
            self.unrecorded.keep_locked(now + RETRY_LOCKED_AFTER, locked);
        }
        self.activity.count(&recorded);
        self.failure_log.add(&recorded, now);

        let mut report =
            Recorded { locked: self.unrecorded.locked(), disabled, ..Recorded::default() };
        let entries = recorded.into_iter().map(|entry| (entry, false));
        for (Entry { outcome, is_repeat }, is_rejected) in
            entries.chain(rejected.into_iter().map(|entry| (entry, true)))
        {
            report.count += 1;
            report.first_retry = report.first_retry.into_iter().chain(outcome.retry_at()).min();
            let Receipt { lease, order_key, deliver_at, .. } = outcome.receipt;
            let is_still_due = is_rejected || is_repeat || outcome.verdict == Verdict::HandedBack;
            if is_still_due || order_key.is_some() {
                let still_due = is_still_due.then_some(deliver_at);
                report.released.push(Released { queue: lease.queue.clone(), order_key, still_due });
            }
        }
        self.claimer.do_send(report);
    }

    fn round(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.liveness.beat(now);
        self.failure_log.log_counts(now);
        if now >= self.health_due && self.health.try_lock().is_ok_and(|health| !health.is_empty()) {
            self.write(now, context);
        }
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
        let Record { outcomes, is_urgent } = record;
        let waiting = self.unrecorded.state().waiting + outcomes.len();
        let has_enough = waiting >= self.shared.settings.batch.max(100);
        let now = Instant::now();
        let at = if is_urgent || has_enough { now } else { now + GATHER };
        let entry = |outcome| Entry { outcome, is_repeat: false };
        self.unrecorded.add(at, outcomes.into_iter().map(entry));
        self.record_when_due(context);
    }
}

impl Handler<FinishAndStop> for Recorder {
    type Result = ResponseActFuture<Self, Result<(), DatabaseError>>;

    fn handle(&mut self, _: FinishAndStop, _: &mut Context<Self>) -> Self::Result {
        self.failure_log.log_all_counts();
        let (activity, health, store) =
            (self.write_activity(Instant::now()), self.health.clone(), self.shared.store.clone());
        let task = async move {
            activity.await?;
            health.lock().await.write(&*store).await.map(drop)
        };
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
