//! A long search or change reports how far it has got, so that a command can draw a bar.

use std::cell::RefCell;
use std::collections::BTreeMap;

use crate::handle::Admin;

/// How far a long job has got.
#[derive(Clone, Copy)]
pub struct Progress {
    pub done: u64,
    /// It may be an estimate.
    pub total: u64,
}

/// Adds up the progress of a job that runs on several databases at once.
#[derive(Default)]
pub(crate) struct TotalProgress(RefCell<BTreeMap<Option<String>, Progress>>);

impl TotalProgress {
    pub(crate) fn with<S>(&self, outbox: &Admin<S>, progress: Progress) -> Progress {
        let mut parts = self.0.borrow_mut();
        parts.insert(outbox.shard.as_ref().map(|shard| shard.name.clone()), progress);
        Progress {
            done: parts.values().map(|part| part.done).sum(),
            total: parts.values().map(|part| part.total).sum(),
        }
    }
}
