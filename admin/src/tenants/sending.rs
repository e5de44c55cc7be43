//! These calls make a tenant's messages, and send them again.

use std::time::Duration;

use chrono::{DateTime, Utc};
use graphpg_events_client::{self as client, Sent};
use graphpg_events_outbox::{EndpointId, MessageId};
use graphpg_events_pg::Param;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio_postgres::error::SqlState;

use super::records::TenantDetails;
use crate::error::Error;
use crate::handle::Admin;
use crate::replies::ReplyKey;
use crate::scope::{OneTenant, Tenant};

pub struct NewMessage<'a> {
    pub event_type: &'a str,
    pub payload: &'a RawValue,
    pub idempotency_key: Option<&'a str>,
    pub channels: Vec<&'a str>,
    pub ordering_key: Option<&'a str>,
    pub debounce: Option<Duration>,
    pub deliver_at: Option<DateTime<Utc>>,
    pub tags: Vec<&'a str>,
    /// One that is invalid is ignored.
    pub traceparent: Option<&'a str>,
}

/// What became of a request to the API for a new message.
pub enum Created {
    Now {
        id: MessageId,
        at: DateTime<Utc>,
    },
    /// The request is a repeat of the one that made this message.
    Earlier(MessageId),
}

impl Admin<Tenant> {
    /// Stores a message, and queues it for the endpoints that want it.
    pub async fn send(&self, message: &NewMessage<'_>) -> Result<Sent, Error> {
        let new = client::NewMessage::new(message.event_type, message.payload)
            .idempotency_key(message.idempotency_key)
            .channels(message.channels.iter().copied())
            .ordering_key(message.ordering_key)
            .debounce(message.debounce)
            .deliver_at(message.deliver_at)
            .tags(message.tags.iter().copied());
        self.call(async |outbox, client| {
            if let Some(traceparent) = message.traceparent {
                client::set_traceparent(client, traceparent).await?;
            }
            outbox.send_message(client, self.id().as_str(), &new).await
        })
        .await
    }

    /// Does the same in one statement with all else that the API needs. The tenant must exist, unless
    /// there are details to create it with. An idempotency key that is taken is an error here. A `raw` text is
    /// sent in place of the payload, with the content type if it has one.
    pub async fn create_message(
        &self,
        message: &NewMessage<'_>,
        raw: Option<(&str, Option<&str>)>,
        if_missing: Option<&TenantDetails>,
        reply_key: Option<&ReplyKey>,
    ) -> Result<Created, Error> {
        let (if_missing, key) =
            (if_missing.map(|details| json!(details)), reply_key.map(|key| &key[..]));
        let [channels, tags] =
            [&message.channels, &message.tags].map(|list| (!list.is_empty()).then_some(list));
        let (raw, raw_type) = raw.unzip();
        let params: [&dyn Param; _] = [
            self.id(),
            &if_missing,
            &key,
            &message.event_type,
            &message.payload.get(),
            &message.idempotency_key,
            &channels,
            &raw,
            &raw_type.flatten(),
            &message.ordering_key,
            &message.debounce.map(|wait| wait.as_secs_f64()),
            &message.deliver_at,
            &tags,
            &self.actor_setting(),
            &message.traceparent.unwrap_or_default(),
        ];
        // The audit trail notes a new tenant, and a transaction to name the actor in would cost three round trips.
        let sql = "SELECT * FROM @schema@.create_message($1,
            CASE WHEN set_config('graphpg.actor', $14, true) || set_config('graphpg_events.traceparent', $15, true) IS NOT NULL THEN $2 END,
            $3, $4, $5::jsonb, $6, $7, $8, $9, $10, make_interval(secs => $11), $12, $13)";
        let mut link = self.link().await?;
        match link.query_one(sql, &params).await {
            Ok(row) => Ok(Created::Now { id: row.try_get("id")?, at: row.try_get("created_at")? }),
            Err(error) if error.code() == Some(&SqlState::DUPLICATE_OBJECT) => {
                let sql = "SELECT message_id FROM @schema@.api_reply WHERE scope = $1 AND key = $2";
                Ok(Created::Earlier(
                    link.query_one(sql, &[self.id(), &key]).await?.try_get("message_id")?,
                ))
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl<S: OneTenant> Admin<S> {
    /// Sends a message to one endpoint alone. Without a payload, it sends the type's example.
    pub async fn send_test(
        &self,
        id: &EndpointId,
        event_type: &str,
        payload: Option<&Value>,
    ) -> Result<MessageId, Error> {
        let (tenant, id) = (self.id().as_str(), id.as_str());
        let send = async |admin: &Self| {
            let example =
                if payload.is_none() { admin.example_of_trigger(event_type).await? } else { None };
            let payload = payload.or(example.as_ref());
            let sent = admin.call(async |outbox, client| {
                outbox.send_test(client, tenant, id, event_type, payload).await
            });
            Ok(sent.await?.as_str().into())
        };
        self.within_action_limit(send).await
    }

    /// Returns false if the message is on its way to that endpoint already.
    pub async fn resend(&self, id: &EndpointId, message: &MessageId) -> Result<bool, Error> {
        let (tenant, id, message) = (self.id().as_str(), id.as_str(), message.as_str());
        let resend = async |admin: &Self| {
            admin
                .call(async |outbox, client| outbox.resend(client, tenant, id, message).await)
                .await
        };
        self.within_action_limit(resend).await
    }
}
