//! The Recorder actor gathers outcomes and records them, one batch at a time. It keeps an outcome
//! until the database has taken it. Then it tells the LeaseKeeper and the Claimer.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::{
    Actor, ActorContext, ActorFutureExt, AsyncContext, Context, Handler, MessageResult, Recipient,
    ResponseActFuture, WrapFuture,
};
use graphpg_events_outbox::{EventId, Heartbeats, Verdict};
use graphpg_events_pg::DatabaseError;
use tokio::sync::Mutex;

use super::activity::ActivityTotals;
use super::batch::{self, Entry};
use super::messages::{GetRecorderState, Record, Recorded, RecorderState, WriteActivityAndStop};
use crate::alarm::Alarm;
use crate::lease_keeper::Release;
use crate::liveness::Liveness;
use crate::shared::Shared;
use crate::store::LeasedEvent;

/// How long an outcome waits for others to be recorded with.
const GATHER: Duration = Duration::from_millis(20);
/// How long an outcome waits for its next try when another transaction has locked its row.
const RETRY_LOCKED_AFTER: Duration = Duration::from_millis(250);
const LARGEST_BATCH: usize = 2000;

pub(crate) struct Recorder {
    shared: Shared,
    liveness: Liveness,
    claimer: Recipient<Recorded>,
    lease_keeper: Recipient<Release>,
    unrecorded: Unrecorded,
    activity: ActivityTotals,
    /// A write of the totals holds this, so that the last write waits for the one before it.
    activity_lock: Rc<Mutex<()>>,
    alarm: Alarm,
}

#[derive(Default)]
struct Unrecorded {
    waiting: Vec<Entry>,
    /// When the waiting outcomes are to be recorded. It is `None` while there are none.
    due: Option<Instant>,
    /// How many outcomes the running statement has.
    recording: usize,
}

impl Unrecorded {
    /// Takes the next batch. Whatever does not fit is due as soon as the batch has been written.
    fn take_batch(&mut self, now: Instant) -> Vec<Entry> {
        self.recording = self.waiting.len().min(LARGEST_BATCH);
        let batch = self.waiting.drain(..self.recording).collect();
        self.due = if self.waiting.is_empty() { None } else { Some(now) };
        batch
    }

    fn retry_at(&mut self, at: Instant, entries: Vec<Entry>) {
        if !entries.is_empty() {
            self.waiting.extend(entries);
            self.due = Some(at);
        }
    }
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
            activity: ActivityTotals::new(Instant::now()),
            activity_lock: Rc::default(),
            alarm: Alarm::default(),
        }
    }

    /// Starts to write a batch if one is due, and otherwise sets the alarm for when one will be.
    fn record_when_due(&mut self, context: &mut Context<Self>) {
        if self.unrecorded.recording > 0 {
            return;
        }
        let Some(due) = self.unrecorded.due else { return };
        let now = Instant::now();
        if due > now {
            self.alarm.set(due, context, |this, context| {
                this.alarm.clear();
                this.record_when_due(context);
            });
            return;
        }
        let mut batch = self.unrecorded.take_batch(now);
        let store = self.shared.store.clone();
        let task = self.liveness.watch(async move {
            let result = batch::write(&mut batch, &*store).await;
            (batch, result)
        });
        context.spawn(task.into_actor(self).map(|(batch, result), this, context| {
            this.written(batch, result);
            this.record_when_due(context);
        }));
    }

    fn written(&mut self, mut batch: Vec<Entry>, result: Result<HashSet<EventId>, DatabaseError>) {
        let now = Instant::now();
        self.unrecorded.recording = 0;
        match result {
            Ok(locked) => {
                let is_locked = |entry: &mut Entry| locked.contains(&entry.outcome.receipt.id);
                let left = batch.extract_if(.., is_locked).collect();
                self.unrecorded.retry_at(now + RETRY_LOCKED_AFTER, left);
                self.activity.count(&batch);
                self.report(&batch);
            }
            Err(error) => {
                self.unrecorded.retry_at(now + self.shared.outage.failed(&error), batch);
                // The Claimer may have to report that the failure has lasted.
                self.claimer.do_send(Recorded::default());
            }
        }
    }

    fn report(&self, recorded: &[Entry]) {
        let mut report = Recorded { count: recorded.len(), ..Recorded::default() };
        for Entry { destination, outcome } in recorded {
            if let Verdict::RetryAt(at) = outcome.verdict {
                report.first_retry = Some(report.first_retry.map_or(at, |first| first.min(at)));
            }
            let frees_events = outcome.receipt.is_ordered || outcome.verdict == Verdict::HandedBack;
            if frees_events && !report.freed.contains(destination) {
                report.freed.insert(destination.clone());
            }
        }
        // The LeaseKeeper hears first, because the Claimer may go on to make it hand back the rest.
        let events = recorded.iter().map(|entry| LeasedEvent::of(&entry.outcome.receipt));
        self.lease_keeper.do_send(Release(events.collect()));
        self.claimer.do_send(report);
    }

    fn round(&mut self, context: &mut Context<Self>) {
        let now = Instant::now();
        self.liveness.beat(now);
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
        let Unrecorded { waiting, due, .. } = &mut self.unrecorded;
        let entry = |outcome| Entry { destination: destination.clone(), outcome };
        waiting.extend(outcomes.into_iter().map(entry));

        let has_enough = waiting.len() >= self.shared.settings.batch.max(100);
        let now = Instant::now();
        let at = if is_urgent || has_enough { now } else { now + GATHER };
        *due = Some(due.map_or(at, |earlier| earlier.min(at)));
        self.record_when_due(context);
    }
}

impl Handler<WriteActivityAndStop> for Recorder {
    type Result = ResponseActFuture<Self, Result<(), DatabaseError>>;

    fn handle(&mut self, _: WriteActivityAndStop, _: &mut Context<Self>) -> Self::Result {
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
        let Unrecorded { waiting, recording, .. } = &self.unrecorded;
        MessageResult(RecorderState { waiting: waiting.len(), recording: *recording })
    }
}
