//! This file finds a cron expression's occurrences, which are the instants at which it fires.
//!
//! An expression names wall times, the times that a clock in its zone shows. When the clocks change,
//! some wall times are skipped or happen twice. As in Vixie cron, a fixed time then still fires once,
//! and an expression whose minute or hour starts with `*` follows the clock.

use chrono::{DateTime, NaiveDateTime, TimeDelta, Utc};
use chrono_tz::Tz;

use crate::expression::{self, CronError, Expression};
use crate::zone::{OffsetsAround, ZoneRules};

const MINUTE: TimeDelta = TimeDelta::minutes(1);
/// A change of this size is not daylight saving time, and even a fixed time follows it.
const LARGE_SHIFT: TimeDelta = TimeDelta::hours(3);

#[derive(Debug, Clone)]
pub struct Cron {
    /// The expression as it was written.
    pub text: String,
    expression: Expression,
    zone: Tz,
}

impl Cron {
    pub fn new(text: &str, zone: Tz) -> Result<Self, CronError> {
        Ok(Self { text: text.into(), expression: expression::parse(text)?, zone })
    }

    pub fn zone(&self) -> Tz {
        self.zone
    }

    /// A text that changes with the times at which this fires, but not with how they are spelled.
    /// It is stored, so a release that words it differently makes each schedule skip its catching up.
    pub fn definition(&self) -> String {
        let schedules: Vec<_> = self.expression.schedules.iter().map(ToString::to_string).collect();
        format!("{} in {}", schedules.join(" or "), self.zone.name())
    }

    /// The occurrences under these rules, which must be those of [`Self::zone`].
    pub fn occurrences<'a>(&'a self, rules: &'a ZoneRules) -> Occurrences<'a> {
        Occurrences { expression: &self.expression, rules }
    }
}

pub struct Occurrences<'a> {
    expression: &'a Expression,
    rules: &'a ZoneRules,
}

