//! This module decides when the Claimer surveys, and for which events. It does no I/O.
//!
//! A survey of all due events is slow when thousands of destinations have work, or when an old
//! snapshot keeps ended events in the indexes. New events must not wait for that. So while it is
//! slow, surveys are split: frequent ones look at recent events, and rare ones at the older events.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::store::{Ages, Since, SurveyPage, SurveyRequest};

/// Events that a survey saw and no claim took are another instance's, or wait behind one that is.
/// Nothing announces the end of that, so the Claimer surveys again this soon.
const RECHECK: Duration = Duration::from_millis(500);
/// Busy writers do not notify. So when the Claimer has caught up, it surveys again after each of
/// these waits.
const FOLLOW_UPS: [Duration; 3] =
    [Duration::from_millis(10), Duration::from_millis(20), Duration::from_millis(60)];
/// Surveys are split when one takes longer than this, and joined when one takes half of it.
const SLOW_SURVEY: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub(super) struct Surveys {
    /// This is `None` for `run --once`, which might never end if it waited for later events.
    poll: Option<Duration>,
    /// The surveys of all events, or of the recent ones.
    frequent: Series,
    /// While surveys are split, those of the older events.
    older: Option<Series>,
    follow_ups_left: &'static [Duration],
}

/// Surveys that run one after another.
#[derive(Debug)]
struct Series {
    /// When the next survey is wanted.
    due: Option<Instant>,
    /// No page is read before this time, however soon one is wanted.
    not_before: Instant,
    is_running: bool,
    current: Option<Survey>,
}

/// How far a survey has got. It reads the destinations a page at a time.
#[derive(Debug)]
struct Survey {
    wanted_at: Instant,
    next_page: SurveyRequest,
    took: Duration,
    found_work: bool,
}

impl Surveys {
    pub(super) fn new(poll: Option<Duration>, now: Instant) -> Self {
        Self { poll, frequent: Series::new(now), older: None, follow_ups_left: &[] }
    }

    /// Asks for a survey after `wait` at the latest.
    pub(super) fn request(&mut self, wait: Duration, now: Instant) {
        if self.poll.is_some() || wait.is_zero() {
            self.frequent.request(now + wait);
            if let Some(older) = &mut self.older {
                older.request(now + wait);
            }
        }
    }

    /// Notes that the claims have taken all the events that were known of.
    pub(super) fn caught_up(&mut self, now: Instant) {
        self.follow_ups_left = &FOLLOW_UPS;
        self.follow_up(now);
    }

    /// Returns how far back a claim must look for what waited behind an event that was pending since
    /// this time. While surveys are split, it may leave any stragglers to the older ones.
    pub(super) fn since(&self, pending_since: DateTime<Utc>) -> Since {
        match self.older {
            Some(_) => Since::Time(pending_since - Ages::MOST_RECENT_AGE),
            None => Since::Start,
        }
    }

    /// Returns when the next page is to be read.
    pub(super) fn next_at(&self) -> Option<Instant> {
        let older = self.older.as_ref().and_then(Series::next_at);
        self.frequent.next_at().into_iter().chain(older).min()
    }

    /// Whether every survey that was wanted by `now` has finished. `run --once` never splits them.
    pub(super) fn is_up_to_date(&self, now: Instant) -> bool {
        let Series { current, due, .. } = &self.frequent;
        current.is_none() && due.is_none_or(|due| due > now)
    }

    /// Returns a page that is to be read now, if any. Its end must be reported.
    pub(super) fn start(&mut self, now: Instant) -> Option<SurveyRequest> {
        let next_poll = self.poll.map(|poll| now + poll);
        let ages = if self.older.is_some() { Ages::Recent } else { Ages::All };
        let frequent = self.frequent.start(ages, next_poll, now);
        frequent.or_else(|| self.older.as_mut()?.start(Ages::Older, next_poll, now))
    }

    pub(super) fn finished(
        &mut self,
        ages: Ages,
        page: &SurveyPage,
        found_work: bool,
        took: Duration,
        now: Instant,
    ) {
        if let Some(wait) = page.next_due_in {
            self.request(wait, now);
        }
        let poll = self.poll;
        let series = self.series(ages);
        let Some(survey) = series.finish_page(page.next.clone(), found_work, took, now) else {
            return;
        };
        let Some(poll) = poll else { return };
        if survey.found_work {
            series.request(now + RECHECK.max(survey.took * 20));
        }
        let has_more_to_take_in = page.next_due_in == Some(Duration::ZERO);
        // An event may have been too young for the last older survey, and too old for this late one.
        let is_late = now > survey.wanted_at + (Ages::MOST_RECENT_AGE - Ages::LEAST_OLDER_AGE);
        match ages {
            Ages::Older if survey.took < SLOW_SURVEY / 2 => {
                self.older = None;
                self.frequent.request(now);
            }
            Ages::Older if has_more_to_take_in => {}
            Ages::Older => {
                series.not_before = series.not_before.max(now + (survey.took * 20).min(poll));
            }
            Ages::All if survey.took > SLOW_SURVEY => {
                self.older = Some(Series::new(now));
                self.follow_up(now);
            }
            Ages::Recent if is_late => {
                self.series(Ages::Older).request(now);
                self.follow_up(now);
            }
            Ages::All | Ages::Recent => self.follow_up(now),
        }
    }

