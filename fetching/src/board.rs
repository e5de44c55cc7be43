//! The board is where an instance's fetches and its actors meet. It outlives a reload.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use actix::Recipient;
use chrono::{DateTime, Utc};
use graphpg_events_outbox::messages::Recorded;
use graphpg_events_outbox::{Destination, EndpointId, Outcome, Queue};
use parking_lot::Mutex;

use crate::cursor::Cursor;
use crate::line::Line;

#[derive(Clone, Default)]
pub struct Board(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    lines: HashMap<EndpointId, Arc<Line>>,
    /// Whether a deadline may have begun to run since the Timekeeper last asked.
    has_new_deadlines: bool,
    claimer: Option<Recipient<Recorded>>,
}

impl Board {
    /// Has this Claimer count the outcomes that fetches record from now on.
    pub fn count_with(&self, claimer: Recipient<Recorded>) {
        self.0.lock().claimer = Some(claimer);
    }

    /// Says that a queue has pending events from this time on.
    pub fn announce(&self, queue: &Queue, from: DateTime<Utc>) {
        let mut state = self.0.lock();
        state.has_new_deadlines = true;
        if let Destination::Endpoint(id) = &queue.destination
            && let Some(line) = state.lines.get(id)
        {
            line.tell_cursor(queue, |cursor| cursor.rewind(from));
            line.look_at(Instant::now());
        }
    }

    pub(crate) fn line(&self, id: &EndpointId) -> Arc<Line> {
        self.0.lock().lines.entry(id.clone()).or_default().clone()
    }

    pub(crate) fn count(&self, recorded: Vec<Outcome>) {
        if let Some(claimer) = self.0.lock().claimer.as_ref().filter(|_| !recorded.is_empty()) {
            claimer.do_send(Recorded(recorded));
        }
    }

    pub(crate) fn note_new_deadline(&self) {
        self.0.lock().has_new_deadlines = true;
    }

    pub(crate) fn take_new_deadlines(&self) -> bool {
        std::mem::take(&mut self.0.lock().has_new_deadlines)
    }

    /// Forgets the lines that no fetch uses, unless they have a cursor for the next.
    pub(crate) fn forget_idle_lines(&self) {
        self.0.lock().lines.retain(|_, line| {
            Arc::strong_count(line) > 1 || line.cursors.lock().values().any(Cursor::is_valid)
        });
    }
}
