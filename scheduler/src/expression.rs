//! Standard cron expressions, translated for the `cron` crate. That takes six fields, counts
//! Sunday as 1, and wants both day fields to match.

use std::collections::BTreeSet;

const MONTHS: &[&str] =
    &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: &[&str] = &["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

struct Field {
    name: &'static str,
    lowest: u32,
    highest: u32,
    /// Names for the values from `lowest` on.
    words: &'static [&'static str],
}

const FIELDS: [Field; 5] = [
    Field { name: "minute", lowest: 0, highest: 59, words: &[] },
    Field { name: "hour", lowest: 0, highest: 23, words: &[] },
    Field { name: "day of the month", lowest: 1, highest: 31, words: &[] },
    Field { name: "month", lowest: 1, highest: 12, words: MONTHS },
    Field { name: "day of the week", lowest: 0, highest: 7, words: WEEKDAYS },
];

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

pub(crate) struct Expression {
    /// A time matches if it matches any of these.
    pub schedules: Vec<cron::Schedule>,
    pub every_hour: bool,
}

pub(crate) fn parse(text: &str) -> Result<Expression, CronError> {
    let text = text.trim().to_lowercase();
    let text = match text.as_str() {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        other if other.starts_with('@') => return Err(CronError::Alias),
        other => other,
    };
    let parts: Vec<_> = text.split_whitespace().collect();
    let [_, hour, day, _, weekday] = parts[..] else {
        return Err(CronError::FieldCount(parts.len()));
    };
    let list = |index: usize, renumber: fn(u32) -> u32| {
        let (field, text) = (&FIELDS[index], parts[index]);
        let Field { name, lowest, highest, .. } = *field;
        let values = field.values(text).ok_or_else(|| CronError::Field {
            field: name,
            text: text.into(),
            lowest,
            highest,
        })?;
        let values: BTreeSet<_> = values.into_iter().map(renumber).collect();
        Ok(values.iter().map(u32::to_string).collect::<Vec<_>>().join(","))
    };
    let same = |value| value;
    let (minutes, hours, days, months) =
        (list(0, same)?, list(1, same)?, list(2, same)?, list(3, same)?);
    let weekdays = list(4, |weekday| weekday % 7 + 1)?;

    let day_rules = match day.starts_with('*') || weekday.starts_with('*') {
        true => vec![(&*days, &*weekdays)],
        false => vec![(&*days, "*"), ("*", &*weekdays)],
    };
    let schedules = day_rules.into_iter().filter_map(|(days, weekdays)| {
        format!("0 {minutes} {hours} {days} {months} {weekdays}").parse().ok()
    });
    let fires =
        |schedule: &cron::Schedule| schedule.after(&chrono::DateTime::UNIX_EPOCH).next().is_some();
    let schedules: Vec<_> = schedules.filter(fires).collect();
    if schedules.is_empty() {
        Err(CronError::Never)
    } else {
        Ok(Expression { schedules, every_hour: hour.starts_with('*') })
    }
}

impl Field {
    fn values(&self, text: &str) -> Option<Vec<u32>> {
        let mut values = Vec::new();
        for item in text.split(',') {
            let (range, step) = match item.split_once('/') {
                Some((range, step)) => (range, Some(step.parse().ok().filter(|&step| step > 0)?)),
                None => (item, None),
            };
            let (first, last) = match range.split_once('-') {
                _ if range == "*" => (self.lowest, self.highest),
                Some((first, "sun")) if self.words == WEEKDAYS && self.value(first)? > 0 => {
                    (self.value(first)?, 7)
                }
                Some((first, last)) => (self.value(first)?, self.value(last)?),
                None if step.is_some() => (self.value(range)?, self.highest),
                None => (self.value(range)?, self.value(range)?),
            };
            (first <= last).then(|| values.extend((first..=last).step_by(step.unwrap_or(1))))?;
        }
        Some(values)
    }

    fn value(&self, text: &str) -> Option<u32> {
        let named = self
            .words
            .iter()
            .zip(self.lowest..)
            .find(|(word, _)| **word == text)
            .map(|(_, value)| value);
        named
            .or_else(|| text.parse().ok())
            .filter(|value| (self.lowest..=self.highest).contains(value))
    }
}
