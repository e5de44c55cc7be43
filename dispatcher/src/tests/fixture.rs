//! The fixture starts Dispatchers as the engine does, with fakes on every side of them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::{Actor, Addr, Arbiter, Context, Handler};
use chrono::Utc;
use futures_util::future::LocalBoxFuture;
use graphpg_events_outbox::messages::{Assignment, Deliver, Settled};
use graphpg_events_outbox::{
    Attempt, Bodies, BodyError, ClaimedEvent, Destination, Endpoint, EventId, EventKind, Lease,
    LeaseToken, Merged, Outcome, Queue, Receipt, Share, Transformed, Verdict,
};
use graphpg_events_pg::DatabaseError;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc, oneshot};
use uuid::Uuid;

use super::receiver::{Receiver, Request};
use crate::actor::Dispatcher;
use crate::factory::Factory;
use crate::retry::RetryPolicy;
use crate::route::{Route, RouteOptions};
use crate::settings::{
    ConfiguredDestination, DatabaseAccess, DispatcherSettings, Policy, WebhookPolicy,
};

pub(super) const MAX_BODY: usize = 100;
pub(super) const MAX_ATTEMPTS: i32 = 3;
pub(super) const BACKOFF: Duration = Duration::from_secs(100);
/// A batch with this content cannot be prepared.
pub(super) const FAILS_TO_PREPARE: &str = "fails to prepare";
/// A batch with this content is prepared only once the test notifies [`Fixture::prepared`].
pub(super) const SLOW_TO_PREPARE: &str = "slow to prepare";
const PATIENCE: Duration = Duration::from_secs(60);

/// An event's body is its content.
struct FakeBodies {
    prepared: Arc<Notify>,
}

impl Bodies for FakeBodies {
    fn prepare<'a>(
        &'a self,
        events: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<(), DatabaseError>> {
        Box::pin(async move {
            for event in events {
                match event.content.as_deref() {
                    Some(FAILS_TO_PREPARE) => return Err(DatabaseError::Silent(PATIENCE)),
                    Some(SLOW_TO_PREPARE) => self.prepared.notified().await,
                    _ => {}
                }
            }
            Ok(())
        })
    }

    fn render(&self, event: &ClaimedEvent) -> Result<Vec<u8>, BodyError> {
        Ok(event.content.clone().ok_or(BodyError::TooLarge)?.into_bytes())
    }

    fn key(&self, _: &ClaimedEvent) -> Option<String> {
        unreachable!("no destination is a queue")
    }

    fn follow(&self, _: &Endpoint) -> bool {
        false
    }

    fn merge<'a>(
        &'a self,
        _: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Merged, DatabaseError>> {
        unreachable!("no event is debounced")
    }

    fn is_transformed(&self, _: &ClaimedEvent) -> bool {
        false
    }

    fn transform<'a>(
        &'a self,
        _: &'a [ClaimedEvent],
    ) -> LocalBoxFuture<'a, Result<Vec<Transformed>, DatabaseError>> {
        unreachable!("no event has a transform")
    }
}

/// The slots of all the fixture's Dispatchers.
pub(super) struct FakeShare {
    pub slots: Arc<Semaphore>,
    held_back_until: Mutex<Instant>,
}

impl Share for FakeShare {
    fn request_slot(&self) -> oneshot::Receiver<()> {
        let (slots, (waiter, granted)) = (self.slots.clone(), oneshot::channel());
        actix_rt::spawn(async move {
            slots.acquire().await.unwrap().forget();
            waiter.send(()).ok();
        });
        granted
    }

    fn exchange_slot(&self) -> oneshot::Receiver<()> {
        self.return_slot();
        self.request_slot()
    }

    fn return_slot(&self) {
        self.slots.add_permits(1);
    }

    fn observe(&self, _: &Attempt) {}

    fn hold_back(&self, until: Instant) {
        *self.held_back_until.lock() = until;
    }

    fn held_back_until(&self) -> Instant {
        *self.held_back_until.lock()
    }

    fn reserve(&self, _: usize) -> bool {
        true
    }
}

/// Stands in for the Claimer, and passes each outcome on to the test.
struct Mailbox {
    outcomes: mpsc::UnboundedSender<Outcome>,
}

impl Actor for Mailbox {
    type Context = Context<Self>;
}

impl Handler<Settled> for Mailbox {
    type Result = ();

    fn handle(&mut self, settled: Settled, _: &mut Context<Self>) {
        for outcome in settled.outcomes {
            self.outcomes.send(outcome).ok();
        }
    }
}

/// There is one slot, so that requests go out one at a time.
pub(super) struct Fixture {
    pub receiver: Receiver,
    pub prepared: Arc<Notify>,
    pub share: Arc<FakeShare>,
    factory: Arc<Factory>,
    database: Arc<DatabaseAccess>,
    thread: Arbiter,
    sender: mpsc::UnboundedSender<Outcome>,
    outcomes: mpsc::UnboundedReceiver<Outcome>,
}

impl Fixture {
    pub(super) async fn start() -> Self {
        Self::with_allow_networks(&["127.0.0.0/8"]).await
    }

