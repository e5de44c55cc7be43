//! The fake store keeps one queue's events in memory, and notes what is written to it. A test
//! can make any kind of call fail or hang.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use graphpg_events_outbox::{EndpointId, EventId, Lease, LeaseToken, Outcome, Verdict};
use graphpg_events_pg::DatabaseError;
use graphpg_events_store::{
    Activity, Claim, ClaimReply, EndpointHealth, HealthReply, Next, NotRecorded, Store, Work,
};
use tokio::sync::Notify;

use super::fixtures::{claimed_event, queue, reply};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Call {
    Survey,
    Claim,
    Record,
    RecordHealth,
    SetLeases,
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
    /// The events whose outcomes come too late.
    pub fenced: Vec<EventId>,
    pub is_halted: bool,
    /// How long the next leases have left when their claim returns, if not an hour.
    pub lease_left: Option<Duration>,
    pub looks: usize,
    /// The ids that each call has recorded.
    pub recorded: Vec<Vec<EventId>>,
    pub errors: Vec<String>,
    pub renewed: Vec<LeaseToken>,
    pub ended: Vec<LeaseToken>,
    pub handed_back: Vec<EventId>,
    pub health: BTreeMap<EndpointId, EndpointHealth>,
    pub activity: Activity,
}

impl FakeStore {
    pub(crate) fn new() -> Rc<Self> {
        Rc::default()
    }

    pub(crate) fn set(&self, call: Call, behaviour: Behaviour) {
        self.behaviours.borrow_mut().insert(call, behaviour);
        self.behaviour_changed.notify_waiters();
    }

    /// Returns how many calls of this kind have begun.
    pub(crate) fn count(&self, call: Call) -> usize {
        self.calls.borrow().iter().filter(|made| **made == call).count()
    }

    async fn call<T>(
        &self,
        call: Call,
        answer: impl FnOnce(&mut Data) -> T,
    ) -> Result<T, DatabaseError> {
        self.calls.borrow_mut().push(call);
        loop {
            let behaviour = self.behaviours.borrow().get(&call).copied();
            match behaviour.unwrap_or(Behaviour::Answer) {
                Behaviour::Answer => return Ok(answer(&mut self.data.borrow_mut())),
                Behaviour::Fail => return Err(DatabaseError::Silent(Duration::from_secs(15))),
                Behaviour::Refuse => return Err(DatabaseError::NoRow),
                Behaviour::Hang => self.behaviour_changed.notified().await,
            }
        }
    }
}

#[async_trait(?Send)]
impl Store for FakeStore {
    async fn survey(&self, _: String, _: usize) -> Result<Vec<Work>, DatabaseError> {
        let work = |_| Work { queue: queue(), tenant: "orders".into(), first: Next::default() };
        self.call(Call::Survey, move |data| {
            Vec::from_iter(data.due.first().map(|number| work(*number)))
        })
        .await
    }

    /// A look only reports the events that it finds.
    async fn claim(&self, claim: &Claim) -> Result<ClaimReply, DatabaseError> {
        self.call(Call::Claim, |data| {
            data.looks += usize::from(claim.look.is_some());
            let until = Instant::now() + data.lease_left.unwrap_or(Duration::from_secs(3600));
            let lease = Lease::new((data.due.len() as i64).into(), queue(), until);
            let counts = claim.requests.iter().map(|request| request.max_heads);
            let is_look = claim.look.as_ref().is_some_and(|look| look.seen.is_some());
            let queues = counts.chain(is_look.then_some(0)).map(|count| {
                let numbers = std::iter::from_fn(|| data.due.pop_first()).take(count);
                let mut reply =
                    reply(&queue(), numbers.map(|number| claimed_event(number, &lease)));
                reply.progress.next = data.due.first().map(|_| Next::default());
                reply.progress.is_halted = data.is_halted;
                reply
            });
            ClaimReply { queues: queues.collect(), is_complete: true, ..ClaimReply::default() }
        })
        .await
    }

    async fn record(&self, outcomes: &[Outcome], _: bool) -> Result<NotRecorded, DatabaseError> {
        self.call(Call::Record, move |data| {
            let (mut locked, mut recorded) = (Vec::new(), Vec::new());
            for Outcome { receipt, verdict, .. } in outcomes {
                match verdict {
                    _ if data.locked.contains(&receipt.id) => locked.push(receipt.id),
                    Verdict::HandedBack => data.handed_back.push(receipt.id),
                    _ => recorded.push(receipt.id),
                }
            }
            data.recorded.push(recorded);
            data.errors.extend(
                outcomes.iter().filter_map(|outcome| outcome.error_text().map(String::from)),
            );
            let is_fenced = |index: &usize| data.fenced.contains(&outcomes[*index].receipt.id);
            NotRecorded { locked, rejected: (0..outcomes.len()).filter(is_fenced).collect() }
        })
        .await
    }

    async fn record_health(
        &self,
        health: &BTreeMap<EndpointId, EndpointHealth>,
    ) -> Result<HealthReply, DatabaseError> {
        self.call(Call::RecordHealth, |data| {
            let free = health.iter().filter(|(id, _)| !data.locked_endpoints.contains(id));
            data.health.extend(free.map(|(id, health)| (id.clone(), *health)));
            HealthReply { locked: data.locked_endpoints.clone(), ..HealthReply::default() }
        })
        .await
    }

    async fn set_leases(
        &self,
        leases: &[Arc<Lease>],
        duration: Duration,
    ) -> Result<Vec<LeaseToken>, DatabaseError> {
        self.call(Call::SetLeases, |data| {
            let changed = if duration.is_zero() { &mut data.ended } else { &mut data.renewed };
            changed.extend(leases.iter().map(|lease| lease.token));
            changed.clone()
        })
        .await
    }

    async fn add_activity(&self, totals: BTreeMap<String, Activity>) -> Result<(), DatabaseError> {
        self.call(Call::AddActivity, move |data| {
            for total in totals.values() {
                data.activity.delivered += total.delivered;
                data.activity.failed += total.failed;
            }
        })
        .await
    }
}
