//! These are the calls for the catalogue, for a tenant's own actions, and for its access and erasure.

use std::time::Duration;

use postgres_types::Type;
use serde_json::Value;
use tokio_postgres::{Error, GenericClient};

use crate::{Argument, Outbox};

impl Outbox {
    /// Adds an event type to the catalogue, or replaces its description, schema and example.
    pub async fn define_event_type(
        &self,
        client: &impl GenericClient,
        name: &str,
        description: &str,
        schema: Option<&Value>,
        example: Option<&Value>,
    ) -> Result<(), Error> {
        let arguments: [Argument; _] = [
            (&name, Type::TEXT),
            (&description, Type::TEXT),
            (&schema, Type::JSONB),
            (&example, Type::JSONB),
        ];
        self.call(client, "1", "define_event_type($1, $2, $3, $4)", &arguments).await?;
        Ok(())
    }

    /// Sends a message to one endpoint alone, whatever it subscribes to, and returns the message's id.
    /// Without a payload, it sends the type's example.
    pub async fn send_test(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        id: &str,
        event_type: &str,
        payload: Option<&Value>,
    ) -> Result<String, Error> {
        let arguments: [Argument; _] = [
            (&tenant_id, Type::TEXT),
            (&id, Type::TEXT),
            (&event_type, Type::TEXT),
            (&payload, Type::JSONB),
        ];
        self.call(client, "*", "send_test($1, $2, $3, $4)", &arguments).await?.try_get("send_test")
    }

    /// Sends one message to one endpoint again. It returns false if that is happening already.
    pub async fn resend(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        id: &str,
        message_id: &str,
    ) -> Result<bool, Error> {
        let arguments: [Argument; _] =
            [(&tenant_id, Type::TEXT), (&id, Type::TEXT), (&message_id, Type::TEXT)];
        self.call(client, "*", "resend($1, $2, $3)", &arguments).await?.try_get("resend")
    }

    /// Deletes all that is stored of a tenant, and returns how many messages it had.
    pub async fn erase_tenant(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
    ) -> Result<u32, Error> {
        let row = self.call(client, "*", "erase_tenant($1)", &[(&tenant_id, Type::TEXT)]).await?;
        Ok(row.try_get::<_, i32>("erase_tenant")?.unsigned_abs())
    }

    /// Makes a token with which a tenant reaches the portal and the API, for at most 30 days.
    pub async fn portal_token(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        expires_in: Duration,
        read_only: bool,
    ) -> Result<String, Error> {
        self.portal_token_for(client, tenant_id, expires_in, read_only, None).await
    }

    /// The same, with the name under which the audit trail lists what is done with the token.
    pub async fn portal_token_for(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
        expires_in: Duration,
        read_only: bool,
        actor: Option<&str>,
    ) -> Result<String, Error> {
        let arguments: [Argument; _] = [
            (&tenant_id, Type::TEXT),
            (&expires_in.as_secs_f64(), Type::FLOAT8),
            (&read_only, Type::BOOL),
            (&actor, Type::TEXT),
        ];
        self.call(client, "*", "portal_token($1, make_interval(secs => $2), $3, $4)", &arguments)
            .await?
            .try_get("portal_token")
    }

    /// Ends all of a tenant's tokens and sessions, and returns how many tokens were still valid.
    pub async fn revoke_portal_tokens(
        &self,
        client: &impl GenericClient,
        tenant_id: &str,
    ) -> Result<u32, Error> {
        let row =
            self.call(client, "*", "revoke_portal_tokens($1)", &[(&tenant_id, Type::TEXT)]).await?;
        Ok(row.try_get::<_, i32>("revoke_portal_tokens")?.unsigned_abs())
    }
}
