//! These are the calls that send and cancel messages, with what they take and return.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use postgres_types::{Json, Type};
use serde::Serialize;
use tokio_postgres::{Error, GenericClient};

use crate::{Argument, Outbox};

/// A message for [`Outbox::send_message`]. Its `Debug` shows no payload.
///
/// ```
/// # use std::time::Duration;
/// # use graphpg_events_client::NewMessage;
/// let payload = serde_json::json!({ "invoiceId": "in_9" });
/// let message = NewMessage::new("invoice.updated", &payload)
///     .ordering_key("in_9")
///     .debounce(Duration::from_secs(5))
///     .tags(["in_9"]);
/// ```
#[derive(Debug)]
#[must_use]
pub struct NewMessage<'a, T: ?Sized> {
    event_type: &'a str,
    payload: Payload<'a, T>,
    idempotency_key: Option<&'a str>,
    channels: Vec<String>,
    ordering_key: Option<&'a str>,
    debounce: Option<Duration>,
    deliver_at: Option<DateTime<Utc>>,
    tags: Vec<String>,
}

impl<'a, T: ?Sized> NewMessage<'a, T> {
    /// Describes a message that goes out at once, in no particular order.
    pub fn new(event_type: &'a str, payload: &'a T) -> Self {
        Self {
            event_type,
            payload: Payload(payload),
            idempotency_key: None,
            channels: Vec::new(),
            ordering_key: None,
            debounce: None,
            deliver_at: None,
            tags: Vec::new(),
        }
    }

    /// With a key that the tenant has used before, nothing is queued and that message is returned.
    pub fn idempotency_key(self, key: impl Into<Option<&'a str>>) -> Self {
        Self { idempotency_key: key.into(), ..self }
    }

    /// Also queues it for the endpoints that listen on any of these channels.
    pub fn channels(self, channels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { channels: channels.into_iter().map(Into::into).collect(), ..self }
    }

    /// At each endpoint, a tenant's messages with the same key go out one at a time, in order.
    pub fn ordering_key(self, key: impl Into<Option<&'a str>>) -> Self {
        Self { ordering_key: key.into(), ..self }
    }

    /// Has it wait this long, for at most an hour. Then the last of the messages that directly follow it
    /// with the same ordering key and type goes out in its place. It needs [`Self::ordering_key`].
    pub fn debounce(self, wait: impl Into<Option<Duration>>) -> Self {
        Self { debounce: wait.into(), ..self }
    }

    /// No attempt is made before this time. It is refused together with [`Self::ordering_key`].
    pub fn deliver_at(self, time: impl Into<Option<DateTime<Utc>>>) -> Self {
        Self { deliver_at: time.into(), ..self }
    }

    /// Sets up to 5 tags, by which the API, the commands and the pages find it.
    pub fn tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { tags: tags.into_iter().map(Into::into).collect(), ..self }
    }
}

/// Gives a payload the `Debug` that `Json` requires, so that callers need only `Serialize`.
struct Payload<'a, T: ?Sized>(&'a T);

impl<T: ?Sized> fmt::Debug for Payload<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Payload(..)")
    }
}

impl<T: Serialize + ?Sized> Serialize for Payload<'_, T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// What [`Outbox::send`] stored, or found stored under the same idempotency key.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sent {
    /// The `webhook-id` of its requests.
    pub message_id: String,
    /// The tenant that it is for.
    pub tenant_id: String,
    /// Its type.
    pub event_type: String,
    /// When it was stored.
    pub created_at: DateTime<Utc>,
    /// How many endpoints this call queued it for.
    pub delivery_count: u32,
    /// Whether the key had been used, so that this is the earlier message.
    pub deduplicated: bool,
    payload: String,
}

impl Sent {
    /// Reads the stored payload as a type of your choice. [`serde_json::Value`] fits any payload.
    pub fn payload<'a, T: serde::Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(&self.payload)
    }
}

impl Outbox {
    /// Stores a message, and queues it for each of the tenant's enabled endpoints that want its type.
    ///
    /// With a key that the tenant has used before, it queues nothing and returns that message.
    pub async fn send(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        event_type: &str,
        payload: &(impl Serialize + Sync + ?Sized),
        idempotency_key: Option<&str>,
    ) -> Result<Sent, Error> {
        self.send_to_channels(client, tenant_id, event_type, payload, idempotency_key, &[]).await
    }

    /// As [`Self::send`], and also for the endpoints that listen on any of these channels.
    pub async fn send_to_channels(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        event_type: &str,
        payload: &(impl Serialize + Sync + ?Sized),
        idempotency_key: Option<&str>,
        channels: &[&str],
    ) -> Result<Sent, Error> {
        let message = NewMessage::new(event_type, payload)
            .idempotency_key(idempotency_key)
            .channels(channels.iter().copied());
        self.send_message(client, tenant_id, &message).await
    }

    /// As [`Self::send`], with any of the options of a [`NewMessage`].
    pub async fn send_message(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        message: &NewMessage<'_, impl Serialize + Sync + ?Sized>,
    ) -> Result<Sent, Error> {
        let columns = "message_id, tenant_id, event_type, created_at, delivery_count, deduplicated, payload::text";
        let arguments: [Argument; _] = [
            (&tenant_id, Type::TEXT),
            (&message.event_type, Type::TEXT),
            (&Json(&message.payload), Type::JSONB),
            (&message.idempotency_key, Type::TEXT),
            (&unless_empty(&message.channels), Type::TEXT_ARRAY),
            (&message.ordering_key, Type::TEXT),
            (&message.debounce.map(|wait| wait.as_secs_f64()), Type::FLOAT8),
            (&message.deliver_at, Type::TIMESTAMPTZ),
            (&unless_empty(&message.tags), Type::TEXT_ARRAY),
        ];
        let function = "send($1, $2, $3, $4, $5, $6, make_interval(secs => $7), $8, $9)";
        let row = self.call(client, columns, function, &arguments).await?;
        Ok(Sent {
            message_id: row.try_get("message_id")?,
            tenant_id: row.try_get("tenant_id")?,
            event_type: row.try_get("event_type")?,
            created_at: row.try_get("created_at")?,
            delivery_count: row.try_get::<_, i32>("delivery_count")?.unsigned_abs(),
            deduplicated: row.try_get("deduplicated")?,
            payload: row.try_get("payload")?,
        })
    }

    /// Withdraws those of a message's events for which no request can have started, and returns whether
    /// there were any. On a shard it passes the cancellation on to the home, and returns false.
    pub async fn cancel_message(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        message_id: &str,
    ) -> Result<bool, Error> {
        let arguments: [Argument; _] = [(&tenant_id, Type::TEXT), (&message_id, Type::TEXT)];
        let row = self.call(client, "*", "cancel_message($1, $2)", &arguments).await?;
        row.try_get("cancel_message")
    }
}

fn unless_empty(list: &[String]) -> Option<&[String]> {
    (!list.is_empty()).then_some(list)
}
