//! A zone's rules say how far its clocks are from UTC at each instant.
//!
//! Governments change these rules, and a database gets the changes with its updates. So the rules are
//! read from there, and the ones compiled in serve only where it has none.

use std::ops::Range;

use chrono::{DateTime, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use graphpg_events_pg::{Database, DatabaseError};
use tokio_postgres::error::SqlState;

/// No offset is as large as this, and no zone changes its clocks twice within twice this.
const DAY: TimeDelta = TimeDelta::days(1);

#[derive(Debug)]
pub struct ZoneRules {
    zone: Tz,
    /// The database's offsets, in order. Each holds until the next one starts.
    offsets: Vec<OffsetChange>,
    /// Where the last of them stops being known.
    read_until: DateTime<Utc>,
}

#[derive(Debug)]
struct OffsetChange {
    at: DateTime<Utc>,
    offset: TimeDelta,
}

/// The offsets on either side of a time. They differ only around a clock change.
pub(crate) struct OffsetsAround {
    pub before: TimeDelta,
    pub after: TimeDelta,
}

impl ZoneRules {
    pub(crate) fn compiled(zone: Tz) -> Self {
        Self { zone, offsets: Vec::new(), read_until: DateTime::UNIX_EPOCH }
    }

    /// Reads the rules that finding the occurrences in a span of time needs.
    pub async fn read(
        database: &Database,
        zone: Tz,
        span: Range<DateTime<Utc>>,
    ) -> Result<Self, DatabaseError> {
        if zone == Tz::UTC {
            return Ok(Self::compiled(zone));
        }
        let (from, read_until) = (span.start - DAY * 3, span.end + DAY * 3);
        // The colon asks for a zone's file. Without it, `CET` is an abbreviation with no summer time.
        let file = format!(":{}", zone.name());
        let rows = match database
            .query(include_str!("offsets.sql"), &[&file, &from, &read_until])
            .await
        {
            Ok(rows) => rows,
            // Some systems leave out old names, such as `US/Eastern`.
            Err(error) if error.code() == Some(&SqlState::INVALID_PARAMETER_VALUE) => Vec::new(),
            Err(error) => return Err(error),
        };
        let mut offsets = Vec::new();
        for row in rows {
            let seconds: i32 = row.try_get("seconds")?;
            let offset = TimeDelta::seconds(seconds.into());
            offsets.push(OffsetChange { at: row.try_get("at")?, offset });
        }
        Ok(Self { zone, offsets, read_until })
    }

    /// The time that the zone's clocks show at an instant.
    pub(crate) fn wall_time(&self, instant: DateTime<Utc>) -> NaiveDateTime {
        instant.naive_utc() + self.offset_at(instant)
    }

    /// The instants at which the clocks show a time, in order. There are none if a clock change
    /// skips it, and two if one repeats it.
    pub(crate) fn instants(&self, wall: NaiveDateTime) -> Vec<DateTime<Utc>> {
        let OffsetsAround { before, after } = self.offsets_around(wall);
        let mut instants = vec![(wall - before).and_utc(), (wall - after).and_utc()];
        instants.dedup();
        instants.retain(|&instant| self.wall_time(instant) == wall);
        instants
    }

    pub(crate) fn offsets_around(&self, wall: NaiveDateTime) -> OffsetsAround {
        let instant = wall.and_utc();
        OffsetsAround {
            before: self.offset_at(instant - DAY),
            after: self.offset_at(instant + DAY),
        }
    }

    fn offset_at(&self, instant: DateTime<Utc>) -> TimeDelta {
        let started = self.offsets.partition_point(|change| change.at <= instant);
        match self.offsets[..started].last() {
            Some(change) if instant < self.read_until => change.offset,
            _ => {
                let offset = self.zone.offset_from_utc_datetime(&instant.naive_utc());
                TimeDelta::seconds(offset.fix().local_minus_utc().into())
            }
        }
    }
}