    pub(super) async fn with_allow_networks(networks: &[&str]) -> Self {
        let receiver = Receiver::start().await;
        let prepared = Arc::new(Notify::new());
        let database = DatabaseAccess {
            make_bodies: Box::new({
                let prepared = prepared.clone();
                move |_| Box::new(FakeBodies { prepared: prepared.clone() })
            }),
            take_tokens: Arc::new(|_, _, _| Box::pin(async { Ok((0, PATIENCE)) })),
        };
        let factory = Arc::new(Factory::new(settings(&receiver, networks)).unwrap());
        let database = Arc::new(database);
        let share = Arc::new(FakeShare {
            slots: Arc::new(Semaphore::new(1)),
            held_back_until: Mutex::new(Instant::now()),
        });
        let (sender, outcomes) = mpsc::unbounded_channel();
        Self {
            receiver,
            prepared,
            share,
            factory,
            database,
            thread: Arbiter::new(),
            sender,
            outcomes,
        }
    }

    /// Starts a Dispatcher for a trigger whose URL is the receiver's.
    pub(super) fn trigger(&self) -> Addr<Dispatcher> {
        self.dispatcher(Destination::Configured("trigger".into()))
    }

    pub(super) fn endpoint(&self) -> Addr<Dispatcher> {
        self.dispatcher(Destination::Endpoint("ep_1".into()))
    }

    fn dispatcher(&self, destination: Destination) -> Addr<Dispatcher> {
        let (factory, outcomes) = (self.factory.clone(), self.sender.clone());
        let (database, share) = (self.database.clone(), self.share.clone());
        Dispatcher::start_in_arbiter(&self.thread.handle(), move |_| {
            let (queue, claimer) = (
                Queue { destination, send_trigger: None },
                Mailbox { outcomes }.start().recipient(),
            );
            factory.dispatcher(Assignment { queue, share, claimer }, &database)
        })
    }

    pub(super) async fn request(&mut self) -> Request {
        next(&mut self.receiver.requests).await
    }

    /// Answers the next request with a 200, and returns its body.
    pub(super) async fn accept(&mut self) -> String {
        let request = self.request().await;
        let body = request.body.clone();
        request.answer(200);
        body
    }

    pub(super) async fn outcome(&mut self) -> Outcome {
        next(&mut self.outcomes).await
    }

    /// Checks that the next outcomes are those of the events with these numbers, and have this verdict.
    pub(super) async fn expect(&mut self, numbers: &[u128], verdict: Verdict) {
        for &number in numbers {
            let outcome = self.outcome().await;
            assert_eq!(outcome.receipt.id.0.as_u128(), number);
            assert_eq!(outcome.verdict, verdict, "event {number}");
        }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.thread.stop();
    }
}

async fn next<T>(channel: &mut mpsc::UnboundedReceiver<T>) -> T {
    tokio::time::timeout(PATIENCE, channel.recv()).await.unwrap().unwrap()
}

fn settings(receiver: &Receiver, allow_networks: &[&str]) -> DispatcherSettings {
    let max_attempts = MAX_ATTEMPTS.unsigned_abs();
    let retry = RetryPolicy { max_attempts, backoff: BACKOFF, max_backoff: BACKOFF * 100 };
    let policy = Policy { timeout: PATIENCE, retry };
    let route = Arc::new(Route::new(&receiver.url, [], []).unwrap());
    let allow_networks = allow_networks.iter().map(|network| network.parse().unwrap()).collect();
    DispatcherSettings {
        threads: 1,
        max_body: MAX_BODY,
        extra_roots: Vec::new(),
        proxy: None,
        slots: 1,
        destinations: BTreeMap::from([(
            "trigger".into(),
            ConfiguredDestination {
                route,
                policy,
                batching: None,
                rate_limit: None,
                oauth2: None,
                client_cert: None,
                queue: None,
                reply_must_match: None,
            },
        )]),
        webhooks: Some(WebhookPolicy {
            fetch_timeout: Duration::MAX,
            slots: 1,
            policy,
            allow_networks,
            route_options: RouteOptions::default(),
            schemes: [].into(),
            headers: Vec::new(),
            keys: Default::default(),
        }),
    }
}

pub(super) fn lease(token: i64, until: Instant) -> Arc<Lease> {
    Lease::new(LeaseToken(token), Queue::parse("trigger", false), until)
}

/// An event with a number for its id, and a lease that outlasts the test.
pub(super) fn event(number: u128, content: &str) -> ClaimedEvent {
    let receipt = Receipt {
        first_due: Some(Utc::now()),
        id: EventId(Uuid::from_u128(number)),
        lease: lease(1, Instant::now() + PATIENCE * 10),
        attempts: 0,
        was_attempted: false,
        order_key: None,
        size: content.len(),
        version: 1,
        deliver_at: Utc::now(),
    };
    ClaimedEvent {
        receipt,
        created_at: Utc::now(),
        kind: EventKind::RowChange { source: "t".into() },
        content: Some(content.into()),
        is_debounced: false,
        skips_filter: false,
        table_version: None,
        body: None,
        parts: None,
        key: None,
        replayed_at: None,
        traceparent: None,
    }
}

pub(super) fn batch(events: impl Into<Vec<ClaimedEvent>>) -> Deliver {
    Deliver { events: events.into(), endpoint: None }
}
