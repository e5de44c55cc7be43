//! A debounced trigger merges the changes that have the same key, so no two rows may have the same.

use graphpg_events_pg::{DatabaseError, Session};
use graphpg_events_shape::Record;

use crate::catalog::Relation;
use crate::problem::Problem;
use crate::trigger::Trigger;

/// The schema's `may_merge` makes the same check for writers.
pub(crate) async fn check_key(
    session: &mut Session,
    trigger: &Trigger,
    table: &Relation,
    record: &Record,
) -> Result<Option<Problem>, DatabaseError> {
    if trigger.debounce.is_none() {
        return Ok(None);
    }
    let sql = "SELECT ARRAY(
        SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
        WHERE indrelid = $1 AND indisprimary AND indimmediate ORDER BY attnum) AS names";
    let key: Vec<String> = session.query_one(sql, &[&table.oid]).await?.try_get("names")?;
    let ordering = trigger.ordered_by.iter().filter_map(|name| record.column_once_named(name));
    let is_held = key.iter().all(|name| ordering.clone().any(|column| column.name() == name));
    Ok(if key.is_empty() {
        Some(Problem::NoKeyToDebounce(table.name.clone()))
    } else if is_held {
        None
    } else {
        Some(Problem::KeyNotOrdered { table: table.name.clone(), key: key.join(", ") })
    })
}
