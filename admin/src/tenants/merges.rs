//! This finds the messages that went out in the place of merged ones.

use std::collections::HashMap;

use graphpg_events_outbox::{EndpointId, MessageId};
use serde::Deserialize;

use super::finding::FoundMessage;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::SelfService;
use crate::skips::merged_into_message;

#[derive(Deserialize)]
struct Merge {
    message_id: MessageId,
    merged_into: Option<MessageId>,
}

impl Admin<SelfService> {
    /// What each of these messages was merged into, if anything. With no `endpoint`, and where endpoints
    /// differ, that is the latest such message.
    pub async fn merged_into(
        &self,
        found: &[FoundMessage],
        endpoint: Option<&EndpointId>,
    ) -> Result<HashMap<MessageId, MessageId>, Error> {
        let merged = found.iter().filter(|one| one.merged > 0);
        let ids = Vec::from_iter(merged.map(|one| &one.message.id));
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = format!(
            "SELECT message_id, max({}) AS merged_into FROM @schema@.event e
            WHERE message_id = ANY ($1) AND ($2 IS NULL OR endpoint_id || '' = $2) GROUP BY message_id",
            merged_into_message()
        );
        let mut merges: Vec<Merge> = self.rows(&sql, &[&ids, &endpoint]).await?;
        self.forget_hidden(merges.iter_mut().map(|merge| &mut merge.merged_into)).await?;
        Ok(merges.into_iter().filter_map(|one| Some((one.message_id, one.merged_into?))).collect())
    }
}
