//! This module decides when the Claimer surveys. It does no I/O.

use std::time::{Duration, Instant};

/// Events that a survey saw and no claim took are another instance's, or wait behind one that is.
/// Nothing announces the end of that, so the Claimer surveys again this soon.
const RECHECK: Duration = Duration::from_millis(500);
/// Busy writers do not notify. So when the Claimer has caught up, it surveys again after each of
/// these waits.
const FOLLOW_UPS: [Duration; 3] =
    [Duration::from_millis(10), Duration::from_millis(20), Duration::from_millis(60)];

#[derive(Debug)]
pub(super) struct Surveys {
    /// This is `None` for `run --once`, which might never end if it waited for later events.
    poll: Option<Duration>,
    /// When the next survey is wanted.
    due: Option<Instant>,
    /// No page is read before this time, however soon one is wanted.
    not_before: Instant,
    is_running: bool,
    follow_ups_left: &'static [Duration],
    current: Survey,
}

/// How far a survey has got. It reads the destinations a page at a time.
#[derive(Debug, Default)]
struct Survey {
    next_page: Option<String>,
    took: Duration,
    found_work: bool,
}

impl Surveys {
    pub(super) fn new(poll: Option<Duration>, now: Instant) -> Self {
        Self {
            poll,
            due: Some(now),
            not_before: now,
            is_running: false,
            follow_ups_left: &[],
            current: Survey::default(),
        }
    }

    /// Asks for a survey after `wait` at the latest.
    pub(super) fn request(&mut self, wait: Duration, now: Instant) {
        if self.poll.is_some() || wait.is_zero() {
            let at = now + wait;
            self.due = Some(self.due.map_or(at, |due| due.min(at)));
        }
    }

    /// Notes that the claims have taken all the events that were known of.
    pub(super) fn caught_up(&mut self, now: Instant) {
        self.follow_ups_left = &FOLLOW_UPS;
        self.follow_up(now);
    }

    fn follow_up(&mut self, now: Instant) {
        if let Some((&wait, rest)) = self.follow_ups_left.split_first() {
            self.follow_ups_left = rest;
            self.request(wait, now);
        }
    }

    /// Returns when the next page is to be read.
    pub(super) fn next_at(&self) -> Option<Instant> {
        if self.is_running {
            None
        } else if self.current.next_page.is_some() {
            Some(self.not_before)
        } else {
            Some(self.not_before.max(self.due?))
        }
    }

    pub(super) fn is_due(&self, now: Instant) -> bool {
        self.next_at().is_some_and(|at| at <= now)
    }

    /// Whether every survey that was wanted by `now` has finished.
    pub(super) fn is_up_to_date(&self, now: Instant) -> bool {
        !self.is_running && self.current.next_page.is_none() && self.due.is_none_or(|due| due > now)
    }

    /// Notes that a page is being read, and returns where it starts. That is `None` for the first.
    pub(super) fn start(&mut self, now: Instant) -> Option<String> {
        self.is_running = true;
        if self.current.next_page.is_none() {
            self.due = self.poll.map(|poll| now + poll);
        }
        self.current.next_page.clone()
    }

    pub(super) fn finished(
        &mut self,
        next_page: Option<String>,
        found_work: bool,
        took: Duration,
        now: Instant,
    ) {
        self.is_running = false;
        // However often the Claimer is woken, surveys take a third of a connection's time at most.
        self.not_before = now + (took * 2).min(RECHECK);
        self.current.next_page = next_page;
        self.current.took += took;
        self.current.found_work |= found_work;
        if self.current.next_page.is_none() {
            let survey = std::mem::take(&mut self.current);
            if survey.found_work {
                self.request(RECHECK.max(survey.took * 20), now);
            }
            self.follow_up(now);
        }
    }

    pub(super) fn failed(&mut self, retry_at: Instant) {
        self.is_running = false;
        // A time in the past keeps the survey wanted, so the Claimer is not idle in the meantime.
        self.due = Some(self.not_before);
        self.not_before = retry_at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn run_once_does_not_survey_again_for_what_it_could_not_claim() {
        let now = Instant::now();
        for (poll, next) in [(Some(Duration::from_secs(5)), Some(now + RECHECK)), (None, None)] {
            let mut surveys = Surveys::new(poll, now);
            assert!(surveys.is_due(now));
            assert_eq!(surveys.start(now), None);
            surveys.request(Duration::from_secs(1), now);
            surveys.finished(None, true, Duration::ZERO, now);
            assert_eq!(surveys.next_at(), next);
            surveys.request(Duration::ZERO, now);
            assert_eq!(surveys.next_at(), Some(now));
        }
    }
}
