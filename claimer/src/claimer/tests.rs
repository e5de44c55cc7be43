//! These tests run the Claimer. The store is a fake, and the test
//! plays the Dispatcher through test mailboxes.

use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::Addr;
use actix_rt::time::timeout;
use graphpg_events_outbox::messages::{Deliver, DispatcherHandle, Recall, Settled, Wake};
use graphpg_events_outbox::{ClaimedEvent, Heartbeats, Verdict};
use graphpg_events_settings::ClaimerSettings;
use tokio::sync::oneshot;

use super::actor::Claimer;
use super::handlers::{Drain, WhenIdle};
use crate::sharing::Budgets;
use crate::testing::{
    Behaviour, Call, FakeStore, Mailbox, PATIENCE, event_id, eventually, outcome, queue, settings,
};

const HOUR: Duration = Duration::from_secs(3600);

struct Test {
    claimer: Addr<Claimer>,
    deliveries: Mailbox<Deliver>,
    recalls: Mailbox<Recall>,
    heartbeats: Heartbeats,
}

impl Test {
    fn start(store: &Rc<FakeStore>, settings: ClaimerSettings) -> Self {
        let (deliveries, recalls) = (Mailbox::new(), Mailbox::new());
        let (deliver, recall) = (deliveries.recipient(), recalls.recipient());
        let dispatcher =
            move |_| DispatcherHandle { deliver: deliver.clone(), recall: recall.clone() };
        let (budgets, heartbeats) = (Budgets::new(&settings), Heartbeats::default());
        let claimer = Claimer::spawn(
            store.clone(),
            settings,
            budgets,
            Box::new(dispatcher),
            Box::new(|_, _| ()),
            &heartbeats,
        );
        Self { claimer, deliveries, recalls, heartbeats }
    }

    async fn next_events(&mut self) -> Vec<ClaimedEvent> {
        self.deliveries.next().await.events
    }

    fn settle(&self, events: Vec<ClaimedEvent>, verdict: Verdict) {
        let outcomes = events.into_iter().map(|event| outcome(event, verdict)).collect();
        self.claimer.do_send(Settled { queue: queue(), outcomes });
    }

    /// Returns once the Claimer has handled all that it was sent, and a wake.
    async fn wake(&self) {
        self.claimer.send(Wake).await.unwrap();
    }

    fn when_idle(&self) -> oneshot::Receiver<Result<(), String>> {
        let (waiter, idle) = oneshot::channel();
        self.claimer.do_send(WhenIdle(waiter));
        idle
    }

    fn drain(&self, grace: Duration) -> oneshot::Receiver<()> {
        let (done, drained) = oneshot::channel();
        self.claimer.do_send(Drain { grace, done });
        drained
    }
}

fn store_with(events: usize) -> Rc<FakeStore> {
    let store = FakeStore::new();
    store.data.borrow_mut().due.extend(0..events);
    store
}

/// The settings of `run --once`, which searches only when it is asked to.
fn once() -> ClaimerSettings {
    ClaimerSettings { due_by: Some(chrono::Utc::now()), ..settings() }
}

async fn answer<T>(receiver: oneshot::Receiver<T>) -> T {
    timeout(PATIENCE, receiver).await.unwrap().unwrap()
}

#[actix::test]
async fn it_prefetches_within_the_limit_and_outcomes_make_room() {
    let store = store_with(100);
    let mut test = Test::start(&store, settings());
    let events = test.next_events().await;
    assert_eq!(events.len(), 4);
    test.wake().await;
    assert_eq!(store.data.borrow().due.len(), 96);
    test.settle(events, Verdict::Delivered);
    assert_eq!(test.next_events().await[0].receipt.id, event_id(4));
}

#[actix::test]
async fn a_wake_makes_it_look() {
    let store = store_with(0);
    let mut test = Test::start(&store, settings());
    eventually("the first survey", async || store.count(Call::Survey) == 1).await;
    store.data.borrow_mut().due.insert(1);
    test.claimer.do_send(Wake);
    assert_eq!(test.next_events().await.len(), 1);
}

#[actix::test]
async fn it_stops_claiming_while_recording_is_behind() {
    let store = store_with(2000);
    store.set(Call::Record, Behaviour::Hang);
    let mut test = Test::start(&store, ClaimerSettings { batch: 4, ..settings() });
    let mut settled = 0;
    while settled <= 1000 {
        let events = test.next_events().await;
        settled += events.len();
        test.settle(events, Verdict::Delivered);
    }
    let looks = store.data.borrow().looks;
    test.wake().await;
    test.wake().await;
    assert_eq!(store.data.borrow().looks, looks);
    assert!(store.data.borrow().due.len() > 900);
    store.set(Call::Record, Behaviour::Answer);
    eventually("the look", async || store.data.borrow().looks > looks).await;
}

