//! The keys `format`, `hasura_name`, `batch_size` and `batch_wait` decide what a destination's bodies look like.
//! They are checked here, against each other and against the kind of destination.

use std::time::Duration;

use graphpg_events_dispatcher::Batching;
use graphpg_events_shape::Format;

use crate::error::Mistake;
use crate::file;
use crate::values::{Count, Span, Text};

const DEFAULT_BATCH_WAIT: Duration = Duration::from_millis(50);
/// A batch's events stay claimed while it fills.
const LONGEST_BATCH_WAIT: Duration = Duration::from_secs(600);

/// What a destination sends.
#[derive(Clone, Copy)]
pub(crate) enum Sends {
    Rows,
    ScheduledEvents,
    Messages,
    Notices,
}

pub(crate) fn format(written: Option<file::Format>, sends: Sends) -> Result<Format, Mistake> {
    use Format::{Bare, CloudEvents, Graphpg, Hasura, Supabase};
    let format = match written {
        None | Some(file::Format::Graphpg) => Graphpg,
        Some(file::Format::Hasura) => Hasura,
        Some(file::Format::Supabase) => Supabase,
        Some(file::Format::Cloudevents) => CloudEvents,
        Some(file::Format::Bare) => Bare,
    };
    let problem = match (sends, format) {
        (Sends::Rows, Bare) => {
            "a row change has no payload to send alone: use graphpg, hasura, supabase or cloudevents, or a `transform`"
        }
        (Sends::ScheduledEvents, Supabase) => {
            "this format is only for row changes: use graphpg, hasura, cloudevents or bare"
        }
        (Sends::Messages, Hasura | Supabase) => {
            "this format does not suit messages to tenants: use graphpg, cloudevents or bare"
        }
        (Sends::Notices, Hasura | Supabase | Bare) => {
            "this format does not suit notices: use graphpg or cloudevents, or a `transform`"
        }
        _ => return Ok(format),
    };
    Err(Mistake::at(&["format"], problem))
}

pub(crate) fn hasura_name(name: Option<Text>, format: Format) -> Result<Option<String>, Mistake> {
    if name.is_some() && format != Format::Hasura {
        return Err(Mistake::at(
            &["hasura_name"],
            "this applies only to `format: hasura`: add that, or remove this",
        ));
    }
    Ok(name.map(|name| name.0))
}

pub(crate) fn batching(
    size: Option<Count<1000>>,
    wait: Option<Span<0>>,
    format: Format,
) -> Result<Option<Batching>, Mistake> {
    let Some(Count(size)) = size else {
        if wait.is_some() {
            return Err(Mistake::at(
                &["batch_wait"],
                "this applies only to `batch_size`: add that, or remove this",
            ));
        }
        return Ok(None);
    };
    if matches!(format, Format::Supabase | Format::Bare) {
        return Err(Mistake::at(
            &["batch_size"],
            "the bodies of this `format` have no id, so a receiver could not recognise a repeated member of a batch: remove this, or choose another format",
        ));
    }
    let wait = wait.map_or(DEFAULT_BATCH_WAIT, |span| span.0);
    if wait > LONGEST_BATCH_WAIT {
        return Err(Mistake::at(&["batch_wait"], "this is longer than the limit of 10m"));
    }
    Ok(Some(Batching { size, wait }))
}
