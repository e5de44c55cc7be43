//! These tests run the Recorder with a fake store, and a test mailbox for the Claimer.

use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr};
use graphpg_events_outbox::{
    Destination, Ending, EndpointId, Heartbeats, Lease, Outcome, Queue, Verdict,
};

use super::actor::{GATHER, Recorder};
use super::messages::{FinishAndStop, GetRecorderState, Record, Recorded, RecorderState};
use crate::shared::Shared;
use crate::store::Activity;
use crate::testing::{
    Behaviour, Call, FakeStore, Mailbox, claimed_event, destination, event_id, eventually,
    is_about_to_be_stuck, outcome, queue, settings,
};

struct Test {
    recorder: Addr<Recorder>,
    claimer: Mailbox<Recorded>,
    heartbeats: Heartbeats,
}

impl Test {
    fn start(store: &Rc<FakeStore>) -> Self {
        let claimer = Mailbox::new();
        let heartbeats = Heartbeats::default();
        let shared = Shared::new(store.clone(), settings());
        let recorder = Recorder::new(shared, claimer.recipient(), &heartbeats);
        Self { recorder: recorder.start(), claimer, heartbeats }
    }

    fn record(&self, destination: Destination, mut outcomes: Vec<Outcome>) {
        let lease = Lease::new(1.into(), Queue { destination, send_trigger: None }, Instant::now());
        outcomes.iter_mut().for_each(|outcome| outcome.receipt.lease = lease.clone());
        self.recorder.do_send(Record { outcomes, is_urgent: false });
    }

    /// Sends these while an earlier write is running, so that they make one batch however slow the
    /// machine is. Returns the report of that batch.
    async fn record_together(
        &mut self,
        store: &FakeStore,
        records: Vec<(Destination, Vec<Outcome>)>,
    ) -> Recorded {
        store.set(Call::Record, Behaviour::Hang);
        self.record(destination(), vec![delivered(0)]);
        eventually("the earlier write", async || store.count(Call::Record) == 1).await;
        for (destination, outcomes) in records {
            self.record(destination, outcomes);
        }
        self.state().await;
        store.set(Call::Record, Behaviour::Answer);
        self.claimer.next().await;
        self.claimer.next().await
    }

    async fn state(&self) -> RecorderState {
        self.recorder.send(GetRecorderState).await.unwrap()
    }
}

fn ended(number: usize, verdict: Verdict) -> Outcome {
    outcome(claimed_event(number, &Lease::new(1.into(), queue(), Instant::now())), verdict)
}

fn delivered(number: usize) -> Outcome {
    ended(number, Verdict::Delivered)
}

#[actix::test]
async fn it_gathers_outcomes_into_one_statement() {
    let store = FakeStore::new();
    let mut test = Test::start(&store);
    let records = vec![(destination(), vec![delivered(1)]), (destination(), vec![delivered(2)])];
    let recorded = test.record_together(&store, records).await;
    assert_eq!(recorded.count, 2);
    assert!(recorded.released.is_empty() && recorded.first_retry.is_none());
    assert_eq!(store.data.borrow().recorded[1..], [[event_id(1), event_id(2)]]);
}

#[actix::test]
async fn an_outcome_waits_for_others_to_join_it() {
    let mut test = Test::start(&FakeStore::new());
    let sent = Instant::now();
    test.record(destination(), vec![delivered(1)]);
    assert_eq!(test.claimer.next().await.count, 1);
    assert!(sent.elapsed() >= GATHER);
}

#[actix::test]
async fn urgent_outcomes_do_not_wait() {
    let test = Test::start(&FakeStore::new());
    let outcomes = vec![delivered(1)];
    test.recorder.do_send(Record { outcomes, is_urgent: true });
    assert_eq!(test.state().await, RecorderState { waiting: 0, recording: 1 });
}

