//! Send webhooks through `graphpg-events` from a Rust application.
//!
//! Every call is one SQL function, run on the `tokio_postgres` client or transaction that you pass.
//! Inside a transaction, the message exists exactly when your own changes commit:
//!
//! ```
#![doc = include_str!("example.rs")]
//! ```
//!
//! The role needs the access level `send` or `endpoints`. A refused call is a
//! [`tokio_postgres::Error`] whose [`as_db_error`](tokio_postgres::Error::as_db_error) names the
//! argument. No statement is prepared by name, so the calls work behind a transaction pooler.
#![warn(missing_docs)]

mod endpoint;
mod tenant;

use std::time::Duration;

use chrono::{DateTime, Utc};
pub use endpoint::{Endpoint, EndpointPatch, NewEndpoint};
use postgres_types::{Json, ToSql, Type};
use serde::Serialize;
use serde_json::Value;
use tokio_postgres::{Error, GenericClient, Row};
use uuid::Uuid;

/// The schema that `graphpg-events` is installed in.
#[derive(Debug, Clone)]
pub struct Outbox {
    quoted_schema: String,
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

impl Default for Outbox {
    /// The schema `graphpg_events`.
    fn default() -> Self {
        Self::in_schema("graphpg_events")
    }
}

/// A value with its PostgreSQL type, so that the statement need not be prepared first.
type Argument<'a> = (&'a (dyn ToSql + Sync), Type);

/// Gives a payload the `Debug` that `Json` requires, so that callers need only `Serialize`.
struct Payload<'a, T: ?Sized>(&'a T);

impl<T: ?Sized> std::fmt::Debug for Payload<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Payload(..)")
    }
}

impl<T: Serialize + ?Sized> Serialize for Payload<'_, T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl Outbox {
    /// Use this when the engine is configured with another `events.schema`.
    pub fn in_schema(schema: &str) -> Self {
        Self { quoted_schema: format!("\"{}\"", schema.replace('"', "\"\"")) }
    }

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
        let columns = "message_id, tenant_id, event_type, created_at, delivery_count, deduplicated, payload::text";
        let payload = Json(Payload(payload));
        let arguments: [Argument; _] = [
            (&tenant_id, Type::TEXT),
            (&event_type, Type::TEXT),
            (&payload, Type::JSONB),
            (&idempotency_key, Type::TEXT),
            (&channels, Type::TEXT_ARRAY),
        ];
        // Without channels, the call also works before the database has been upgraded.
        let row = if channels.is_empty() {
            self.call(client, columns, "send($1, $2, $3, $4)", &arguments[..4]).await?
        } else {
            self.call(client, columns, "send($1, $2, $3, $4, $5)", &arguments).await?
        };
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

    /// Adds an endpoint, which gets the messages sent from now on.
    pub async fn create_endpoint(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        endpoint: &NewEndpoint,
    ) -> Result<Endpoint, Error> {
        let NewEndpoint {
            url,
            event_types,
            secret,
            description,
            headers,
            metadata,
            event_patterns,
            channels,
        } = endpoint;
        let arguments: [Argument; _] = [
            (&tenant_id, Type::TEXT),
            (url, Type::TEXT),
            (event_types, Type::TEXT_ARRAY),
            (secret, Type::TEXT),
            (description, Type::TEXT),
            (&Json(headers), Type::JSONB),
            (metadata, Type::JSONB),
            (event_patterns, Type::TEXT_ARRAY),
            (channels, Type::TEXT_ARRAY),
        ];
        // Without patterns and channels, the call also works before the database has been upgraded.
        let row = if event_patterns.is_none() && channels.is_none() {
            self.call(client, "*", "create_endpoint($1, $2, $3, $4, $5, $6, $7)", &arguments[..7])
                .await?
        } else {
            self.call(
                client,
                "*",
                "create_endpoint($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                &arguments,
            )
            .await?
        };
        Endpoint::read(&row)
    }

    /// Changes what the patch names, and leaves the rest.
    pub async fn update_endpoint(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        id: &str,
        patch: &EndpointPatch,
    ) -> Result<Endpoint, Error> {
        let arguments: [Argument; _] =
            [(&tenant_id, Type::TEXT), (&id, Type::TEXT), (&Json(&patch.0), Type::JSONB)];
        Endpoint::read(&self.call(client, "*", "update_endpoint($1, $2, $3)", &arguments).await?)
    }

    /// Sets a new secret, generated unless one is given. The old one signs too until `grace` ends.
    pub async fn rotate_endpoint_secret(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        id: &str,
        grace: Duration,
        secret: Option<&str>,
    ) -> Result<Endpoint, Error> {
        let arguments: [Argument; _] = [
            (&tenant_id, Type::TEXT),
            (&id, Type::TEXT),
            (&grace.as_secs_f64(), Type::FLOAT8),
            (&secret, Type::TEXT),
        ];
        let function = "rotate_endpoint_secret($1, $2, make_interval(secs => $3), $4)";
        Endpoint::read(&self.call(client, "*", function, &arguments).await?)
    }

    /// Deletes an endpoint, and returns whether it existed. Its waiting events are never sent.
    pub async fn delete_endpoint(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        id: &str,
    ) -> Result<bool, Error> {
        let arguments: [Argument; _] = [(&tenant_id, Type::TEXT), (&id, Type::TEXT)];
        let row = self.call(client, "*", "delete_endpoint($1, $2)", &arguments).await?;
        row.try_get("delete_endpoint")
    }

    /// Queues an enabled endpoint's dead deliveries, and the messages that it missed while
    /// disabled, from `since` on. Returns how many.
    pub async fn recover_endpoint(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        id: &str,
        since: DateTime<Utc>,
    ) -> Result<u32, Error> {
        let arguments: [Argument; _] =
            [(&tenant_id, Type::TEXT), (&id, Type::TEXT), (&since, Type::TIMESTAMPTZ)];
        let row = self.call(client, "*", "recover_endpoint($1, $2, $3)", &arguments).await?;
        let count: i32 = row.try_get("recover_endpoint")?;
        Ok(count.unsigned_abs())
    }

    /// Queues a one-off event of a schedule, and returns its id. Without a payload it carries the
    /// configured one.
    pub async fn schedule(
        &self,
        client: &impl GenericClient,
        name: &str,
        at: DateTime<Utc>,
        payload: Option<&Value>,
    ) -> Result<Uuid, Error> {
        let arguments: [Argument; _] =
            [(&name, Type::TEXT), (&at, Type::TIMESTAMPTZ), (&payload, Type::JSONB)];
        let row = self.call(client, "*", "schedule($1, $2, $3)", &arguments).await?;
        row.try_get("schedule")
    }

    /// Withdraws a scheduled event, and returns whether it was still waiting.
    pub async fn cancel(&self, client: &impl GenericClient, id: Uuid) -> Result<bool, Error> {
        let row = self.call(client, "*", "cancel($1)", &[(&id, Type::UUID)]).await?;
        row.try_get("cancel")
    }

    /// Calls one SQL function. If it returns a single value, that column has the function's name.
    async fn call(
        &self,
        client: &impl GenericClient,
        columns: &str,
        function: &str,
        arguments: &[Argument<'_>],
    ) -> Result<Row, Error> {
        let sql = format!("SELECT {columns} FROM {}.{function}", self.quoted_schema);
        client.query_typed_one(&sql, arguments).await
    }
}
