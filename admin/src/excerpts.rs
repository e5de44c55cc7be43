//! A list shows the start of each payload. That is made as a body is, so it has no column that a body omits.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use graphpg_events_outbox::{EventId, MessageId, Transformed};
use graphpg_events_shape::compact;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::body::Content;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::{Scope, Trusted};
use crate::summary::EventSummary;
use crate::text::shortened;

const LONGEST_EXCERPT: usize = 120;
/// A larger payload has no excerpt, because it would have to be read and shaped whole.
const LARGEST_CONTENT: i64 = 64 << 10;
/// A list goes without its excerpts, rather than wait longer for a transform.
const PATIENCE: Duration = Duration::from_secs(2);

/// What our own format puts around a row or a schedule's payload.
#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    new: Option<&'a RawValue>,
    #[serde(borrow)]
    old: Option<&'a RawValue>,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

impl<S: Scope> Admin<S> {
    /// The caller must have found the messages in its scope.
    pub async fn message_excerpts<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a MessageId>,
    ) -> Result<HashMap<MessageId, String>, Error> {
        let contents = self.message_contents(&Vec::from_iter(ids), LARGEST_CONTENT).await?;
        self.excerpts(contents).await
    }

    async fn excerpts<K: Eq + Hash + Clone>(
        &self,
        contents: Vec<(K, Content)>,
    ) -> Result<HashMap<K, String>, Error> {
        let is_transformed =
            |content: &Content| self.config.transforms.contains_key(content.trigger_name());
        let (transformed, plain): (Vec<_>, Vec<_>) =
            contents.into_iter().partition(|(_, content)| is_transformed(content));
        let has_envelope = HashMap::<_, _>::from_iter(
            plain.iter().map(|(key, content)| (key.clone(), content.has_envelope())),
        );
        let mut data = self.data_of(plain).await?;
        if let Ok(Ok(more)) = tokio::time::timeout(PATIENCE, self.data_of(transformed)).await {
            data.extend(more);
        }
        let excerpt = |(key, made): (K, Transformed)| {
            let (Transformed::Result(json) | Transformed::Request(json, _)) = &made else {
                return None;
            };
            let json = if has_envelope.get(&key) == Some(&true) { unwrapped(json)? } else { json };
            let text =
                if serde_json::from_str::<&RawValue>(json).is_ok() { &compact(json) } else { json };
            Some((key, shortened(text, LONGEST_EXCERPT)))
        };
        Ok(data.into_iter().filter_map(excerpt).collect())
    }
}

fn unwrapped(json: &str) -> Option<&str> {
    let Envelope { new, old, payload } = serde_json::from_str(json).ok()?;
    Some(new.or(old).or(payload)?.get())
}

impl<S: Trusted> Admin<S> {
    pub async fn event_excerpts(
        &self,
        events: &[EventSummary],
    ) -> Result<HashMap<EventId, String>, Error> {
        let sql = format!(
            "SELECT c.* FROM unnest($1, $2) listed (id, message), LATERAL ({}) c
            WHERE NOT is_deleted AND (SELECT octet_length(content) > $3 FROM @schema@.event WHERE id = listed.id) IS NOT TRUE",
            include_str!("sql/content.sql").replace("$1", "listed.id").replace("$2", "listed.message")
        );
        let in_database = async |outbox: &Self| {
            let shard = outbox.shard.as_ref().map(|shard| &shard.name);
            let own = events.iter().filter(|event| event.shard.as_ref() == shard);
            let (ids, messages): (Vec<_>, Vec<_>) =
                own.map(|event| (event.id, event.message_id.clone())).unzip();
            if ids.is_empty() {
                return Ok(HashMap::new());
            }
            let rows: Vec<Content> =
                outbox.rows(&sql, &[&ids, &messages, &LARGEST_CONTENT]).await?;
            outbox.excerpts(rows.into_iter().map(|row| (row.id, row)).collect()).await
        };
        Ok(self.on_each(in_database).await?.into_iter().flatten().collect())
    }
}
