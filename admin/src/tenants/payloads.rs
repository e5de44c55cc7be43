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

impl Admin<Tenant> {
    /// Fills in the payloads. A row that cannot be shaped, or that its transform skips, is left with none.
    pub async fn add_payloads<'a>(
        &self,
        messages: impl IntoIterator<Item = &'a mut TenantMessage>,
    ) -> Result<(), Error> {
        let messages = Vec::from_iter(messages);
        let ids = Vec::from_iter(messages.iter().map(|message| &message.id));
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
                None => _ = payloads.insert(id, content),
            }
        }
        for ((trigger, source), rows) in rows {
            payloads.extend(self.shape_rows(&trigger, &source, rows).await?);
        }
        for message in messages {
            message.payload =
                payloads.get(&message.id).and_then(|json| RawValue::from_string(json.clone()).ok());
        }
        Ok(())
    }

    async fn shape_rows(
        &self,
        trigger: &str,
        source: &str,
        rows: Vec<(MessageId, String)>,
    ) -> Result<Vec<(MessageId, String)>, Error> {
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
        let Some(transform) = config.transforms.get(trigger) else { return Ok(shaped.collect()) };

        let (ids, inputs): (Vec<_>, Vec<_>) = shaped.unzip();
        let results = self.run_transform(transform, &Vec::from_iter(&ids), &inputs).await?;
        let mut transformed = Vec::new();
        for (id, result) in ids.into_iter().zip(results) {
            if let Transformed::Result(data) = result {
                transformed.push((id, data));
            }
        }
        Ok(transformed)
    }
}
