//! A destination's pace says how long its requests take. The rules for sharing slots depend on it.

use std::time::{Duration, Instant};

use graphpg_events_outbox::{Attempt, Ending};

/// A destination whose replies take this long is slow.
const SLOW_REPLY: Duration = Duration::from_millis(500);
/// A quick destination is forgiven one slow moment in this many quick replies.
const REPLIES_PER_OUTLIER: u8 = 10;
/// One slot in this many is kept spare, for a tenant that holds none.
pub(super) const SLOTS_PER_SPARE: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Quick,
    /// No request to it has ended yet, so it may turn out to have any pace.
    New,
    Slow,
    /// Its latest request timed out.
    Silent,
}

pub(super) struct Rule {
    pub pace: Pace,
    /// A slot that is not spare goes to the pace that holds the fewest for its weight.
    pub weight: usize,
    /// Whether a tenant that holds no slot may take a spare one.
    pub may_take_spare: bool,
    /// Whether the pace's destinations together must leave half of the slots to others.
    pub leaves_half: bool,
    /// Whether every other slot goes to the tenant that began to wait last. Otherwise a tenant that
    /// comes after a crowd would wait until each of the crowd had shown its pace.
    pub favours_latest: bool,
}

#[rustfmt::skip]
pub(super) const RULES: [Rule; 4] = [
    Rule { pace: Pace::Quick,  weight: 4, may_take_spare: true,  leaves_half: false, favours_latest: false },
    Rule { pace: Pace::New,    weight: 2, may_take_spare: true,  leaves_half: true,  favours_latest: true  },
    Rule { pace: Pace::Slow,   weight: 2, may_take_spare: false, leaves_half: false, favours_latest: false },
    Rule { pace: Pace::Silent, weight: 1, may_take_spare: false, leaves_half: true,  favours_latest: false },
];

/// What a destination's requests have shown of it.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Replies {
    /// An average in which each request counts as much as all the earlier ones together.
    pub usual_time: Option<Duration>,
    has_timed_out: bool,
    /// When the slow reply that was forgiven came, and how many quick ones have followed it.
    outlier: Option<(Instant, u8)>,
}

impl Replies {
    pub(super) fn add(&mut self, attempt: &Attempt) {
        if attempt.ending != Ending::OurFault && !self.is_outlier(attempt) {
            let earlier = self.usual_time.unwrap_or(attempt.duration);
            self.usual_time = Some((earlier + attempt.duration) / 2);
            self.has_timed_out = attempt.ending == Ending::TimedOut;
        }
    }

    /// One slow reply changes nothing for a quick destination, nor do the others that were in flight with it.
    fn is_outlier(&mut self, attempt: &Attempt) -> bool {
        if attempt.duration < SLOW_REPLY {
            let counted = self.outlier.map(|(at, replies)| (at, replies + 1));
            self.outlier = counted.filter(|(_, replies)| *replies < REPLIES_PER_OUTLIER);
            return false;
        }
        self.pace() == Pace::Quick
            && attempt.ending != Ending::TimedOut
            && attempt.started < self.outlier.get_or_insert((attempt.ended_at(), 0)).0
    }

    pub(super) fn pace(&self) -> Pace {
        match self.usual_time {
            None => Pace::New,
            Some(_) if self.has_timed_out => Pace::Silent,
            Some(time) if time >= SLOW_REPLY => Pace::Slow,
            Some(_) => Pace::Quick,
        }
    }
}
