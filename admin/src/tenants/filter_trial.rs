//! This tries a filter on a tenant's latest messages, so that it can be judged before it is saved.

use graphpg_events_filter::Filter;
use graphpg_events_outbox::MessageId;
use graphpg_events_pg::sql::text_array;
use graphpg_events_shape::json_or_string;
use serde_json::value::RawValue;

use super::messages::{MessageSearch, TenantMessage};
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::SelfService;

const MAX_MESSAGES: u32 = 10;
/// Each item of an array can be compared with each value in a filter. So this limits the bytes of all the data
/// multiplied by those of the filter.
const MAX_WORK: usize = 1 << 28;

/// The messages that an endpoint asks for, apart from its filter. An empty list asks for all.
pub struct Subscription<'a> {
    pub event_types: Vec<&'a str>,
    pub event_patterns: Vec<&'a str>,
    pub channels: Vec<&'a str>,
}

impl Subscription<'_> {
    /// SQL that holds if it asks for the message `r`.
    fn condition(&self) -> String {
        let mut condition = MessageSearch::default().condition();
        if !self.event_types.is_empty() || !self.event_patterns.is_empty() {
            condition += &format!(
                " AND (r.event_type = ANY ({}) OR @schema@.fits_patterns(r.event_type, {}))",
                text_array(&self.event_types),
                text_array(&self.event_patterns)
            );
        }
        if !self.channels.is_empty() {
            condition += &format!(" AND r.channels && {}", text_array(&self.channels));
        }
        condition
    }
}

pub struct TriedMessage {
    /// Its payload is the `data` that the filter was given.
    pub message: TenantMessage,
    /// There is no answer for a message whose `data` is not available, or is too large.
    pub is_match: Option<bool>,
}

impl Admin<SelfService> {
    /// The filter, whose text has `size` bytes, sees only the messages and the `data` that the tenant may read anyway.
    pub async fn try_filter(
        &self,
        filter: &Filter,
        size: usize,
        subscription: &Subscription<'_>,
    ) -> Result<Vec<TriedMessage>, Error> {
        // Each message that is read is compared with these lists, so they have the limits of saved ones.
        let sql = "SELECT @schema@.checked_channels($1), @schema@.check_subscription('event_patterns', $2, NULL, 2048)";
        self.query(sql, &[&subscription.channels, &subscription.event_patterns]).await?;

        let latest = self.messages_after(&self.candidates(None).await?, "true", None)?;
        let mut messages: Vec<TenantMessage> =
            self.read_page(&latest, &subscription.condition(), MAX_MESSAGES).await?.items;
        self.drop_hidden(&mut messages, |message| message).await?;
        self.add_payloads(&mut messages).await?;
        self.add_raw_payloads(&mut messages).await?;

        let mut bytes_left = MAX_WORK / size.max(1);
        let tried = messages.into_iter().map(|message| {
            let data = message.payload.as_deref().map(RawValue::get);
            let is_match = data.filter(|data| data.len() <= bytes_left).map(|data| {
                bytes_left -= data.len();
                filter.matches(data)
            });
            TriedMessage { message, is_match }
        });
        Ok(tried.collect())
    }

    /// A filter gets the text that a message sends in place of its payload, if it has one.
    async fn add_raw_payloads(&self, messages: &mut [TenantMessage]) -> Result<(), Error> {
        let sql = "SELECT id, content FROM @schema@.message WHERE id = ANY ($1) AND source IS NULL AND content IS NOT NULL";
        let available = messages.iter().filter(|message| message.payload.is_some());
        let ids = Vec::from_iter(available.map(|message| &message.id));
        for row in self.query(sql, &[&ids]).await? {
            let id: MessageId = row.try_get("id")?;
            if let Some(message) = messages.iter_mut().find(|message| message.id == id) {
                message.payload =
                    RawValue::from_string(json_or_string(row.try_get("content")?)).ok();
            }
        }
        Ok(())
    }
}