#[actix::test]
async fn many_outcomes_do_not_wait_and_are_split_into_batches() {
    let mut test = Test::start(&FakeStore::new());
    test.record(destination(), (0..2001).map(delivered).collect());
    assert_eq!(test.state().await, RecorderState { waiting: 1, recording: 2000 });
    assert_eq!(test.claimer.next().await.count, 2000);
    assert_eq!(test.claimer.next().await.count, 1);
}

#[actix::test]
async fn it_reports_the_released_events_and_the_first_retry() {
    let store = FakeStore::new();
    let mut test = Test::start(&store);
    let named = |name: &str| Destination::Configured(name.into());
    let soon = Instant::now() + Duration::from_secs(5);
    let later = soon + Duration::from_secs(5);
    let mut ordered = delivered(1);
    ordered.receipt.order_key = Some(7);
    let retries = vec![ended(3, Verdict::RetryAt(soon)), ended(4, Verdict::RetryAt(later))];
    let records = vec![
        (named("ordered"), vec![ordered]),
        (named("recalled"), vec![ended(2, Verdict::HandedBack)]),
        (named("failing"), retries),
    ];

    let recorded = test.record_together(&store, records).await;
    let released = recorded
        .released
        .iter()
        .map(|one| (one.queue.name(), one.order_key, one.still_due.is_some()));
    assert_eq!(
        Vec::from_iter(released),
        [("ordered".into(), Some(7), false), ("recalled".into(), None, true)]
    );
    assert_eq!(recorded.first_retry, Some(soon));
    assert_eq!(store.data.borrow().handed_back, [event_id(2)]);
    assert_eq!(store.data.borrow().recorded[1..], [[1, 3, 4].map(event_id)]);
}

#[actix::test]
async fn an_outcome_whose_row_is_locked_is_kept_for_another_try() {
    let store = FakeStore::new();
    store.data.borrow_mut().locked = vec![event_id(1), event_id(3)];
    let mut test = Test::start(&store);
    test.record(destination(), vec![delivered(1), delivered(2), ended(3, Verdict::HandedBack)]);
    let recorded = test.claimer.next().await;
    assert_eq!((recorded.count, recorded.locked), (1, 2));
    store.data.borrow_mut().locked.clear();
    while test.claimer.next().await.count == 0 {}
    assert_eq!(store.data.borrow().recorded.concat(), [event_id(2), event_id(1)]);
    assert_eq!(store.data.borrow().handed_back, [event_id(3)]);
}

#[actix::test]
async fn a_backoff_is_stored_before_its_events_are_handed_back() {
    let store = FakeStore::new();
    store.set(Call::BackOff, Behaviour::Hang);
    let mut test = Test::start(&store);
    let mut refused = ended(1, Verdict::Dead);
    refused.attempt.as_mut().unwrap().ending =
        Ending::TooManyRequests { rest: Duration::from_secs(60) };
    test.record(destination(), vec![ended(2, Verdict::HandedBack), refused]);
    eventually("the backoff", async || store.count(Call::BackOff) == 1).await;
    assert_eq!(store.count(Call::Record), 0);
    store.set(Call::BackOff, Behaviour::Answer);
    assert_eq!(test.claimer.next().await.count, 2);
    assert!(store.data.borrow().backoffs.contains_key(&destination()));
}

#[actix::test]
async fn neither_a_rejected_outcome_nor_our_own_fault_counts_against_an_endpoint() {
    let store = FakeStore::new();
    store.data.borrow_mut().fenced = vec![event_id(2)];
    let mut test = Test::start(&store);
    let mut our_fault = ended(3, Verdict::Dead);
    our_fault.attempt.as_mut().unwrap().ending = Ending::OurFault;
    let outcomes = vec![ended(1, Verdict::HandedBack), ended(2, Verdict::Dead), our_fault];
    test.record(Destination::Endpoint("ep_1".into()), outcomes);
    assert_eq!(test.claimer.next().await.count, 3);
    test.recorder.send(FinishAndStop).await.unwrap().unwrap();
    assert!(store.data.borrow().health.is_empty());
    assert_eq!(store.data.borrow().activity, Activity { delivered: 0, failed: 1 });
}

