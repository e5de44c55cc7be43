//! Idle connections are kept here for reuse, until they are old or their descriptors are needed.
//!
//! A connection belongs to its thread, but descriptors belong to the process. So any thread can ask
//! all pools to close their connections.

use std::cell::RefCell;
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

/// What a request must have in common with the one that opened a connection, to use it.
pub(crate) struct PoolKey {
    pub origin: Arc<str>,
    /// The destination whose client certificate the connection has shown.
    pub identity: Option<Arc<str>>,
}

struct IdleConnection {
    key: PoolKey,
    connection: Connection,
    since: Instant,
}

pub(crate) struct IdlePool {
    /// The most recently used connection is last.
    connections: RefCell<VecDeque<IdleConnection>>,
    capacity: usize,
}

impl IdlePool {
    /// Makes a pool, and starts the task that closes its connections.
    pub(crate) fn start(capacity: usize) -> Rc<Self> {
        let pool = Rc::new(Self { connections: RefCell::default(), capacity });
        let (sender, requests) = mpsc::unbounded_channel();
        POOLS.lock().push(sender);
        actix_rt::spawn(pool.clone().close_when_due(requests));
        pool
    }

    pub(crate) fn take(&self, origin: &str, identity: Option<&str>) -> Option<Connection> {
        let mut connections = self.connections.borrow_mut();
        loop {
            let index = connections.iter().rposition(|idle| {
                *idle.key.origin == *origin && idle.key.identity.as_deref() == identity
            })?;
            let mut connection = connections.remove(index)?.connection;
            if connection.is_quiet() {
                return Some(connection);
            }
        }
    }

    pub(crate) fn keep(&self, key: PoolKey, connection: Connection) {
        let mut connections = self.connections.borrow_mut();
        if connections.len() >= self.capacity {
            connections.pop_front();
        }
        connections.push_back(IdleConnection { key, connection, since: Instant::now() });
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

/// Closes the idle connections of every thread and lane, and returns how many there were.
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
