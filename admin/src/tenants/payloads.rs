//! A tenant sees a message's `data` as its endpoints get it. For a message that was made from a row, that
//! is the shaped and transformed row, and never the stored one.

use std::collections::{HashMap, HashSet};

use graphpg_events_outbox::{MessageId, Transformed};
use serde_json::value::RawValue;

use super::messages::TenantMessage;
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
        let data = self
            .data_of_messages(&Vec::from_iter(messages.iter().map(|message| &message.id)))
            .await?;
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
            let data = self.data_of_messages(&undecided).await?;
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

    async fn data_of_messages(
        &self,
        ids: &[&MessageId],
    ) -> Result<HashMap<MessageId, Transformed>, Error> {
        let largest = self.config.claimer.largest_content as i64;
        self.data_of(self.message_contents(ids, largest).await?).await
    }
}
