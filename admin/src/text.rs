//! These write times, ages and counts for people, so that commands and pages agree.

use chrono::{DateTime, SecondsFormat, Utc};
use indicatif::HumanCount;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 60.0 * MINUTE;
const DAY: f64 = 24.0 * HOUR;

pub fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// A length of time, in the largest unit of which it has at least two.
pub fn age(seconds: f64) -> String {
    for (length, unit) in [(DAY, "d"), (HOUR, "h"), (MINUTE, "m")] {
        if seconds >= 2.0 * length {
            return format!("{:.0}{unit}", (seconds / length).floor());
        }
    }
    format!("{:.0}s", seconds.floor())
}

/// A length of time in words, in the largest unit that it is a whole number of.
pub fn span(seconds: u64) -> String {
    for (length, unit) in [(86_400, "day"), (3600, "hour"), (60, "minute")] {
        if seconds > 0 && seconds.is_multiple_of(length) {
            return count(seconds / length, unit);
        }
    }
    count(seconds, "second")
}

/// How far a time is from now, such as `3 min ago` or `in 2 days`.
pub fn relative(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let seconds = (time - now).num_seconds().unsigned_abs();
    let distance = match seconds {
        0..60 if time <= now => return "just now".into(),
        0..60 => "under a minute".into(),
        60..7200 => format!("{} min", seconds / 60),
        7200..172_800 => format!("{} h", seconds / 3600),
        _ => count(seconds / 86_400, "day"),
    };
    if time <= now { format!("{distance} ago") } else { format!("in {distance}") }
}

/// A number with commas between its thousands.
pub fn number(number: u64) -> String {
    HumanCount(number).to_string()
}

/// A number of things, such as `1 event` or `2,500 events`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(count), if count == 1 { "" } else { "s" })
}

/// The first `limit` characters of a text, with `…` if it has more.
pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub(crate) fn list_or_none(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
