//! A skipped event has the status `delivered`, although no request was made for it. This tells such events
//! from the others, and says why each was skipped.

use graphpg_events_outbox::SkipReason;

/// SQL for the [`SkipReason`] of the event `e`, which is NULL unless it was skipped. Earlier releases stored no
/// reason, and had only the transforms of the file's destinations and triggers.
pub(crate) const SKIP_REASON: &str = "CASE WHEN e.status = 'delivered' AND e.attempted_at IS NULL
    THEN coalesce(e.skip_reason, CASE WHEN e.message_id IS NULL OR e.shaped_by IS NOT NULL THEN 'transform' END) END";

/// SQL for the event that went out in place of the event `e`.
pub(crate) const MERGED_INTO: &str = "CASE WHEN e.status = 'delivered' AND e.attempted_at IS NULL THEN nullif(e.merged_into, e.id) END";

/// SQL for the message of that event.
pub(crate) fn merged_into_message() -> String {
    format!("(SELECT message_id FROM @schema@.event WHERE id = {MERGED_INTO})")
}

/// Words for the operator.
pub(crate) fn describe(reason: SkipReason) -> &'static str {
    match reason {
        SkipReason::Filtered => "filtered: it does not match its endpoint's filter",
        SkipReason::Merged => "merged: debouncing has replaced it with what followed",
        SkipReason::Version => "the transform of its endpoint's version returned nothing",
        SkipReason::Transform => "its transform returned nothing",
    }
}
