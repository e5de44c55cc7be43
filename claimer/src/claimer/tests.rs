//! These tests run the Claimer with its Recorder and LeaseKeeper. The store is a fake, and the test
//! plays the Dispatcher through test mailboxes.

use std::rc::Rc;
use std::time::{Duration, Instant};

use actix::Addr;
use actix_rt::time::timeout;
use graphpg_events_outbox::messages::{
    Deliver, DispatcherHandle, GrantSlots, Recall, Settled, Wake,
};
use graphpg_events_outbox::{ClaimedEvent, Heartbeats, Verdict};
use tokio::sync::oneshot;

use super::actor::Claimer;
use super::messages::{ClaimerState, Drain, GetState, WhenIdle};
use crate::settings::ClaimerSettings;
use crate::start::start_with_store;
use crate::testing::{
    Behaviour, Call, FakeStore, Mailbox, PATIENCE, destination, event_id, eventually,
    is_about_to_be_stuck, outcome, settings,
};

const HOUR: Duration = Duration::from_secs(3600);

struct Test {
    claimer: Addr<Claimer>,
    deliveries: Mailbox<Deliver>,
    grants: Mailbox<GrantSlots>,
    recalls: Mailbox<Recall>,
    heartbeats: Heartbeats,
}

impl Test {
    fn start(store: &Rc<FakeStore>, settings: ClaimerSettings) -> Self {
        let (deliveries, grants, recalls) = (Mailbox::new(), Mailbox::new(), Mailbox::new());
        let grant_slots = grants.recipient();
        let (deliver, recall) = (deliveries.recipient(), recalls.recipient());
        let heartbeats = Heartbeats::default();
        let claimer = start_with_store(
            store.clone(),
            settings,
            Box::new(move |_, _| DispatcherHandle {
                deliver: deliver.clone(),
                grant_slots: grant_slots.clone(),
                recall: recall.clone(),
            }),
            &heartbeats,
        );
        Self { claimer, deliveries, grants, recalls, heartbeats }
    }

    async fn next_events(&mut self) -> Vec<ClaimedEvent> {
        self.deliveries.next().await.events
    }

    fn settle(&self, events: Vec<ClaimedEvent>, verdict: Verdict) {
        let outcomes = events.into_iter().map(|event| outcome(event, verdict)).collect();
        self.claimer.do_send(Settled {
            destination: destination(),
            outcomes,
            slots: 0,
            slotless: 0,
        });
    }