impl Occurrences<'_> {
    /// The first occurrence after a time.
    pub fn next(&self, after: DateTime<Utc>) -> Option<DateTime<Utc>> {
        // Around a clock change, wall times and instants are not in the same order. So the search
        // starts early, and goes on past its first find, by as much as the clocks change.
        let start = self.rules.wall_time(after);
        let mut wall = start - self.shift_near(start);
        let mut first: Option<DateTime<Utc>> = None;
        while let Some(next) = self.next_wall_time(wall) {
            if let Some(found) = first.map(|first| self.rules.wall_time(first))
                && next > found + self.shift_near(found)
            {
                break;
            }
            for occurrence in self.occurrences_at(next) {
                if occurrence > after && first.is_none_or(|first| occurrence < first) {
                    first = Some(occurrence);
                }
            }
            wall = next;
        }
        first
    }

    /// The last occurrence after `after` and no later than `until`.
    pub fn latest(&self, after: DateTime<Utc>, until: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let due_after = |time| self.next(time).filter(|occurrence| *occurrence <= until);
        // The search bisects, so that years of downtime cost no more than a few dozen steps.
        let mut latest = due_after(after)?;
        let mut none_after = until;
        while none_after - latest >= MINUTE {
            let middle = latest + (none_after - latest) / 2;
            match due_after(middle) {
                Some(occurrence) => latest = occurrence,
                None => none_after = middle,
            }
        }
        Some(latest)
    }

    /// How far the clocks change around a wall time, which is nearly always zero.
    fn shift_near(&self, wall: NaiveDateTime) -> TimeDelta {
        let OffsetsAround { before, after } = self.rules.offsets_around(wall);
        (after - before).abs()
    }

    /// The `cron` crate is given the wall time as if it were UTC, where no time is skipped or repeated.
    fn next_wall_time(&self, after: NaiveDateTime) -> Option<NaiveDateTime> {
        let schedules = self.expression.schedules.iter();
        let next =
            schedules.filter_map(|schedule| schedule.after(&after.and_utc()).next()).min()?;
        Some(next.naive_utc())
    }

    /// The instants at which a matching wall time fires.
    fn occurrences_at(&self, wall: NaiveDateTime) -> Vec<DateTime<Utc>> {
        let instants = self.rules.instants(wall);
        if self.expression.has_wildcard_time || self.shift_near(wall) >= LARGE_SHIFT {
            return instants;
        }
        match instants.first() {
            Some(&first) => vec![first],
            None => Vec::from_iter(self.end_of_gap(wall)),
        }
    }

    /// The first minute that exists after a wall time that the clocks skip.
    fn end_of_gap(&self, skipped: NaiveDateTime) -> Option<DateTime<Utc>> {
        (1..=LARGE_SHIFT.num_minutes()).find_map(|minutes| {
            self.rules.instants(skipped + TimeDelta::minutes(minutes)).first().copied()
        })
    }
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, Timelike};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn time(text: &str) -> DateTime<Utc> {
        format!("{text}:00Z").parse().unwrap()
    }

    fn occurrences(text: &str, zone: Tz, after: &str, count: usize) -> String {
        let (cron, rules) = (Cron::new(text, zone).unwrap(), ZoneRules::compiled(zone));
        let cron = cron.occurrences(&rules);
        let occurrences =
            std::iter::successors(cron.next(time(after)), |&occurrence| cron.next(occurrence))
                .take(count);
        occurrences
            .map(|occurrence| {
                format!(
                    "{:02}-{:02} {:02}:{:02}",
                    occurrence.month(),
                    occurrence.day(),
                    occurrence.hour(),
                    occurrence.minute()
                )
            })
            .collect::<Vec<_>>()
            .join(", ")
    }

    #[test]
    fn days_have_their_standard_meaning() {
        // 2026-12-03 is a Thursday.
        let next = |text| occurrences(text, Tz::UTC, "2026-12-03T12:00", 3);
        assert_eq!(next("0 9 * * 1-5"), "12-04 09:00, 12-07 09:00, 12-08 09:00");
        for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 * * SUN", "@weekly"] {
            assert_eq!(next(sunday), "12-06 00:00, 12-13 00:00, 12-20 00:00");
        }
        assert_eq!(next("0 0 13 * 5"), "12-04 00:00, 12-11 00:00, 12-13 00:00");
        assert_eq!(next("0 0 */2 * fri"), "12-11 00:00, 12-25 00:00, 01-01 00:00");
        assert_eq!(next("0 0 * * fri-sun"), "12-04 00:00, 12-05 00:00, 12-06 00:00");
        assert_eq!(next("0 0 30 feb mon"), "02-01 00:00, 02-08 00:00, 02-15 00:00");
    }

    #[test]
    fn a_fixed_time_fires_once_on_the_day_of_a_clock_change() {
        let berlin = |text, after, count| occurrences(text, Tz::Europe__Berlin, after, count);
        assert_eq!(
            berlin("30 2 * * *", "2027-03-27T00:00", 3),
            "03-27 01:30, 03-28 01:00, 03-29 00:30"
        );
        assert_eq!(
            berlin("30 2 * * *", "2027-10-30T00:00", 3),
            "10-30 00:30, 10-31 00:30, 11-01 01:30"
        );
    }

    #[test]
    fn every_hour_keeps_its_pace_through_a_clock_change() {
        let berlin = |after| occurrences("30 * * * *", Tz::Europe__Berlin, after, 3);
        assert_eq!(berlin("2027-03-28T00:00"), "03-28 00:30, 03-28 01:30, 03-28 02:30");
        assert_eq!(berlin("2027-10-31T00:00"), "10-31 00:30, 10-31 01:30, 10-31 02:30");
    }

    #[test]
    fn a_wildcard_minute_follows_the_clock_through_a_change() {
        let berlin = |after, count| occurrences("*/30 2 * * *", Tz::Europe__Berlin, after, count);
        assert_eq!(berlin("2027-03-27T12:00", 2), "03-29 00:00, 03-29 00:30");
        assert_eq!(
            berlin("2027-10-30T12:00", 5),
            "10-31 00:00, 10-31 00:30, 10-31 01:00, 10-31 01:30, 11-01 01:00"
        );
    }

    #[test]
    fn a_fixed_time_is_not_made_up_for_after_a_large_change() {
        // Samoa went from 29 to 31 December.
        let samoa = occurrences("0 9 * * *", Tz::Pacific__Apia, "2011-12-29T00:00", 2);
        assert_eq!(samoa, "12-29 19:00, 12-30 19:00");
    }

    #[test]
    fn mistakes_name_their_field() {
        let error = |text| Cron::new(text, Tz::UTC).unwrap_err();
        assert_eq!(error("0 0 0 * * *"), CronError::FieldCount(6));
        assert_eq!(error("0 0 30 2 *"), CronError::Never);
        assert_eq!(error("@reboot"), CronError::Alias);
        for (text, name) in [
            ("60 * * * *", "minute"),
            ("* 5-2 * * *", "hour"),
            ("* * * */0 *", "month"),
            ("* * * * 8", "day of the week"),
        ] {
            assert!(
                matches!(error(text), CronError::Field { field, .. } if field == name),
                "{text}"
            );
        }
    }

    /// One field of an expression, and the values that its text stands for.
    #[derive(Debug)]
    struct Field {
        text: String,
        values: Vec<u32>,
    }

    fn field(lowest: u32, highest: u32) -> impl Strategy<Value = Field> {
        (0..5, lowest..=highest, lowest..=highest, 1..6usize).prop_map(move |(kind, a, b, step)| {
            let (a, b) = (a.min(b), a.max(b));
            let (text, values) = match kind {
                0 | 1 => ("*".into(), (lowest..=highest).collect()),
                2 => (format!("*/{step}"), (lowest..=highest).step_by(step).collect()),
                3 => (format!("{b},{a}"), vec![a, b]),
                _ => (format!("{a}-{b}/{step}"), (a..=b).step_by(step).collect()),
            };
            Field { text, values }
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn occurrences_agree_with_a_minute_by_minute_matcher(
            minute in field(0, 59), hour in field(0, 23), day in field(1, 31), month in field(1, 12), weekday in field(0, 7),
            start in 0..4 * 365 * 24 * 60,
        ) {
            let matches = |time: &DateTime<Utc>| {
                let by_day = day.values.contains(&time.day());
                let by_weekday = weekday.values.iter().any(|value| value % 7 == time.weekday().num_days_from_sunday());
                let both_restricted = !day.text.starts_with('*') && !weekday.text.starts_with('*');
                minute.values.contains(&time.minute()) && hour.values.contains(&time.hour()) && month.values.contains(&time.month())
                    && if both_restricted { by_day || by_weekday } else { by_day && by_weekday }
            };
            let after = time("2026-01-01T00:00") + MINUTE * start;
            let until = after + TimeDelta::days(20);
            let expected: Vec<_> = (1..=20 * 24 * 60).map(|minutes| after + MINUTE * minutes).filter(matches).collect();
            let cron = Cron::new(&[&*minute.text, &hour.text, &day.text, &month.text, &weekday.text].join(" "), Tz::UTC).ok();
            let rules = ZoneRules::compiled(Tz::UTC);
            let cron = cron.as_ref().map(|cron| cron.occurrences(&rules));
            prop_assert_eq!(cron.as_ref().and_then(|cron| cron.next(after)).filter(|occurrence| *occurrence <= until), expected.first().copied());
            prop_assert_eq!(cron.and_then(|cron| cron.latest(after, until)), expected.last().copied());
        }
    }
}
