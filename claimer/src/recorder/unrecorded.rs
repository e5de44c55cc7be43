//! These are the outcomes that the Recorder has yet to record, and the times at which to try.

use std::time::Instant;

use super::entry::Entry;
use super::messages::RecorderState;

const LARGEST_BATCH: usize = 2000;

#[derive(Default)]
pub(super) struct Unrecorded {
    waiting: Vec<Entry>,
    waiting_due: Option<Instant>,
    /// Another transaction has locked these outcomes' rows. They are kept apart, so that the others
    /// do not each pay for meeting the lock.
    locked: Vec<Entry>,
    locked_due: Option<Instant>,
    /// How many outcomes the running statement has.
    recording: usize,
}

impl Unrecorded {
    /// Adds outcomes that are to be recorded by this time.
    pub(super) fn add(&mut self, due: Instant, entries: impl Iterator<Item = Entry>) {
        self.waiting.extend(entries);
        if !self.waiting.is_empty() {
            self.waiting_due = Some(self.waiting_due.map_or(due, |earlier| earlier.min(due)));
        }
    }

    /// Puts back the outcomes of a write that failed.
    pub(super) fn retry_at(&mut self, due: Instant, entries: Vec<Entry>) {
        self.waiting.extend(entries);
        self.waiting_due = Some(due);
    }

    pub(super) fn keep_locked(&mut self, due: Instant, entries: Vec<Entry>) {
        self.locked.extend(entries);
        self.locked_due.get_or_insert(due);
    }

    /// Returns when the next batch is to be written.
    pub(super) fn due(&self) -> Option<Instant> {
        self.waiting_due.into_iter().chain(self.locked_due).min()
    }

    /// Takes the next batch. Whatever does not fit is due as soon as the batch has been written.
    pub(super) fn take_batch(&mut self, now: Instant) -> Vec<Entry> {
        if self.locked_due.take_if(|due| *due <= now).is_some() {
            self.waiting.append(&mut self.locked);
        }
        self.recording = self.waiting.len().min(LARGEST_BATCH);
        let batch = self.waiting.drain(..self.recording).collect();
        self.waiting_due = if self.waiting.is_empty() { None } else { Some(now) };
        batch
    }

    pub(super) fn end_batch(&mut self) {
        self.recording = 0;
    }

    pub(super) fn locked(&self) -> usize {
        self.locked.len()
    }

    pub(super) fn state(&self) -> RecorderState {
        RecorderState { waiting: self.waiting.len(), recording: self.recording }
    }
}
