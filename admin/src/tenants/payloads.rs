//! A tenant sees a message's `data` as its endpoints get it. For a message that was made from a row, that
//! is the shaped and transformed row, and never the stored one.

use std::collections::{BTreeMap, HashMap};

use graphpg_events_capture::describe;
use graphpg_events_outbox::{MessageId, Transformed};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::messages::TenantMessage;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Tenant;

#[derive(Deserialize)]
struct Stored {
    id: MessageId,
    /// The trigger and the table, if it was made from a row.
    shaped_by: Option<String>,
    source: Option<String>,
    content: String,
}

/// What endpoints get of a message.
enum Data {
    Json(String),
    /// Its transform returns nothing for it.
    Skipped,
}

impl Admin<Tenant> {
    /// Fills in the payloads. A row that cannot be shaped, or that its transform now skips, is left with none.
    pub async fn add_payloads<'a>(
        &self,
        messages: impl IntoIterator<Item = &'a mut TenantMessage>,
    ) -> Result<(), Error> {
        let messages = Vec::from_iter(messages);
        let data = self.data_of(Vec::from_iter(messages.iter().map(|message| &message.id))).await?;
        for message in messages {
            if let Some(Data::Json(json)) = data.get(&message.id) {
                message.payload = RawValue::from_string(json.clone()).ok();
            }
        }
        Ok(())
    }

    /// Takes out the items whose messages a transform has skipped, or would skip if it has not run yet. Even
    /// the type and the time of such a change are not the tenant's to know.
    pub(crate) async fn drop_skipped<T>(
        &self,
        items: &mut Vec<T>,
        message_of: impl Fn(&T) -> &TenantMessage,
    ) -> Result<(), Error> {
        let mut undecided = Vec::new();
        for message in items.iter().map(&message_of) {
            if let (None, Some(trigger)) = (message.is_skipped, &message.shaped_by)
                && self.config.transforms.contains_key(trigger.as_str())
            {
                undecided.push(&message.id);
            }
        }
        let data = self.data_of(undecided).await?;
        items.retain(|item| {
            let message = message_of(item);
            message.is_skipped != Some(true)
                && !matches!(data.get(&message.id), Some(Data::Skipped))
        });
        Ok(())
    }

    async fn data_of(&self, ids: Vec<&MessageId>) -> Result<HashMap<MessageId, Data>, Error> {
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = "SELECT id, shaped_by, source, CASE WHEN source IS NULL THEN payload::text ELSE content END AS content
            FROM @schema@.message WHERE id = ANY ($2) AND tenant_id || '' = $1 AND size <= $3 AND (source IS NULL OR content IS NOT NULL)";
        let largest = self.config.claimer.largest_content as i64;

        let mut payloads = HashMap::new();
        let mut rows: BTreeMap<(String, String), Vec<_>> = BTreeMap::new();
        for Stored { id, shaped_by, source, content } in
            self.rows(sql, &[self.id(), &ids, &largest]).await?
        {
            match source {
                Some(source) => rows
                    .entry((shaped_by.unwrap_or_default(), source))
                    .or_default()
                    .push((id, content)),
                None => _ = payloads.insert(id, Data::Json(content)),
            }
        }
        for ((trigger, source), rows) in rows {
            payloads.extend(self.shape_rows(&trigger, &source, rows).await?);
        }
        Ok(payloads)
    }

    async fn shape_rows(
        &self,
        trigger: &str,
        source: &str,
        rows: Vec<(MessageId, String)>,
    ) -> Result<Vec<(MessageId, Data)>, Error> {
        let config = &self.config;
        // Without the file's rules, an omitted column would show.
        let Some(settings) = config.trigger(trigger) else { return Ok(Vec::new()) };
        let Some(table) =
            describe(&self.database, &config.capture.rules, settings, Some(source)).await?
        else {
            return Ok(Vec::new());
        };
        let shaped =
            rows.into_iter().filter_map(|(id, content)| Some((id, table.data(&content).ok()?)));
        let Some(transform) = config.transforms.get(trigger) else {
            return Ok(shaped.map(|(id, data)| (id, Data::Json(data))).collect());
        };

        let (ids, inputs): (Vec<_>, Vec<_>) = shaped.unzip();
        let results = self.run_transform(transform, &Vec::from_iter(&ids), &inputs).await?;
        let mut transformed = Vec::new();
        for (id, result) in ids.into_iter().zip(results) {
            match result {
                Transformed::Result(data) => transformed.push((id, Data::Json(data))),
                Transformed::Nothing => transformed.push((id, Data::Skipped)),
                _ => {}
            }
        }
        Ok(transformed)
    }
}
