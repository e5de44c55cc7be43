//! Deciding when to look for destinations with work. No I/O.

use std::time::{Duration, Instant};

/// Events that were seen but not claimed are another instance's, or wait behind one. Nothing
/// announces the end of that, so look again this soon.
const RECHECK: Duration = Duration::from_millis(500);
/// Busy writers do not notify, so having run dry the Claimer looks again after each of these.
const FOLLOW_UPS: [Duration; 3] =
    [Duration::from_millis(60), Duration::from_millis(20), Duration::from_millis(10)];

#[derive(Debug)]
pub(crate) struct Surveys {
    /// None in a single pass. That looks only for what is due already, or it might never end.
    poll: Option<Duration>,
    due: Option<Instant>,
    not_before: Instant,
    is_running: bool,
    follow_ups: usize,
    pass: Pass,
}

/// A pass through all destinations, a page at a time.
#[derive(Debug, Default)]
struct Pass {
    next_page: Option<String>,
    took: Duration,
    found_work: bool,
}

impl Surveys {
    pub(crate) fn new(poll: Option<Duration>, now: Instant) -> Self {
        Self {
            poll,
            due: Some(now),
            not_before: now,
            is_running: false,
            follow_ups: 0,
            pass: Pass::default(),
        }
    }

    pub(crate) fn request(&mut self, wait: Duration, now: Instant) {
        if self.poll.is_some() || wait.is_zero() {
            self.due = self.due.into_iter().chain([now + wait]).min();
        }
    }

    pub(crate) fn ran_dry(&mut self, now: Instant) {
        self.follow_ups = FOLLOW_UPS.len();
        self.follow_up(now);
    }

    fn follow_up(&mut self, now: Instant) {
        if let Some(left) = self.follow_ups.checked_sub(1) {
            self.follow_ups = left;
            self.request(FOLLOW_UPS[left], now);
        }
    }

    pub(crate) fn next_at(&self) -> Option<Instant> {
        let at = if self.pass.next_page.is_some() {
            self.not_before
        } else {
            self.not_before.max(self.due?)
        };
        (!self.is_running).then_some(at)
    }

    /// Whether everything that had been announced by `now` has been looked for.
    pub(crate) fn is_current(&self, now: Instant) -> bool {
        !self.is_running && self.pass.next_page.is_none() && self.due.is_none_or(|due| due > now)
    }

    /// If a page is due, where it starts.
    pub(crate) fn start(&mut self, now: Instant) -> Option<Option<String>> {
        self.next_at().filter(|at| *at <= now)?;
        self.is_running = true;
        if self.pass.next_page.is_none() {
            self.due = self.poll.map(|poll| now + poll);
        }
        Some(self.pass.next_page.clone())
    }

    pub(crate) fn finished(
        &mut self,
        next_page: Option<String>,
        found_work: bool,
        took: Duration,
        now: Instant,
    ) {
        self.is_running = false;
        // However often it is woken, looking takes a third of a connection's time at most.
        self.not_before = now + (took * 2).min(RECHECK);
        self.pass = Pass {
            next_page,
            took: self.pass.took + took,
            found_work: self.pass.found_work || found_work,
        };
        if self.pass.next_page.is_none() {
            let pass = std::mem::take(&mut self.pass);
            if pass.found_work {
                self.request(RECHECK.max(pass.took * 20), now);
            }
            self.follow_up(now);
        }
    }

    pub(crate) fn failed(&mut self, retry_at: Instant) {
        (self.is_running, self.due, self.not_before) = (false, Some(self.not_before), retry_at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_pass_does_not_look_again_at_what_it_could_not_claim() {
        let now = Instant::now();
        for (poll, next) in [(Some(Duration::from_secs(5)), Some(now + RECHECK)), (None, None)] {
            let mut surveys = Surveys::new(poll, now);
            assert_eq!(surveys.start(now), Some(None));
            surveys.request(Duration::from_secs(1), now);
            surveys.finished(None, true, Duration::ZERO, now);
            assert_eq!(surveys.next_at(), next);
            surveys.request(Duration::ZERO, now);
            assert_eq!(surveys.next_at(), Some(now));
        }
    }
}
