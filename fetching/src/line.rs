//! The fetches of one endpoint wait in a line. Only the first of them watches for the time when there may be events, so
//! what a look costs does not grow with their number.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use graphpg_events_outbox::Queue;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::timeout_at;

use crate::cursor::Cursor;

#[derive(Default)]
pub(crate) struct Line {
    /// When a take may next find something.
    due: watch::Sender<Option<Instant>>,
    first_place: tokio::sync::Mutex<()>,
    /// One fetch at a time takes, and one records results. So an endpoint needs two connections however many it runs.
    pub turn: tokio::sync::Mutex<Turn>,
    pub recording: tokio::sync::Mutex<()>,
    pub cursors: Mutex<HashMap<Queue, Cursor>>,
}

/// What one take leaves for the next.
#[derive(Default)]
pub(crate) struct Turn {
    pub count: usize,
    /// How long the last one has waited before looking at skipped events again.
    pub backoff: Duration,
}

impl Line {
    pub(crate) fn look_at(&self, at: Instant) {
        self.due.send_if_modified(|due| {
            let is_earlier = due.is_none_or(|due| at < due);
            if is_earlier {
                *due = Some(at);
            }
            is_earlier
        });
    }

    /// Forgets when to look, because the caller is about to.
    pub(crate) fn clear_due(&self) {
        self.due.send_if_modified(|due| due.take().is_some());
    }

    /// Waits to be first, and then until it is time to look. The caller must look, or else call [`Self::look_at`].
    pub(crate) async fn until_due(&self) {
        let _first = self.first_place.lock().await;
        let mut due = self.due.subscribe();
        loop {
            let at = *due.borrow_and_update();
            match at {
                Some(at) if at <= Instant::now() => return self.clear_due(),
                Some(at) => _ = timeout_at(at.into(), due.changed()).await,
                None => _ = due.changed().await,
            }
        }
    }

    /// Changes a queue's cursor, if it has one.
    pub(crate) fn tell_cursor(&self, queue: &Queue, change: impl FnOnce(&mut Cursor)) {
        self.cursors.lock().get_mut(queue).map(change);
    }
}
