//! This deletes all that is stored of a tenant, or the content of one of its messages.

use std::time::Duration;

use graphpg_events_outbox::MessageId;

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::{OneTenant, Tenant};

const MESSAGES_PER_TRANSACTION: i64 = 1000;
/// A message can have an event for each of very many endpoints.
const DEADLINE: Duration = Duration::from_secs(120);

impl Admin<Tenant> {
    /// Erases the tenant in short transactions, and returns how many messages it had.
    pub async fn erase(&self) -> Result<u64, Error> {
        // Its endpoints go first, so that nothing more is sent meanwhile.
        self.change("SELECT @schema@.erase_all_but_messages($1)", &[self.id()]).await?;
        let mut session = self.database.with_deadline(DEADLINE).session().await?;
        let mut erased = 0;
        loop {
            let sql = "SELECT @schema@.erase_messages($1, $2)::bigint AS messages";
            let messages: i64 = session
                .query_one(sql, &[self.id(), &MESSAGES_PER_TRANSACTION])
                .await?
                .try_get("messages")?;
            erased += messages.unsigned_abs();
            // A short batch is not the last if retention has deleted some of its messages meanwhile.
            let any_left =
                "SELECT FROM @schema@.message WHERE tenant_id = $1 ORDER BY created_at LIMIT 1";
            if messages < MESSAGES_PER_TRANSACTION
                && session.query(any_left, &[self.id()]).await?.is_empty()
            {
                return Ok(erased);
            }
        }
    }
}

impl<S: OneTenant> Admin<S> {
    /// Deletes a message's payload. What waits to be sent of it is never sent.
    pub async fn expunge(&self, id: &MessageId) -> Result<(), Error> {
        let sql = "SELECT @schema@.expunge_message(id), @schema@.note_action('message.expunge', id, tenant_id)
            FROM @schema@.message WHERE id = $1 AND tenant_id = $2";
        self.change(sql, &[id, self.id()]).await?;
        Ok(())
    }
}
