//! These tests run the LeaseKeeper with a fake store, and a test mailbox for the Claimer.

use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr};
use graphpg_events_outbox::{Destination, Heartbeats, Lease};

use super::actor::{
    GetLeaseKeeperState, Halted, HandBackAndStop, Hold, LeaseKeeper, LeaseKeeperState, Release,
};
use crate::shared::Shared;
use crate::store::{EventQueue, LeasedEvent};
use crate::testing::{
    Behaviour, Call, FakeStore, Mailbox, destination, event_id, eventually, is_about_to_be_stuck,
    settings,
};

const MINUTE: Duration = Duration::from_secs(60);

struct Test {
    keeper: Addr<LeaseKeeper>,
    claimer: Mailbox<Halted>,
    heartbeats: Heartbeats,
}

impl Test {
    fn start(store: &Rc<FakeStore>) -> Self {
        let (claimer, heartbeats) = (Mailbox::new(), Heartbeats::default());
        let shared = Shared::new(store.clone(), settings());
        let keeper = LeaseKeeper::new(shared, claimer.recipient(), &heartbeats).start();
        Self { keeper, claimer, heartbeats }
    }

    /// Holds events under a lease that has `left` to run, of the hour that a lease lasts.
    fn hold(&self, token: i64, left: Duration, numbers: &[usize]) -> Arc<Lease> {
        let lease = Lease::new(token.into(), Instant::now() + left);
        let queue = EventQueue { destination: destination(), send_trigger: None };
        let events = numbers.iter().map(|&number| (event_id(number), queue.clone())).collect();
        self.keeper.do_send(Hold { lease: lease.clone(), events });
        lease
    }

    fn release(&self, token: i64, number: usize) {
        let event = LeasedEvent { id: event_id(number), token: token.into() };
        self.keeper.do_send(Release(vec![event]));
    }

    async fn state(&self) -> LeaseKeeperState {
        self.keeper.send(GetLeaseKeeperState).await.unwrap()
    }
}

#[actix::test]
async fn it_holds_an_event_until_it_is_released_with_its_own_token() {
    let test = Test::start(&FakeStore::new());
    test.hold(1, MINUTE, &[1, 2]);
    test.release(1, 1);
    test.release(7, 2);
    assert_eq!(test.state().await, LeaseKeeperState { leases: 1, events: 1 });
    test.release(1, 2);
    assert_eq!(test.state().await, LeaseKeeperState::default());
}

#[actix::test]
async fn it_renews_only_the_leases_that_have_used_a_third_of_their_time() {
    let store = FakeStore::new();
    let test = Test::start(&store);
    test.hold(1, 45 * MINUTE, &[1]);
    let old = test.hold(2, 35 * MINUTE, &[2]);
    eventually("a renewal", async || old.until() > Instant::now() + 50 * MINUTE).await;
    assert_eq!(store.data.borrow().renewed, [event_id(2)]);
}

#[actix::test]
async fn a_lease_is_extended_only_once_the_database_has_renewed_it() {
    let store = FakeStore::new();
    store.set(Call::Renew, Behaviour::Fail);
    let test = Test::start(&store);
    let lease = test.hold(1, MINUTE, &[1]);
    let until = lease.until();
    eventually("a second try", async || store.count(Call::Renew) >= 2).await;
    assert_eq!(lease.until(), until);
    store.set(Call::Renew, Behaviour::Answer);
    eventually("a renewal", async || lease.until() > until).await;
}

#[actix::test]
async fn it_reports_the_halted_destinations_whose_events_it_holds() {
    let store = FakeStore::new();
    store.data.borrow_mut().halted = vec![destination(), Destination::Configured("other".into())];
    let mut test = Test::start(&store);
    test.hold(1, MINUTE, &[1, 2]);
    assert_eq!(test.claimer.next().await.0, [destination()]);
}

#[actix::test]
async fn it_hands_back_what_is_left_and_stops() {
    let store = FakeStore::new();
    let test = Test::start(&store);
    test.hold(1, MINUTE, &[1, 2]);
    test.release(1, 1);
    test.keeper.send(HandBackAndStop).await.unwrap().unwrap();
    assert_eq!(store.data.borrow().handed_back, [event_id(2)]);
    eventually("it to stop", async || !test.keeper.connected()).await;
    assert_eq!(test.heartbeats.stuck(Instant::now() + 60 * MINUTE), None);
}

#[actix::test]
async fn it_is_stuck_while_a_renewal_does_not_return() {
    let store = FakeStore::new();
    store.longest_call.set(Duration::ZERO);
    store.set(Call::Renew, Behaviour::Hang);
    let test = Test::start(&store);
    test.hold(1, MINUTE, &[1]);
    eventually("the renewal", async || store.count(Call::Renew) == 1).await;
    let is_stuck = || is_about_to_be_stuck(&test.heartbeats, "LeaseKeeper");
    eventually("the beats to end", async || is_stuck()).await;
    assert_eq!(store.count(Call::Renew), 1);
    store.set(Call::Renew, Behaviour::Fail);
    eventually("beats in spite of the outage", async || !is_stuck()).await;
}
