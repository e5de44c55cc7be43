//! Dispatchers run on threads of their own, which take new Dispatchers in turn.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use actix::{Actor, Arbiter, ArbiterHandle};
use graphpg_events_outbox::messages::{DispatcherHandle, StartDispatcher};
use graphpg_events_outbox::{Heartbeat, Heartbeats};

use crate::actor::Dispatcher;
use crate::factory::Factory;
use crate::settings::{DatabaseAccess, DispatcherSettings};

/// The threads, and all that the Dispatchers on them share. They end when the last clone and the last of
/// its starters is dropped.
#[derive(Clone)]
pub struct Threads {
    threads: Arc<[Thread]>,
    factory: Arc<Factory>,
    started: Arc<AtomicUsize>,
}

impl Threads {
    pub fn start(
        settings: DispatcherSettings,
        heartbeats: &Heartbeats,
    ) -> Result<Self, rustls::Error> {
        let threads = (0..settings.threads).map(|_| start_thread(heartbeats)).collect();
        Ok(Self { threads, factory: Arc::new(Factory::new(settings)?), started: Arc::default() })
    }

    /// The function that puts a Dispatcher for one database's events on the next thread.
    pub fn starter(&self, access: DatabaseAccess) -> StartDispatcher {
        let Self { threads, factory, started } = self.clone();
        let access = Arc::new(access);
        Box::new(move |assignment| {
            let thread = &threads[started.fetch_add(1, Ordering::Relaxed) % threads.len()].handle;
            let (factory, access) = (factory.clone(), access.clone());
            let address = Dispatcher::start_in_arbiter(thread, move |_| {
                factory.dispatcher(assignment, &access)
            });
            DispatcherHandle { deliver: address.clone().recipient(), recall: address.recipient() }
        })
    }
}

struct Thread {
    handle: ArbiterHandle,
    heartbeat: Arc<Heartbeat>,
}

/// Dispatchers come and go, and their every wait has a deadline. So one heartbeat for the whole
/// thread is enough, and it shows that nothing blocks the thread.
fn start_thread(heartbeats: &Heartbeats) -> Thread {
    let thread = Thread {
        handle: Arbiter::new().handle(),
        heartbeat: Arc::new(heartbeats.register("Dispatcher")),
    };
    let heartbeat = thread.heartbeat.clone();
    thread.handle.spawn(async move { heartbeat.beat_during(pending()).await });
    thread
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.heartbeat.stop();
        self.handle.stop();
    }
}
