//! This file reads a standard cron expression, and translates it for the `cron` crate. That crate
//! takes six fields, counts Sunday as 1, and wants both day fields to match.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

const MONTH_NAMES: &[&str] =
    &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAY_NAMES: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

struct Field {
    name: &'static str,
    lowest: u32,
    highest: u32,
    /// Names for the values from `lowest` on.
    words: &'static [&'static str],
}

const MINUTE: Field = Field { name: "minute", lowest: 0, highest: 59, words: &[] };
const HOUR: Field = Field { name: "hour", lowest: 0, highest: 23, words: &[] };
const DAY: Field = Field { name: "day of the month", lowest: 1, highest: 31, words: &[] };
const MONTH: Field = Field { name: "month", lowest: 1, highest: 12, words: MONTH_NAMES };
const WEEKDAY: Field =
    Field { name: "day of the week", lowest: 0, highest: 7, words: WEEKDAY_NAMES };

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CronError {
    #[error(
        "it has {0} fields, and cron takes five: minute, hour, day of the month, month and day of the week"
    )]
    FieldCount(usize),
    #[error("the aliases are @hourly, @daily, @weekly, @monthly and @yearly")]
    Alias,
    #[error(
        "its {field} field `{text}` is invalid: use *, values from {lowest} to {highest}, rising ranges, /steps and lists"
    )]
    Field { field: &'static str, text: String, lowest: u32, highest: u32 },
    #[error("it can never fire: none of its months has that day of the month")]
    Never,
}

#[derive(Debug, Clone)]
pub(crate) struct Expression {
    /// A time matches if it matches any of these.
    pub schedules: Vec<cron::Schedule>,
    /// Whether the minute or the hour field starts with `*`.
    pub has_wildcard_time: bool,
}

pub(crate) fn parse(text: &str) -> Result<Expression, CronError> {
    let text = text.trim().to_lowercase();
    let parts: Vec<_> = expand_alias(&text)?.split_whitespace().collect();
    let [minute, hour, day, month, weekday] = parts[..] else {
        return Err(CronError::FieldCount(parts.len()));
    };
    let minutes = list(MINUTE.parse(minute)?);
    let hours = list(HOUR.parse(hour)?);
    let days = list(DAY.parse(day)?);
    let months = list(MONTH.parse(month)?);
    let weekdays = list(WEEKDAY.parse(weekday)?.into_iter().map(|weekday| weekday % 7 + 1));

    let translate = |days: &str, weekdays: &str| {
        format!("0 {minutes} {hours} {days} {months} {weekdays}").parse::<cron::Schedule>()
    };
    // When both day fields are restricted, standard cron fires on a day that matches either.
    let translations = if day.starts_with('*') || weekday.starts_with('*') {
        vec![translate(&days, &weekdays)]
    } else {
        vec![translate(&days, "*"), translate("*", &weekdays)]
    };
    let schedules: Vec<_> = translations.into_iter().flatten().filter(ever_fires).collect();
    if schedules.is_empty() {
        return Err(CronError::Never);
    }
    let has_wildcard_time = minute.starts_with('*') || hour.starts_with('*');
    Ok(Expression { schedules, has_wildcard_time })
}

fn expand_alias(text: &str) -> Result<&str, CronError> {
    match text {
        "@hourly" => Ok("0 * * * *"),
        "@daily" | "@midnight" => Ok("0 0 * * *"),
        "@weekly" => Ok("0 0 * * 0"),
        "@monthly" => Ok("0 0 1 * *"),
        "@yearly" | "@annually" => Ok("0 0 1 1 *"),
        _ if text.starts_with('@') => Err(CronError::Alias),
        _ => Ok(text),
    }
}

/// Writes values as a list for the `cron` crate, in order and with none twice.
fn list(values: impl IntoIterator<Item = u32>) -> String {
    let values: BTreeSet<_> = values.into_iter().collect();
    values.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

fn ever_fires(schedule: &cron::Schedule) -> bool {
    schedule.after(&chrono::DateTime::UNIX_EPOCH).next().is_some()
}

impl Field {
    /// The values that a field such as `1,10-20/5` stands for.
    fn parse(&self, text: &str) -> Result<Vec<u32>, CronError> {
        let mut values = Vec::new();
        for item in text.split(',') {
            let Some(item_values) = self.item(item) else {
                let Self { name, lowest, highest, .. } = *self;
                return Err(CronError::Field { field: name, text: text.into(), lowest, highest });
            };
            values.extend(item_values);
        }
        Ok(values)
    }

    /// The values of one item of a list, if it is valid.
    fn item(&self, item: &str) -> Option<Vec<u32>> {
        let (range, step) = match item.split_once('/') {
            None => (self.range(item)?, 1),
            // A single value with a step, such as `5/15`, runs on to the field's end.
            Some((range, step)) => match self.value(range) {
                Some(first) => (first..=self.highest, step.parse().ok()?),
                None => (self.range(range)?, step.parse().ok()?),
            },
        };
        if range.is_empty() || step == 0 {
            return None;
        }
        Some(range.step_by(step).collect())
    }

    /// Reads `*`, a range or a single value.
    fn range(&self, text: &str) -> Option<RangeInclusive<u32>> {
        if text == "*" {
            return Some(self.lowest..=self.highest);
        }
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let first = self.value(first)?;
        // Sunday is both 0 and 7, and in `fri-sun` it must be 7.
        if self.words == WEEKDAY_NAMES && last == "sun" && first > 0 {
            return Some(first..=7);
        }
        Some(first..=self.value(last)?)
    }

    /// Reads a number or a name.
    fn value(&self, text: &str) -> Option<u32> {
        for (word, value) in self.words.iter().zip(self.lowest..) {
            if *word == text {
                return Some(value);
            }
        }
        text.parse().ok().filter(|value| (self.lowest..=self.highest).contains(value))
    }
}
