//! Idle connections are kept here for reuse, until they are old or their descriptors are needed.
//!
//! A connection belongs to its thread, but descriptors belong to the process. So any thread can ask
//! all pools to close their connections.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{timeout, timeout_at};

use crate::connection::Connection;

const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
/// A thread that is blocked must not hold up the requests of another for longer than this.
const TIME_TO_CLOSE: Duration = Duration::from_secs(1);

/// Asks a pool to close all its connections, and to answer with their number.
struct CloseAll(oneshot::Sender<usize>);

static POOLS: Mutex<Vec<mpsc::UnboundedSender<CloseAll>>> = Mutex::new(Vec::new());

thread_local! {
    /// Tenants' endpoints have a pool apart, so that they cannot crowd out the other connections.
    static OWN_POOLS: [OnceCell<Rc<IdlePool>>; 2] = Default::default();
}

/// What a request must have in common with the one that opened a connection, to use it. A client has its own
/// certificate, and its own policy on addresses.
#[derive(PartialEq)]
pub(crate) struct PoolKey {
    pub client: usize,
    pub origin: Arc<str>,
}

struct IdleConnection {
    key: PoolKey,
    connection: Connection,
    since: Instant,
}

#[derive(Default)]
pub(crate) struct IdlePool {
    /// The most recently used connection is last.
    connections: RefCell<VecDeque<IdleConnection>>,
}

impl IdlePool {
    /// The first call starts the task that closes the pool's connections.
    pub(crate) fn of_this_thread(is_guarded: bool) -> Rc<Self> {
        let start = || {
            let (pool, (sender, requests)) = (Rc::<Self>::default(), mpsc::unbounded_channel());
            POOLS.lock().push(sender);
            actix_rt::spawn(pool.clone().close_when_due(requests));
            pool
        };
        OWN_POOLS.with(|pools| pools[usize::from(is_guarded)].get_or_init(start).clone())
    }

    pub(crate) fn take(&self, key: &PoolKey) -> Option<Connection> {
        let mut connections = self.connections.borrow_mut();
        loop {
            let index = connections.iter().rposition(|idle| idle.key == *key)?;
            let mut connection = connections.remove(index)?.connection;
            if connection.is_quiet() {
                return Some(connection);
            }
        }
    }

    pub(crate) fn keep(&self, key: PoolKey, connection: Connection, capacity: usize) {
        let mut connections = self.connections.borrow_mut();
        connections.push_back(IdleConnection { key, connection, since: Instant::now() });
        if connections.len() > capacity {
            connections.pop_front();
        }
    }

    async fn close_when_due(self: Rc<Self>, mut requests: mpsc::UnboundedReceiver<CloseAll>) {
        loop {
            match timeout(IDLE_TIMEOUT / 10, requests.recv()).await {
                Ok(Some(CloseAll(answer))) => {
                    let closed = self.connections.take().len();
                    answer.send(closed).ok();
                }
                Ok(None) => return,
                Err(_) => {
                    self.connections.borrow_mut().retain(|idle| idle.since.elapsed() < IDLE_TIMEOUT)
                }
            }
        }
    }
}

/// Closes the idle connections of every thread, and returns how many there were.
pub(crate) async fn close_all() -> usize {
    let mut answers = Vec::new();
    // This also forgets the pools whose threads have ended.
    POOLS.lock().retain(|pool| {
        let (sender, answer) = oneshot::channel();
        answers.push(answer);
        pool.send(CloseAll(sender)).is_ok()
    });
    let deadline = tokio::time::Instant::now() + TIME_TO_CLOSE;
    let mut closed = 0;
    for answer in answers {
        if let Ok(Ok(count)) = timeout_at(deadline, answer).await {
            closed += count;
        }
    }
    closed
}
