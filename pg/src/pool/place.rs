//! A place is the right to have one connection open. This file waits for places, and fills them.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::state::{Pooled, State};
use super::workload::Workload;
use crate::connect::{Connection, Target};
use crate::error::DatabaseError;

pub(crate) struct Pool {
    state: Mutex<State<Waiter>>,
    /// A connection dies with the runtime that opened it, and the threads that use the pool come and go.
    runtime: Option<Handle>,
}

struct Waiter {
    target: Target,
    sender: oneshot::Sender<Place>,
}

/// A place in a pool. Dropping it gives it back, with its connection if it has one.
pub struct Place {
    pool: Arc<Pool>,
    workload: Workload,
    pooled: Option<Pooled>,
}

impl Pool {
    pub(super) fn new(limit: usize, runtime: Option<Handle>) -> Self {
        Self { state: Mutex::new(State::new(limit)), runtime }
    }

    pub(super) fn set_limit(self: &Arc<Self>, limit: usize) {
        self.update(|state| state.set_limit(limit));
    }

    pub(crate) fn close_idle(&self) {
        self.state.lock().close_idle();
    }

    /// Changes the state, and then serves every waiter that can be served.
    fn update(self: &Arc<Self>, change: impl FnOnce(&mut State<Waiter>)) {
        let mut served = Vec::new();
        let mut state = self.state.lock();
        change(&mut state);
        while let Some((workload, Waiter { target, sender })) = state.next_waiter() {
            if !sender.is_closed() {
                let pooled = state.take(workload, &target);
                served.push((sender, Place { pool: self.clone(), workload, pooled }));
            }
        }
        // A place whose waiter has just left is dropped here, which takes the lock.
        drop(state);
        for (sender, place) in served {
            sender.send(place).ok();
        }
    }

    /// Waits for a place, which may have no connection.
    pub(crate) async fn place(self: &Arc<Self>, workload: Workload, target: &Target) -> Place {
        let (sender, receiver) = oneshot::channel();
        let waiter = Waiter { target: target.clone(), sender };
        self.update(|state| state.enqueue(workload, waiter, |other| other.sender.is_closed()));
        receiver.await.expect("the pool drops only the waiters that have left")
    }

    /// Waits for a place that has a connection.
    pub(crate) async fn connected_place(
        self: &Arc<Self>,
        workload: Workload,
        target: &Target,
    ) -> Result<Place, DatabaseError> {
        loop {
            let place = self.place(workload, target).await;
            if place.pooled.is_some() {
                return Ok(place);
            }
            let runtime = self.runtime.clone().unwrap_or_else(Handle::current);
            let connecting = runtime.spawn(place.connect(target.clone()));
            if let Some(place) = connecting.await.map_err(|_| DatabaseError::Stopping)?? {
                return Ok(place);
            }
        }
    }
}

impl Place {
    /// Returns nothing if the caller must wait for a connection that the pool has already.
    async fn connect(mut self, target: Target) -> Result<Option<Self>, DatabaseError> {
        match target.connect().await {
            Ok(connection) => {
                self.pooled = Some(Pooled { connection, target, used_for: self.workload });
                Ok(Some(self))
            }
            Err(error) if self.shrinks_pool(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// If a failure to connect says that the server is full, the pool makes do with the connections that it has.
    /// Returns whether it does.
    pub(crate) fn shrinks_pool(&self, error: &DatabaseError) -> bool {
        if !error.is_too_many_connections() {
            return false;
        }
        let mut state = self.pool.state.lock();
        let is_news = !state.was_refused();
        let has_shrunk = state.shrink(self.workload);
        drop(state);
        if has_shrunk && is_news {
            tracing::warn!(
                "the server allows fewer connections than events.max_connections, so this instance shares those that it has: {error}"
            );
        }
        has_shrunk
    }

    pub(crate) fn connection(&self) -> Option<&Connection> {
        self.pooled.as_ref().map(|pooled| &pooled.connection)
    }

    /// Closes the connection, so that it does not return to the pool.
    pub(crate) fn close(mut self) {
        self.pooled = None;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.pool.update(|state| state.give_back(self.workload, self.pooled.take()));
    }
}