    pub(super) fn failed(&mut self, ages: Ages, retry_at: Instant) {
        let series = self.series(ages);
        series.is_running = false;
        series.not_before = retry_at;
    }

    fn follow_up(&mut self, now: Instant) {
        if let Some((&wait, rest)) = self.follow_ups_left.split_first() {
            self.follow_ups_left = rest;
            self.request(wait, now);
        }
    }

    fn series(&mut self, ages: Ages) -> &mut Series {
        match &mut self.older {
            Some(older) if ages == Ages::Older => older,
            _ => &mut self.frequent,
        }
    }
}

impl Series {
    fn new(now: Instant) -> Self {
        Self { due: Some(now), not_before: now, is_running: false, current: None }
    }

    fn request(&mut self, at: Instant) {
        self.due = Some(self.due.map_or(at, |due| due.min(at)));
    }

    fn next_at(&self) -> Option<Instant> {
        if self.is_running {
            None
        } else if self.current.is_some() {
            Some(self.not_before)
        } else {
            Some(self.not_before.max(self.due?))
        }
    }

    fn start(
        &mut self,
        ages: Ages,
        next_poll: Option<Instant>,
        now: Instant,
    ) -> Option<SurveyRequest> {
        if self.next_at()? > now {
            return None;
        }
        self.is_running = true;
        let survey = self.current.get_or_insert_with(|| {
            let wanted_at = self.due.unwrap_or(now);
            self.due = next_poll;
            let next_page = SurveyRequest { ages, after: None };
            Survey { wanted_at, next_page, took: Duration::ZERO, found_work: false }
        });
        Some(survey.next_page.clone())
    }

    /// Returns the survey if that was its last page.
    fn finish_page(
        &mut self,
        next: Option<String>,
        found_work: bool,
        took: Duration,
        now: Instant,
    ) -> Option<Survey> {
        self.is_running = false;
        // However often the Claimer is woken, surveys take a third of a connection's time at most.
        self.not_before = now + (took * 2).min(RECHECK);
        let survey = self.current.as_mut()?;
        survey.next_page.after = next;
        survey.took += took;
        survey.found_work |= found_work;
        self.current.take_if(|survey| survey.next_page.after.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLL: Duration = Duration::from_secs(5);

    /// Runs the next survey, which finds work and takes this long. Returns which events it was for.
    fn run(surveys: &mut Surveys, took: Duration, now: Instant) -> Option<Ages> {
        let ages = surveys.start(now)?.ages;
        surveys.finished(ages, &SurveyPage::default(), true, took, now);
        Some(ages)
    }

    #[test]
    fn run_once_does_not_survey_again_for_what_it_could_not_claim() {
        let now = Instant::now();
        for (poll, next) in [(Some(POLL), Some(now + RECHECK)), (None, None)] {
            let mut surveys = Surveys::new(poll, now);
            assert_eq!(run(&mut surveys, Duration::ZERO, now), Some(Ages::All));
            surveys.request(Duration::from_secs(1), now);
            assert_eq!(surveys.next_at(), next);
            surveys.request(Duration::ZERO, now);
            assert_eq!(surveys.next_at(), Some(now));
        }
    }

    #[test]
    fn surveys_are_split_for_as_long_as_they_are_slow() {
        let (slow, mut now) = (Duration::from_millis(100), Instant::now());
        let mut surveys = Surveys::new(Some(POLL), now);
        assert_eq!(run(&mut surveys, slow, now), Some(Ages::All));
        assert_eq!(run(&mut surveys, slow, now), Some(Ages::Older));

        now += Duration::from_secs(1);
        surveys.request(Duration::ZERO, now);
        assert_eq!(run(&mut surveys, Duration::ZERO, now), Some(Ages::Recent));
        assert_eq!(run(&mut surveys, Duration::ZERO, now), None);

        now += POLL;
        let runs = [(); 3].map(|()| run(&mut surveys, Duration::ZERO, now));
        assert_eq!(runs, [Ages::Recent, Ages::Older, Ages::All].map(Some));
    }

    #[test]
    fn what_a_late_survey_of_recent_events_may_have_missed_is_left_to_an_older_one() {
        let (slow, nothing) = (SLOW_SURVEY * 2, SurveyPage::default());
        for (delay, next) in [(slow, None), (Ages::MOST_RECENT_AGE, Some(Ages::Older))] {
            let mut now = Instant::now();
            let mut surveys = Surveys::new(Some(POLL), now);
            assert_eq!(run(&mut surveys, slow, now), Some(Ages::All));

            now += slow * 2;
            surveys.request(Duration::ZERO, now);
            let started = [(); 2].map(|()| surveys.start(now).unwrap().ages);
            assert_eq!(started, [Ages::Recent, Ages::Older]);
            surveys.finished(Ages::Older, &nothing, false, slow, now + slow);
            surveys.finished(Ages::Recent, &nothing, false, delay, now + delay);
            assert_eq!(surveys.start(now + POLL / 2).map(|request| request.ages), next);
        }
    }
}
