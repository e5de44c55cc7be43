//! This reads the ids, statuses and times that people type into a command or a form.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use graphpg_events_outbox::{EventId, MessageId, Status};

use crate::text::list_or_none;

/// Later times are refused, so that a year has four digits. This is in seconds since the epoch.
const LATEST_TIME: i64 = 250_000_000_000;

/// Input that could not work against any database.
#[derive(Debug, thiserror::Error)]
pub enum BadInput {
    #[error("`{0}` is not an id: give an event's UUID, or a message's msg_…")]
    Id(String),
    #[error(
        "`{0}` is not a time: give a time ago such as 2h, a date such as 2026-12-01, or a time such as 2026-12-01 09:00"
    )]
    Time(String),
    #[error(
        "`{0}` is not a time: give a time from now such as 2h, a date such as 2026-12-01, or a time such as 2026-12-01 09:00"
    )]
    LaterTime(String),
    #[error("`{0}` is not a status: give pending, delivered or dead")]
    Status(String),
    #[error("`{0}` is not a trace: give its id of 32 hexadecimal digits, or a traceparent")]
    Trace(String),
    #[error("`{0}` is not a name and a value: write it as id=123")]
    Key(String),
    #[error("several tenants go by `{name}`: give one of the ids {ids:?}")]
    SeveralTenants { name: String, ids: Vec<String> },
    #[error("the file has no {kind} `{name}`: it has {}", list_or_none(known))]
    NotInFile { kind: &'static str, name: String, known: Vec<String> },
    #[error("give ids, or a filter such as --status dead")]
    NothingSelected,
    #[error("this is not the position of a page in this list: start from the first page")]
    Position,
}

/// The id of an event or of a message. People may give either wherever one is asked for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Id {
    Event(EventId),
    Message(MessageId),
}

impl Id {
    pub(crate) fn noun(&self) -> &'static str {
        match self {
            Self::Event(_) => "event",
            Self::Message(_) => "message",
        }
    }
}

impl FromStr for Id {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let id = trimmed(text);
        if id.starts_with("msg_") && !id.contains('\0') {
            return Ok(Self::Message(id.into()));
        }
        match id.parse() {
            Ok(uuid) => Ok(Self::Event(EventId(uuid))),
            Err(_) => Err(BadInput::Id(text.into())),
        }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Event(id) => id.fmt(f),
            Self::Message(id) => id.fmt(f),
        }
    }
}

/// Whether a character takes no room, as do those that come along when text is copied from a chat or a document.
pub fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Text without the spaces and the invisible characters around it.
pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || is_invisible(character))
}

/// Reads a trace's id, or takes it from a whole traceparent. Some tools drop its leading zeros.
pub fn parse_trace(text: &str) -> Result<String, BadInput> {
    let given = trimmed(text);
    let id =
        if given.get(2..3) == Some("-") { given.split('-').nth(1).unwrap_or(given) } else { given };
    let number = u128::from_str_radix(id, 16).map_err(|_| BadInput::Trace(text.into()))?;
    Ok(format!("{number:032x}"))
}

pub fn parse_status(text: &str) -> Result<Status, BadInput> {
    let status = Status::ALL.into_iter().find(|status| status.as_str() == text);
    status.ok_or_else(|| BadInput::Status(text.into()))
}

/// Reads an RFC 3339 time, a date or a time in UTC, or a time ago such as `2h`.
pub fn parse_time(text: &str) -> Result<DateTime<Utc>, BadInput> {
    // A time that is copied from a page or a terminal may have its distance from now after it.
    let text = trimmed(text.split_inclusive("UTC").next().unwrap_or(text));
    let text = text.split_once(" (").map_or(text, |(time, _)| time);
    exact_time(text)
        .or_else(|| time_on_page(text))
        .or_else(|| time_ago(text))
        .and_then(in_range)
        .ok_or_else(|| BadInput::Time(text.into()))
}

/// The same for a time that is to come, so that `2h` is two hours from now.
pub fn parse_later_time(text: &str) -> Result<DateTime<Utc>, BadInput> {
    let text = trimmed(text);
    let from_now = || Utc::now().checked_add_signed(duration(text.trim_start_matches("in "))?);
    exact_time(text)
        .or_else(from_now)
        .and_then(in_range)
        .ok_or_else(|| BadInput::LaterTime(text.into()))
}

fn in_range(time: DateTime<Utc>) -> Option<DateTime<Utc>> {
    (time.timestamp() < LATEST_TIME).then(|| time.max(DateTime::UNIX_EPOCH))
}

fn exact_time(text: &str) -> Option<DateTime<Utc>> {
    text.parse().ok().or_else(|| time_in_utc(text))
}

fn time_in_utc(text: &str) -> Option<DateTime<Utc>> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    let time: NaiveTime = time.trim_end_matches("UTC").trim().parse().ok()?;
    Some(date.parse::<NaiveDate>().ok()?.and_time(time).and_utc())
}

/// A page writes a time with its viewer's offset, and also adds that to one that is typed without seconds.
fn time_on_page(text: &str) -> Option<DateTime<Utc>> {
    let read = |format| DateTime::parse_and_remainder(text, format).ok();
    Some(read("%Y-%m-%d %H:%M:%S %:z").or_else(|| read("%Y-%m-%d %H:%M %:z"))?.0.to_utc())
}

fn time_ago(text: &str) -> Option<DateTime<Utc>> {
    Utc::now().checked_sub_signed(duration(text.trim_end_matches("ago"))?)
}

fn duration(text: &str) -> Option<TimeDelta> {
    TimeDelta::from_std(humantime::parse_duration(text.trim()).ok()?).ok()
}
