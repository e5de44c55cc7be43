//! Dispatchers run on threads of their own, which take new Dispatchers in turn.

use std::future::pending;
use std::sync::Arc;

use actix::{Actor, Arbiter, ArbiterHandle};
use graphpg_events_outbox::messages::{DispatcherHandle, StartDispatcher};
use graphpg_events_outbox::{Heartbeat, Heartbeats};

use crate::actor::Dispatcher;
use crate::factory::Factory;
use crate::settings::{DatabaseAccess, DispatcherSettings};

/// Starts the threads, and returns the function that puts a Dispatcher on the next of them. They
/// end when that is dropped.
pub fn start_threads(
    settings: DispatcherSettings,
    database: DatabaseAccess,
    heartbeats: &Heartbeats,
) -> Result<StartDispatcher, rustls::Error> {
    let threads: Vec<_> = (0..settings.threads).map(|_| start_thread(heartbeats)).collect();
    let factory = Arc::new(Factory::new(settings, database)?);
    let mut started = 0;
    Ok(Box::new(move |destination, claimer| {
        started += 1;
        let thread = &threads[started % threads.len()].handle;
        let (factory, destination) = (factory.clone(), destination.clone());
        let address =
            Dispatcher::start_in_arbiter(thread, move |_| factory.dispatcher(destination, claimer));
        DispatcherHandle {
            deliver: address.clone().recipient(),
            grant_slots: address.clone().recipient(),
            recall: address.recipient(),
        }
    }))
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
