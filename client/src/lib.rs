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
mod message;
mod tenant;

use std::time::Duration;

use chrono::{DateTime, Utc};
pub use endpoint::{Endpoint, EndpointPatch, NewEndpoint, SEALED};
pub use message::{NewMessage, Sent};
use postgres_types::{Json, ToSql, Type};
use serde_json::Value;
use tokio_postgres::{Error, GenericClient, Row};
use uuid::Uuid;

/// The schema that `graphpg-events` is installed in.
#[derive(Debug, Clone)]
pub struct Outbox {
    quoted_schema: String,
}

impl Default for Outbox {
    /// The schema `graphpg_events`.
    fn default() -> Self {
        Self::in_schema("graphpg_events")
    }
}

/// Makes the events and messages of the rest of this transaction part of a trace. `traceparent` is written as W3C
/// Trace Context has it, and one that is invalid is ignored.
pub async fn set_traceparent(
    transaction: &impl GenericClient,
    traceparent: &str,
) -> Result<(), Error> {
    let sql = "SELECT set_config('graphpg_events.traceparent', $1, true)";
    transaction.query_typed(sql, &[(&traceparent, Type::TEXT)]).await.map(drop)
}

/// A value with its PostgreSQL type, so that the statement need not be prepared first.
type Argument<'a> = (&'a (dyn ToSql + Sync), Type);

impl Outbox {
    /// Use this when the engine is configured with another `events.schema`.
    pub fn in_schema(schema: &str) -> Self {
        Self { quoted_schema: format!("\"{}\"", schema.replace('"', "\"\"")) }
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
            filter,
            version,
            signature,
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
            (filter, Type::TEXT),
            (version, Type::TEXT),
            (signature, Type::TEXT),
        ];
        let function = "create_endpoint($1, $2, $3, $4, $5, $6, $7, $8, $9, $10::jsonb, $11, $12)";
        Endpoint::read(&self.call(client, "*", function, &arguments).await?)
    }

    /// Changes what the patch names, and leaves the rest.
    pub async fn update_endpoint(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        id: &str,
        patch: &EndpointPatch,
    ) -> Result<Endpoint, Error> {
        let arguments: [Argument; _] = [
            (&tenant_id, Type::TEXT),
            (&id, Type::TEXT),
            (&Json(&patch.fields), Type::JSONB),
            (&patch.filter, Type::TEXT),
        ];
        let function = "update_endpoint($1, $2,
            CASE WHEN $4 IS NULL THEN $3 ELSE $3 || jsonb_build_object('filter', $4::jsonb) END)";
        Endpoint::read(&self.call(client, "*", function, &arguments).await?)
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
