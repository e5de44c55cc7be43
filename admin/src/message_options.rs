//! These are the options that a message was sent with, and the search for messages by a tag.

use chrono::{DateTime, Utc};
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::sql::{literal, text_array};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Number;

use crate::handle::Admin;
use crate::scope::Scope;

/// SQL that joins the message `m` to `o`, which has `channels` and the columns of [`MessageOptions`].
pub(crate) const JOIN_OPTIONS: &str = "LEFT JOIN LATERAL (
    SELECT channels, tags, ordering_key, extract(epoch FROM debounce) AS debounce_seconds, deliver_at, is_cancelled, is_expunged
    FROM @schema@.message_options WHERE message_id = m.id OFFSET 0) o ON true";

/// The columns of [`MessageOptions`], from that `o`.
pub(crate) const OPTION_COLUMNS: &str =
    "coalesce(o.tags, '{}') AS tags, o.ordering_key, o.debounce_seconds, o.deliver_at,
    o.is_cancelled IS TRUE AS is_cancelled";

/// A tag that more messages have is not rare, and is found by reading from the newest message back.
const MAX_RARE: usize = 10_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MessageOptions {
    pub tags: Vec<String>,
    pub ordering_key: Option<String>,
    #[serde(deserialize_with = "seconds")]
    pub debounce_seconds: Option<f64>,
    /// The time before which no attempt is made.
    pub deliver_at: Option<DateTime<Utc>>,
    /// A cancelled message is never replayed, resent or recovered.
    pub is_cancelled: bool,
}

/// In a flattened struct, serde cannot read an `f64` from a number whose digits are kept.
fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    Ok(Option::<Number>::deserialize(deserializer)?.and_then(|number| number.as_f64()))
}

/// What an index has told of the messages that can match a search.
pub(crate) struct Candidates {
    /// SQL for an array of their ids, unless any message can match.
    pub ids: Option<String>,
}

impl Candidates {
    /// SQL to read in place of the table `message`.
    pub(crate) fn messages(&self) -> String {
        self.rows_of("message", "id")
    }

    /// SQL to read in place of the table `event`.
    pub(crate) fn events(&self) -> String {
        self.rows_of("event", "message_id")
    }

    fn rows_of(&self, table: &str, column: &str) -> String {
        match &self.ids {
            // OFFSET keeps the planner from preferring the index that has the order of the list.
            Some(ids) => {
                format!("(SELECT * FROM @schema@.{table} WHERE {column} = ANY ({ids}) OFFSET 0)")
            }
            None => format!("@schema@.{table}"),
        }
    }
}

/// SQL that holds if the message `m` has the tag.
pub(crate) fn has_tag(tag: &str) -> String {
    format!(
        "(SELECT {} = ANY (tags) FROM @schema@.message_options WHERE message_id = m.id)",
        literal(tag)
    )
}

impl<S: Scope> Admin<S> {
    /// Narrows a search down to the messages with its tag, if it has one that is rare. They are those of all
    /// tenants, so the search must still apply the scope.
    pub(crate) async fn candidates(&self, tag: Option<&str>) -> Result<Candidates, DatabaseError> {
        let Some(tag) = tag else { return Ok(Candidates { ids: None }) };
        let sql = format!(
            "SELECT ARRAY(SELECT message_id FROM @schema@.message_options WHERE tags @> ARRAY[$1] LIMIT {MAX_RARE} + 1) AS ids"
        );
        let mut session = self.begin_with_indexes().await?;
        // The index of tags can be read only through a bitmap.
        session.run_script("SET LOCAL enable_bitmapscan = on").await?;
        let ids: Vec<String> = session.query_one(&sql, &[&tag]).await?.try_get("ids")?;
        session.commit().await?;
        Ok(Candidates { ids: (ids.len() <= MAX_RARE).then(|| text_array(&ids)) })
    }
}
