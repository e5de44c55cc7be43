//! This module decides when the Claimer searches for events. It does no I/O.
//!
//! A look finds the events of the transactions that have ended since the look before it, by comparing their
//! snapshots. A survey finds every queue that has pending events. One follows whenever the chain of looks is broken, as
//! at the start, and one each minute finds the events that a restore has brought or that were forgotten as far off.

use std::time::{Duration, Instant};

use graphpg_events_store::{Claim, ClaimReply};

const SURVEY_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Search {
    /// This is `None` for `run --once`, which might never end if it waited for later events.
    poll: Option<Duration>,
    seen: Option<String>,
    stamp: Option<i64>,
    looks: Series,
    surveys: Series,
    next_survey: Instant,
}

/// Statements that run one at a time.
#[derive(Debug, Default)]
struct Series {
    due: Option<Instant>,
    is_running: bool,
}

impl Series {
    fn request(&mut self, at: Instant) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    fn next_at(&self) -> Option<Instant> {
        self.due.filter(|_| !self.is_running)
    }

    fn start(&mut self, interval: Option<Duration>, now: Instant) -> bool {
        let is_due = self.next_at().is_some_and(|at| at <= now);
        if is_due {
            *self = Self { due: interval.map(|interval| now + interval), is_running: true };
        }
        is_due
    }
}

impl Search {
    pub(super) fn new(poll: Option<Duration>, now: Instant) -> Self {
        let looks = Series { due: Some(now), is_running: false };
        Self { poll, seen: None, stamp: None, looks, surveys: Series::default(), next_survey: now }
    }

    pub(super) fn request_look(&mut self, at: Instant) {
        self.looks.request(at);
    }

    pub(super) fn request_survey(&mut self) {
        self.surveys.request(self.next_survey);
    }

    /// If a look is due, returns the snapshot to start from.
    pub(super) fn start_look(&mut self, now: Instant) -> Option<Option<String>> {
        self.looks.start(self.poll, now).then(|| self.seen.clone())
    }

    /// Takes the end of any claim. It has no reply if it failed, and then the server may be another from now on.
    pub(super) fn claimed(&mut self, claim: &Claim, reply: Option<&ClaimReply>, now: Instant) {
        self.looks.is_running &= claim.look.is_none();
        let Some(reply) = reply else {
            self.seen = None;
            self.looks.request(now);
            return;
        };
        let mut is_broken =
            self.stamp.replace(reply.stamp) != Some(reply.stamp) || !reply.is_complete;
        if let Some(look) = &claim.look {
            self.seen = Some(reply.snapshot.clone());
            is_broken |= look.seen.is_none();
        }
        if is_broken {
            self.request_survey();
        }
    }

    /// Returns whether a survey is to start now.
    pub(super) fn start_survey(&mut self, now: Instant) -> bool {
        self.surveys.start(self.poll.map(|_| SURVEY_INTERVAL), now)
    }

    /// However often one is wanted, surveys that take less than a second leave the database alone for four fifths of the time.
    pub(super) fn end_survey(&mut self, took: Duration, now: Instant) {
        self.next_survey = now + 4 * took.min(Duration::from_secs(1));
        self.surveys = Series {
            due: self.surveys.due.map(|due| due.max(self.next_survey)),
            is_running: false,
        };
    }

    pub(super) fn next_times(&self) -> [Option<Instant>; 2] {
        [self.looks.next_at(), self.surveys.next_at()]
    }

    /// Whether no look or survey is running or wanted, which only ever holds for `run --once`.
    pub(super) fn is_finished(&self) -> bool {
        [&self.looks, &self.surveys].iter().all(|series| !series.is_running && series.due.is_none())
    }
}