    async fn state(&self) -> ClaimerState {
        self.claimer.send(GetState).await.unwrap().unwrap()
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

/// The settings of `run --once`, which surveys only when it is asked to.
fn once() -> ClaimerSettings {
    ClaimerSettings { due_by: Some(chrono::Utc::now()), ..settings() }
}

async fn answer<T>(receiver: oneshot::Receiver<T>) -> T {
    timeout(PATIENCE, receiver).await.unwrap().unwrap()
}

#[actix::test]
async fn it_claims_within_the_credits_and_outcomes_give_them_back() {
    let store = store_with(100);
    let mut test = Test::start(&store, settings());
    let events = test.next_events().await;
    assert_eq!(events.len(), 4);
    let state = test.state().await;
    assert_eq!((state.claims_running, state.dispatchers, state.lease_keeper.events), (0, 1, 4));
    test.settle(events, Verdict::Delivered);
    assert_eq!(test.next_events().await[0].receipt.id, event_id(4));
}

#[actix::test]
async fn it_grants_a_slot_again_while_events_wait_for_it() {
    let mut test = Test::start(&store_with(3), settings());
    let mut events = test.next_events().await;
    assert_eq!(test.grants.next().await.0, 2);
    let outcomes = vec![outcome(events.remove(0), Verdict::Delivered)];
    test.claimer.do_send(Settled { destination: destination(), outcomes, slots: 1, slotless: 0 });
    assert_eq!(test.grants.next().await.0, 1);
}

#[actix::test]
async fn a_wake_makes_it_survey() {
    let store = store_with(0);
    let mut test = Test::start(&store, settings());
    answer(test.when_idle()).await.unwrap();
    store.data.borrow_mut().due.insert(1);
    test.claimer.do_send(Wake);
    assert_eq!(test.next_events().await.len(), 1);
}

#[actix::test]
async fn it_stops_claiming_while_recording_is_behind() {
    let store = store_with(2000);
    store.set(Call::Record, Behaviour::Hang);
    let mut test = Test::start(&store, ClaimerSettings { batch: 4, ..settings() });
    while test.state().await.unrecorded <= 1000 {
        let events = test.next_events().await;
        test.settle(events, Verdict::Delivered);
    }
    while test.state().await.lease_keeper.events > test.state().await.unrecorded {
        let events = test.next_events().await;
        test.settle(events, Verdict::Delivered);
    }
    assert_eq!(test.state().await.claims_running, 0);
    assert!(store.data.borrow().due.len() > 900);
    store.set(Call::Record, Behaviour::Answer);
    assert!(!test.next_events().await.is_empty());
}

#[actix::test]
async fn it_is_not_idle_until_what_it_recorded_has_freed_nothing_more() {
    let store = store_with(1);
    store.set(Call::HandBack, Behaviour::Hang);
    let mut test = Test::start(&store, once());
    let mut idle = test.when_idle();
    // It surveys at its start, and again for the waiter. A slow first survey puts off the second.
    eventually("both surveys", async || store.count(Call::Survey) == 2).await;
    let events = test.next_events().await;
    test.settle(events, Verdict::HandedBack);
    eventually("the hand-back", async || store.count(Call::HandBack) == 1).await;
    assert!(idle.try_recv().is_err());

    store.data.borrow_mut().due.insert(0);
    store.set(Call::HandBack, Behaviour::Answer);
    let events = test.next_events().await;
    assert_eq!(store.count(Call::Survey), 2);
    assert!(idle.try_recv().is_err());

    test.settle(events, Verdict::Delivered);
    answer(idle).await.unwrap();
    assert_eq!(store.data.borrow().recorded, [[event_id(0)]]);
    assert_eq!(test.state().await, ClaimerState { dispatchers: 1, ..ClaimerState::default() });
}

#[actix::test]
async fn it_surveys_when_a_retry_falls_due() {
    let store = store_with(1);
    let mut test = Test::start(&store, once());
    let events = test.next_events().await;
    test.settle(events, Verdict::RetryAt(Instant::now()));
    eventually("a second survey", async || store.count(Call::Survey) == 2).await;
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
    store.data.borrow_mut().halted.push(destination());
    assert_eq!(test.recalls.next().await.keep, 0);
}

#[actix::test]
async fn a_drain_waits_for_outcomes_and_then_all_three_actors_stop() {
    let store = store_with(100);
    let mut test = Test::start(&store, settings());
    let events = test.next_events().await;
    let mut drained = test.drain(HOUR);
    assert_eq!(test.recalls.next().await.keep, 0);
    assert!(test.state().await.is_draining && drained.try_recv().is_err());

    test.settle(events, Verdict::Delivered);
    answer(drained).await;
    eventually("it to stop", async || !test.claimer.connected()).await;
    assert_eq!(test.heartbeats.stuck(Instant::now() + HOUR), None);
    let data = store.data.borrow();
    assert_eq!((data.due.len(), data.activity.delivered, data.handed_back.len()), (96, 4, 0));
}

#[actix::test]
async fn after_the_grace_it_records_what_has_settled_and_hands_back_the_rest() {
    let store = store_with(2);
    let mut test = Test::start(&store, settings());
    let mut events = test.next_events().await;
    test.settle(events.split_off(1), Verdict::Delivered);
    answer(test.drain(Duration::ZERO)).await;
    assert_eq!(store.data.borrow().recorded, [[event_id(1)]]);
    assert_eq!(store.data.borrow().handed_back, [event_id(0)]);
}

#[actix::test]
async fn a_claim_that_returns_during_a_drain_is_handed_back() {
    let store = store_with(1);
    store.set(Call::Claim, Behaviour::Hang);
    let test = Test::start(&store, settings());
    eventually("a claim", async || test.state().await.claims_running == 1).await;
    let drained = test.drain(Duration::ZERO);
    assert!(test.state().await.is_draining);
    store.set(Call::Claim, Behaviour::Answer);
    answer(drained).await;
    assert_eq!(store.data.borrow().handed_back, [event_id(0)]);
    assert!(test.deliveries.is_empty());
}

#[actix::test]
async fn a_drain_ends_even_if_the_last_statements_fail() {
    let store = store_with(1);
    store.set(Call::HandBack, Behaviour::Fail);
    store.set(Call::AddActivity, Behaviour::Fail);
    let mut test = Test::start(&store, settings());
    test.next_events().await;
    answer(test.drain(Duration::ZERO)).await;
    assert_eq!(test.heartbeats.stuck(Instant::now() + HOUR), None);
}

#[actix::test]
async fn it_is_stuck_while_a_survey_or_a_claim_does_not_return() {
    for call in [Call::Survey, Call::Claim] {
        let store = store_with(1);
        store.longest_call.set(Duration::ZERO);
        store.set(call, Behaviour::Hang);
        let test = Test::start(&store, settings());
        eventually("the call", async || store.count(call) == 1).await;
        let is_stuck = || is_about_to_be_stuck(&test.heartbeats, "Claimer");
        eventually("the beats to end", async || is_stuck()).await;
        store.set(call, Behaviour::Fail);
        eventually("beats in spite of the outage", async || !is_stuck()).await;
    }
}
