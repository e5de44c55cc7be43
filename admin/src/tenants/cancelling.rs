//! This cancels a message, at the home or on the shard that has not forwarded it yet.

use graphpg_events_outbox::MessageId;
use serde_json::json;

use crate::error::Error;
use crate::handle::Admin;
use crate::input::Id;
use crate::scope::{Operator, Tenant};

/// What came of cancelling a message. In each case, no replay, resend or recovery sends it any more.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cancellation {
    /// Some of its events were withdrawn.
    Withdrawn,
    /// It has no event for which no request can have started.
    NothingWaited,
    /// It was still on a shard, and the cancellation follows it to the home.
    Forwarded,
}

impl Admin<Tenant> {
    /// Withdraws those of a message's events for which no request can have started.
    pub async fn cancel_message(&self, id: &MessageId) -> Result<Cancellation, Error> {
        if !self.has_message(id).await? {
            if self.cancel_on_shard(id).await? {
                return Ok(Cancellation::Forwarded);
            }
            // It may have left its shard between the two questions.
            if !self.has_message(id).await? {
                return Err(Error::UnknownId(Id::Message(id.clone())));
            }
        }
        let (tenant, id) = (self.id().as_str(), id.as_str());
        let cancel = async |admin: &Self| {
            admin.note("message.cancel", Some(id), json!({})).await?;
            admin.call(async |outbox, client| outbox.cancel_message(client, tenant, id).await).await
        };
        let has_withdrawn = self.in_transaction(cancel).await?;
        Ok(if has_withdrawn { Cancellation::Withdrawn } else { Cancellation::NothingWaited })
    }

    async fn has_message(&self, id: &MessageId) -> Result<bool, Error> {
        let sql = "SELECT FROM @schema@.message WHERE id = $2 AND tenant_id || '' = $1";
        Ok(self.exists(sql, &[self.id(), id]).await?)
    }

    /// Returns false if no shard has the message.
    async fn cancel_on_shard(&self, id: &MessageId) -> Result<bool, Error> {
        let sql =
            "SELECT @schema@.cancel_message($1, $2), @schema@.note_action('message.cancel', $2, $1)
            WHERE EXISTS (SELECT FROM @schema@.outbound WHERE tenant_id = $1 AND id = $2)";
        let cancel = async |outbox: &Admin<Operator>| {
            Ok(outbox.shard.is_some() && !outbox.change(sql, &[self.id(), id]).await?.is_empty())
        };
        Ok(self.in_scope(Operator).on_each(cancel).await?.contains(&true))
    }
}
