//! [`Fairness`] shared between threads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use actix::{Message, WeakRecipient};
use parking_lot::Mutex;

use crate::fairness::{Fairness, MemberId, Pace};

/// To a Dispatcher: another one's release has given it a slot.
#[derive(Message)]
#[rtype("()")]
pub(crate) struct Granted;

#[derive(Clone)]
pub(crate) struct Slots(Arc<Mutex<Shared>>);

struct Shared {
    fairness: Fairness,
    dispatchers: HashMap<MemberId, WeakRecipient<Granted>>,
}

/// One Dispatcher's access to the slots. Each call returns how many it has just been given.
pub(crate) struct Seat {
    slots: Slots,
    id: MemberId,
}

impl Slots {
    pub(crate) fn new(slots: usize, destinations: Option<usize>) -> Self {
        Self(Arc::new(Mutex::new(Shared {
            fairness: Fairness::new(slots, destinations),
            dispatchers: HashMap::new(),
        })))
    }

    pub(crate) fn join(&self, limit: Option<usize>, dispatcher: WeakRecipient<Granted>) -> Seat {
        let mut shared = self.0.lock();
        let id = shared.fairness.join(limit, Instant::now());
        shared.dispatchers.insert(id, dispatcher);
        Seat { slots: self.clone(), id }
    }
}

impl Seat {
    pub(crate) fn want(&self, more: usize) -> usize {
        self.change(|shared| shared.fairness.want(self.id, more, Instant::now()))
    }

    pub(crate) fn withdraw(&self, fewer: usize) -> usize {
        self.change(|shared| shared.fairness.withdraw(self.id, fewer))
    }

    pub(crate) fn release(&self, pace: Option<Pace>) -> usize {
        self.change(|shared| shared.fairness.release(self.id, pace, Instant::now()))
    }

    fn change(&self, change: impl FnOnce(&mut Shared)) -> usize {
        let mut shared = self.slots.0.lock();
        change(&mut shared);
        let mut own = 0;
        while let Some(id) = shared.fairness.grant() {
            if id == self.id {
                own += 1;
            } else if let Some(dispatcher) =
                shared.dispatchers.get(&id).and_then(WeakRecipient::upgrade)
            {
                dispatcher.do_send(Granted);
            }
        }
        own
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.change(|shared| {
            shared.fairness.leave(self.id);
            shared.dispatchers.remove(&self.id);
        });
    }
}
