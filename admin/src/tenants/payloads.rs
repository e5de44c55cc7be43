//! A tenant sees a message's `data` as its endpoints get it. For a message that was made from a row, that
//! is the shaped and transformed row, and never the stored one.

use std::collections::{BTreeMap, HashMap, HashSet};

use graphpg_events_outbox::{EventId, EventKind, MessageId, Transformed};
use graphpg_events_shape::BodySettings;
use serde_json::value::RawValue;

use super::messages::TenantMessage;
use crate::body::Content;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::SelfService;

impl Admin<SelfService> {
    /// Fills in the payloads. A row that cannot be shaped, or that its transform now skips, is left with none.
    pub async fn add_payloads<'a>(
        &self,
        messages: impl IntoIterator<Item = &'a mut TenantMessage>,
    ) -> Result<(), Error> {
        let messages = Vec::from_iter(messages);
        let data =
            self.data_of(&Vec::from_iter(messages.iter().map(|message| &message.id))).await?;
        for message in messages {
            if let Some(Transformed::Result(json)) = data.get(&message.id) {
                message.payload = RawValue::from_string(json.clone()).ok();
            }
        }
        Ok(())
    }

    /// Takes out the items whose messages a transform has skipped, or would skip if it has not run yet. Even
    /// the type and the time of such a change are not the tenant's to know.
    pub(crate) async fn drop_hidden<T>(
        &self,
        items: &mut Vec<T>,
        message_of: impl Fn(&T) -> &TenantMessage,
    ) -> Result<(), Error> {
        let mut undecided = Vec::new();
        for message in items.iter().map(&message_of) {
            if let (None, Some(trigger)) = (message.is_hidden, &message.shaped_by)
                && self.config.transforms.contains_key(trigger.as_str())
            {
                undecided.push(&message.id);
            }
        }
        // A transform postpones what follows large results, and such a message must not show for that.
        let mut dropped = HashSet::new();
        while !undecided.is_empty() {
            let data = self.data_of(&undecided).await?;
            undecided.retain(|id| matches!(data.get(id), Some(Transformed::Postponed)));
            let skipped =
                data.into_iter().filter(|(_, data)| matches!(data, Transformed::Skipped(_)));
            dropped.extend(skipped.map(|(id, _)| id));
        }
        items.retain(|item| {
            let message = message_of(item);
            message.is_hidden != Some(true) && !dropped.contains(&message.id)
        });
        Ok(())
    }

    async fn data_of(&self, ids: &[&MessageId]) -> Result<HashMap<MessageId, Transformed>, Error> {
        let mut data = HashMap::new();
        if ids.is_empty() {
            return Ok(data);
        }
        let sql = "SELECT id AS message_id, event_type, created_at, 0 AS attempts, false AS from_cron, false AS is_raw, shaped_by, source,
                CASE WHEN source IS NULL THEN payload::text ELSE content END AS content
            FROM @schema@.message WHERE id = ANY ($2) AND tenant_id || '' = $1 AND size <= $3
                AND (source IS NULL OR shaped_by IS NOT NULL AND content IS NOT NULL)";
        let largest = self.config.claimer.largest_content as i64;

        let mut by_origin: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for row in self.rows::<Content>(sql, &[self.id(), &ids.to_vec(), &largest]).await? {
            match row.kind.clone() {
                EventKind::RowMessage { id, trigger, source, .. } => {
                    by_origin.entry((trigger, source)).or_default().push((id, row));
                }
                EventKind::Message { id, .. } => {
                    data.extend(row.content.map(|payload| (id, Transformed::Result(payload))));
                }
                _ => {}
            }
        }
        // A message's `data` is the same in every format, and for every event.
        let (any_format, any_event) = (BodySettings::default(), EventId::default());
        for ((trigger, source), rows) in by_origin {
            let Some(table) = self.table(&trigger, &source).await? else { continue };
            let stored =
                rows.iter().map(|(_, row)| row.stored(any_event, Some(&table), &any_format));
            let made = self.body_maker().data(&Vec::from_iter(stored)).await?;
            data.extend(rows.into_iter().map(|(id, _)| id).zip(made));
        }
        Ok(data)
    }
}
