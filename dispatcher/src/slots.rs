//! A slot is the right to have one request in flight. [`Fairness`] decides who gets each slot of a
//! lane, and this file shares it between the Dispatchers' threads.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use actix::{Message, WeakRecipient};
use parking_lot::Mutex;

use crate::fairness::{Fairness, MemberId, Pace};

/// To a Dispatcher: another one's release has given it a slot.
#[derive(Message)]
#[rtype("()")]
pub(crate) struct SlotGranted;

#[derive(Clone)]
pub(crate) struct Slots(Arc<Mutex<Shared>>);

struct Shared {
    fairness: Fairness,
    dispatchers: HashMap<MemberId, WeakRecipient<SlotGranted>>,
}

/// One Dispatcher's access to its lane's slots. Each call returns how many slots the Dispatcher has
/// just been given. Dropping this frees every slot that it still holds.
pub(crate) struct Membership {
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

    pub(crate) fn join(
        &self,
        limit: Option<usize>,
        dispatcher: WeakRecipient<SlotGranted>,
    ) -> Membership {
        let mut shared = self.0.lock();
        let id = shared.fairness.join(limit, Instant::now());
        shared.dispatchers.insert(id, dispatcher);
        Membership { slots: self.clone(), id }
    }
}

impl Membership {
    /// Asks for a slot for each of `more` further events.
    pub(crate) fn want(&self, more: usize) -> usize {
        self.change(|shared| shared.fairness.want(self.id, more, Instant::now()))
    }

    /// Takes back that many of the requests for a slot.
    pub(crate) fn withdraw(&self, fewer: usize) -> usize {
        self.change(|shared| shared.fairness.withdraw(self.id, fewer))
    }

    /// Frees a slot. `pace` is that of the attempt made in it, if one was.
    pub(crate) fn release(&self, pace: Option<Pace>) -> usize {
        self.change(|shared| shared.fairness.release(self.id, pace, Instant::now()))
    }

    /// Makes a change, and gives out the slots that it allows. Other Dispatchers are told of theirs.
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
                dispatcher.do_send(SlotGranted);
            }
        }
        own
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.change(|shared| {
            shared.fairness.leave(self.id);
            shared.dispatchers.remove(&self.id);
        });
    }
}