#[actix::test]
async fn what_is_known_of_a_locked_endpoint_is_kept_for_another_try() {
    let (store, id) = (FakeStore::new(), EndpointId::from("ep_1"));
    store.data.borrow_mut().locked_endpoints = vec![id.clone()];
    let mut test = Test::start(&store);
    test.record(Destination::Endpoint(id.clone()), vec![delivered(1)]);
    assert_eq!(test.claimer.next().await.count, 1);
    store.data.borrow_mut().locked_endpoints.clear();
    eventually("the health", async || store.data.borrow().health.contains_key(&id)).await;
}

#[actix::test]
async fn a_failed_batch_is_tried_again_and_only_a_refusal_changes_its_text() {
    for (behaviour, expected) in [(Behaviour::Fail, "café"), (Behaviour::Refuse, "caf?")] {
        let store = FakeStore::new();
        store.set(Call::Record, behaviour);
        let mut test = Test::start(&store);
        let failure = Outcome { error: Some("café".into()), ..ended(1, Verdict::Dead) };
        test.record(destination(), vec![failure]);
        assert_eq!(test.claimer.next().await.count, 0);
        store.set(Call::Record, Behaviour::Answer);
        while test.claimer.next().await.count == 0 {}
        assert_eq!(store.data.borrow().errors, [expected]);
    }
}

#[actix::test]
async fn a_success_cancels_an_endpoints_failures_unless_it_is_gone() {
    let store = FakeStore::new();
    let mut test = Test::start(&store);
    let (mended, gone) = (EndpointId::from("ep_mended"), EndpointId::from("ep_gone"));
    let mut answered_gone = ended(3, Verdict::Dead);
    answered_gone.attempt.as_mut().unwrap().status_code = Some(410);
    let records = vec![
        (Destination::Endpoint(mended.clone()), vec![ended(1, Verdict::Dead), delivered(2)]),
        (Destination::Endpoint(gone.clone()), vec![answered_gone, delivered(4)]),
    ];
    test.record_together(&store, records).await;
    let health = &store.data.borrow().health;
    assert!(health[&mended].answered && health[&mended].failed_at.is_none());
    assert!(health[&gone].gone && health[&gone].failed_at.is_some());
}

#[actix::test]
async fn it_writes_all_its_activity_before_it_stops() {
    let store = FakeStore::new();
    store.set(Call::AddActivity, Behaviour::Hang);
    let mut test = Test::start(&store);
    test.record(destination(), vec![delivered(1), ended(2, Verdict::Dead)]);
    test.claimer.next().await;
    eventually("a round's write", async || store.count(Call::AddActivity) == 1).await;
    test.record(destination(), vec![delivered(3), ended(4, Verdict::HandedBack)]);
    test.claimer.next().await;

    let stopped = test.recorder.send(FinishAndStop);
    test.state().await;
    store.set(Call::AddActivity, Behaviour::Answer);
    stopped.await.unwrap().unwrap();
    assert_eq!(store.data.borrow().activity, Activity { delivered: 2, failed: 1 });
    eventually("it to stop", async || !test.recorder.connected()).await;
    assert_eq!(test.heartbeats.stuck(Instant::now() + Duration::from_secs(3600)), None);
}

#[actix::test]
async fn it_is_stuck_while_a_record_does_not_return() {
    let store = FakeStore::new();
    store.longest_call.set(Duration::ZERO);
    store.set(Call::Record, Behaviour::Hang);
    let test = Test::start(&store);
    test.record(destination(), vec![delivered(1)]);
    eventually("the record", async || store.count(Call::Record) == 1).await;
    let is_stuck = || is_about_to_be_stuck(&test.heartbeats, "Recorder");
    eventually("the beats to end", async || is_stuck()).await;
    store.set(Call::Record, Behaviour::Fail);
    eventually("beats in spite of the outage", async || !is_stuck()).await;
}
