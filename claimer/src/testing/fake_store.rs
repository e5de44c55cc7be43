//! The fake store keeps one destination's events in memory, and notes what is written to it. A test
//! can make any kind of call fail or hang.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use graphpg_events_outbox::{Destination, EndpointId, EventId, Lease, Outcome};
use graphpg_events_pg::DatabaseError;
use tokio::sync::Notify;

use super::fixtures::{claimed_event, destination};
use crate::store::{
    Activity, ClaimReply, ClaimRequest, EndpointHealth, EventQueue, HealthReply, LeasedEvent,
    NotRecorded, Progress, Since, Store, StoreCall, SurveyPage, SurveyRequest, Work,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    Survey,
    Claim,
    Record,
    RecordHealth,
    Rest,
    Renew,
    HandBack,
    Halted,
    AddActivity,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Behaviour {
    Answer,
    /// The call fails as it would in an outage.
    Fail,
    /// The call fails with an error that is no outage.
    Refuse,
    /// The call waits until it is given another behaviour.
    Hang,
}

#[derive(Default)]
pub(crate) struct FakeStore {
    pub data: RefCell<Data>,
    pub longest_call: Cell<Duration>,
    calls: RefCell<Vec<Call>>,
    behaviours: RefCell<HashMap<Call, Behaviour>>,
    behaviour_changed: Notify,
}

#[derive(Default)]
pub(crate) struct Data {
    /// The numbers of the events that a claim can take.
    pub due: BTreeSet<usize>,
    pub locked: Vec<EventId>,
    pub locked_endpoints: Vec<EndpointId>,
    /// The events whose leases are void.
    pub fenced: Vec<EventId>,
    pub rests: BTreeMap<Destination, Instant>,
    pub halted: Vec<Destination>,
    /// The ids that each call has recorded.
    pub recorded: Vec<Vec<EventId>>,
    pub errors: Vec<String>,
    pub renewed: Vec<EventId>,
    pub handed_back: Vec<EventId>,
    pub health: BTreeMap<EndpointId, EndpointHealth>,
    pub activity: Activity,
}

impl FakeStore {
    pub(crate) fn new() -> Rc<Self> {
        Rc::new(Self { longest_call: Cell::new(Duration::from_secs(3600)), ..Self::default() })
    }

    pub(crate) fn set(&self, call: Call, behaviour: Behaviour) {
        self.behaviours.borrow_mut().insert(call, behaviour);
        self.behaviour_changed.notify_waiters();
    }

    /// Returns how many calls of this kind have begun.
    pub(crate) fn count(&self, call: Call) -> usize {
        self.calls.borrow().iter().filter(|made| **made == call).count()
    }

    fn call<'a, T>(
        &'a self,
        call: Call,
        answer: impl FnOnce(&mut Data) -> T + 'a,
    ) -> StoreCall<'a, T> {
        self.calls.borrow_mut().push(call);
        Box::pin(async move {
            loop {
                let behaviour = self.behaviours.borrow().get(&call).copied();
                match behaviour.unwrap_or(Behaviour::Answer) {
                    Behaviour::Answer => return Ok(answer(&mut self.data.borrow_mut())),
                    Behaviour::Fail => return Err(DatabaseError::Silent(Duration::from_secs(15))),
                    Behaviour::Refuse => return Err(DatabaseError::NoRow),
                    Behaviour::Hang => self.behaviour_changed.notified().await,
                }
            }
        })
    }
}

impl Store for FakeStore {
    fn survey(&self, _: SurveyRequest) -> StoreCall<'_, SurveyPage> {
        self.call(Call::Survey, |data| {
            let work = Work {
                destination: destination(),
                tenant: "orders".into(),
                since: Since::Start,
                order_key: None,
            };
            let work = if data.due.is_empty() { vec![] } else { vec![work] };
            SurveyPage { work, ..SurveyPage::default() }
        })
    }

    fn claim<'a>(
        &'a self,
        lease: &'a Arc<Lease>,
        requests: &'a [ClaimRequest],
    ) -> StoreCall<'a, Vec<ClaimReply>> {
        self.call(Call::Claim, |data| {
            let numbers = std::iter::from_fn(|| data.due.pop_first()).take(requests[0].events);
            let events = numbers.map(|number| claimed_event(number, lease)).collect();
            let progress = Progress { more: !data.due.is_empty(), ..Progress::default() };
            vec![ClaimReply { events, progress }]
        })
    }

    fn record<'a>(&'a self, outcomes: &'a [&'a Outcome], _: bool) -> StoreCall<'a, NotRecorded> {
        self.call(Call::Record, |data| {
            let ids = outcomes.iter().map(|outcome| outcome.receipt.id);
            let (locked, recorded) = ids.partition(|id| data.locked.contains(id));
            data.recorded.push(recorded);
            data.errors.extend(outcomes.iter().filter_map(|outcome| outcome.error.clone()));
            let is_fenced = |index: &usize| data.fenced.contains(&outcomes[*index].receipt.id);
            NotRecorded { locked, rejected: (0..outcomes.len()).filter(is_fenced).collect() }
        })
    }

    fn record_health<'a>(
        &'a self,
        health: &'a BTreeMap<EndpointId, EndpointHealth>,
    ) -> StoreCall<'a, HealthReply> {
        self.call(Call::RecordHealth, |data| {
            let free = health.iter().filter(|(id, _)| !data.locked_endpoints.contains(id));
            data.health.extend(free.map(|(id, health)| (id.clone(), *health)));
            HealthReply { locked: data.locked_endpoints.clone(), ..HealthReply::default() }
        })
    }

    fn rest(&self, rests: BTreeMap<Destination, Instant>) -> StoreCall<'_, ()> {
        self.call(Call::Rest, |data| data.rests.extend(rests))
    }

    fn renew(&self, events: Vec<LeasedEvent>, _: Duration) -> StoreCall<'_, ()> {
        self.call(Call::Renew, move |data| data.renewed.extend(events.iter().map(|one| one.id)))
    }

    fn hand_back(&self, events: Vec<LeasedEvent>) -> StoreCall<'_, Vec<EventId>> {
        self.call(Call::HandBack, move |data| {
            let ids = events.iter().map(|event| event.id);
            let (locked, free): (_, Vec<_>) = ids.partition(|id| data.locked.contains(id));
            data.handed_back.extend(free);
            locked
        })
    }

    fn halted(&self, queues: Vec<EventQueue>) -> StoreCall<'_, Vec<Destination>> {
        self.call(Call::Halted, |data| {
            let destinations = queues.into_iter().map(|queue| queue.destination);
            destinations.filter(|one| data.halted.contains(one)).collect()
        })
    }

    fn add_activity(&self, totals: BTreeMap<String, Activity>) -> StoreCall<'_, ()> {
        self.call(Call::AddActivity, move |data| {
            for total in totals.values() {
                data.activity.delivered += total.delivered;
                data.activity.failed += total.failed;
            }
        })
    }

    fn longest_call(&self) -> Duration {
        self.longest_call.get()
    }
}
