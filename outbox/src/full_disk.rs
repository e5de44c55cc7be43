//! This file remembers that the database has refused a write for lack of disk space.
//!
//! Such a database still answers a probe's query, and even small writes that fit its pages. So only
//! the actors' own failures show that the engine cannot work.

use std::error::Error;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_postgres::error::{DbError, SqlState};

use crate::metric;

/// An actor tries again sooner than this, so a disk that stays full is not forgotten.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

static LAST_REFUSAL: Mutex<Option<Instant>> = Mutex::new(None);

/// Whether an actor of this process has lately failed because the database's disk was full.
pub fn is_disk_full() -> bool {
    LAST_REFUSAL.lock().is_some_and(|at| at.elapsed() < REMEMBERED_FOR)
}

/// Remembers an actor's error, if a full disk caused it.
pub(crate) fn note(error: &dyn Error) {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let refusal = causes.find_map(|cause| cause.downcast_ref::<DbError>());
    // Readiness follows the home alone.
    if !metric::is_of_shard()
        && refusal.is_some_and(|refusal| *refusal.code() == SqlState::DISK_FULL)
    {
        *LAST_REFUSAL.lock() = Some(Instant::now());
    }
}