#[actix::test]
async fn it_is_not_idle_until_what_it_recorded_has_freed_nothing_more() {
    let store = store_with(1);
    store.set(Call::Record, Behaviour::Hang);
    let mut test = Test::start(&store, once());
    let mut idle = test.when_idle();
    let events = test.next_events().await;
    test.settle(events, Verdict::HandedBack);
    eventually("the hand-back", async || store.count(Call::Record) == 1).await;
    assert!(idle.try_recv().is_err());

    store.data.borrow_mut().due.insert(0);
    store.set(Call::Record, Behaviour::Answer);
    let events = test.next_events().await;
    assert!(idle.try_recv().is_err());

    test.settle(events, Verdict::Delivered);
    answer(idle).await.unwrap();
    assert_eq!(store.data.borrow().recorded.concat(), [event_id(0)]);
}

#[actix::test]
async fn it_looks_when_a_retry_falls_due() {
    let store = store_with(1);
    let mut test = Test::start(&store, settings());
    let events = test.next_events().await;
    test.settle(events, Verdict::RetryAt(Instant::now()));
    eventually("a second look", async || store.data.borrow().looks == 2).await;
}

#[actix::test]
async fn it_reports_a_lasting_failure_in_place_of_being_idle() {
    for call in [Call::Survey, Call::Claim, Call::Record] {
        let store = store_with(1);
        store.set(call, Behaviour::Fail);
        let mut test = Test::start(&store, once());
        let idle = test.when_idle();
        if call == Call::Record {
            let events = test.next_events().await;
            test.settle(events, Verdict::Delivered);
        }
        assert_eq!(answer(idle).await.unwrap_err(), "the database did not answer within 15 s");
    }
}

#[actix::test]
async fn it_recalls_the_events_of_a_halted_destination() {
    let store = store_with(1);
    let mut test = Test::start(&store, settings());
    test.next_events().await;
    store.data.borrow_mut().is_halted = true;
    assert_eq!(test.recalls.next().await.keep, 0);
}

#[actix::test]
async fn a_drain_waits_for_outcomes_and_then_it_stops() {
    let store = store_with(100);
    let mut test = Test::start(&store, settings());
    let events = test.next_events().await;
    let mut drained = test.drain(HOUR);
    assert_eq!(test.recalls.next().await.keep, 0);
    assert!(drained.try_recv().is_err());

    test.settle(events, Verdict::Delivered);
    answer(drained).await;
    eventually("it to stop", async || !test.claimer.connected()).await;
    assert_eq!(test.heartbeats.stuck(Instant::now() + HOUR), None);
    let data = store.data.borrow();
    assert_eq!((data.due.len(), data.activity.delivered, data.ended.len()), (96, 4, 0));
}

#[actix::test]
async fn after_the_grace_it_records_what_has_settled_and_hands_back_the_rest() {
    let store = store_with(2);
    let mut test = Test::start(&store, settings());
    let mut events = test.next_events().await;
    test.settle(events.split_off(1), Verdict::Delivered);
    answer(test.drain(Duration::ZERO)).await;
    assert_eq!(store.data.borrow().recorded, [[event_id(1)]]);
    assert_eq!(store.data.borrow().ended.len(), 1);
}

#[actix::test]
async fn a_claim_that_returns_during_a_drain_is_handed_back() {
    let store = store_with(1);
    store.set(Call::Survey, Behaviour::Hang);
    let test = Test::start(&store, settings());
    eventually("the survey", async || store.count(Call::Survey) == 1).await;
    store.set(Call::Claim, Behaviour::Hang);
    store.set(Call::Survey, Behaviour::Answer);
    eventually("a claim", async || store.count(Call::Claim) == 2).await;
    let drained = test.drain(Duration::ZERO);
    test.wake().await;
    store.set(Call::Claim, Behaviour::Answer);
    answer(drained).await;
    assert_eq!(store.data.borrow().handed_back, [event_id(0)]);
    assert!(test.deliveries.is_empty());
}

#[actix::test]
async fn a_drain_ends_even_if_the_last_statements_fail() {
    let store = store_with(1);
    store.set(Call::SetLeases, Behaviour::Fail);
    store.set(Call::AddActivity, Behaviour::Fail);
    let mut test = Test::start(&store, settings());
    test.next_events().await;
    answer(test.drain(Duration::ZERO)).await;
    assert_eq!(test.heartbeats.stuck(Instant::now() + HOUR), None);
}

#[actix::test]
async fn it_renews_a_lease_after_a_third_of_its_time_and_counts_only_on_what_the_database_has_renewed()
 {
    let store = store_with(1);
    store.set(Call::SetLeases, Behaviour::Fail);
    store.data.borrow_mut().lease_left = Some(HOUR * 3 / 4);
    let mut test = Test::start(&store, settings());
    let _young = test.next_events().await;
    store.data.borrow_mut().lease_left = Some(HOUR / 2);
    store.data.borrow_mut().due.extend([1, 2]);
    test.claimer.do_send(Wake);
    let old = test.next_events().await.remove(0).receipt.lease;

    let until = old.until();
    eventually("a second try", async || store.count(Call::SetLeases) >= 2).await;
    assert_eq!(old.until(), until);
    store.set(Call::SetLeases, Behaviour::Answer);
    eventually("a renewal", async || old.until() > until).await;
    assert_eq!(store.data.borrow().renewed, [old.token]);
}
