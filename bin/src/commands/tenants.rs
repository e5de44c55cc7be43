//! These are the commands about one tenant: `send` and `tenant`.

use std::io::{self, Read};

use graphpg_events_admin::text::count;
use graphpg_events_admin::{self as admin, Admin, Operator};
use serde_json::json;

use super::arguments::parse_json;
use crate::cli::{Format, NewMessage, TenantCommand};
use crate::error::Error;
use crate::output;

/// No more than this many bytes are read from stdin.
const LARGEST_PAYLOAD: u64 = 64 << 20;

pub(super) async fn send(admin: &Admin<Operator>, message: NewMessage) -> Result<(), Error> {
    let NewMessage { tenant, event_type, mut payload, idempotency_key, channel, format } = message;
    if payload == "-" {
        payload = io::read_to_string(io::stdin().take(LARGEST_PAYLOAD))
            .map_err(Error::system("read the payload"))?;
    }
    let message = admin::NewMessage {
        event_type: &event_type,
        payload: parse_json("the payload", &payload)?,
        idempotency_key: idempotency_key.as_deref(),
        channels: channel.iter().map(String::as_str).collect(),
    };
    let sent = admin.for_tenant(tenant).send(&message).await?;

    let id = &sent.message_id;
    let words = if sent.deduplicated {
        format!("That key was used for {id}, so nothing was sent.")
    } else {
        format!("Queued {id} for {}.", count(sent.delivery_count.into(), "endpoint"))
    };
    let value = json!({
        "message_id": id,
        "delivery_count": sent.delivery_count,
        "deduplicated": sent.deduplicated,
    });
    Ok(output::result(format, &value, &words)?)
}

pub(super) async fn tenant(
    admin: &Admin<Operator>,
    command: TenantCommand,
    format: Format,
) -> Result<(), Error> {
    let (value, words) = match command {
        TenantCommand::Erase { tenant } => {
            let messages = admin.for_tenant(tenant.clone()).erase().await?;
            (
                json!({ "erased_messages": messages }),
                format!("Erased {tenant}, with {}.", count(messages, "message")),
            )
        }
        TenantCommand::PortalLink { tenant, expires_in, read_only } => {
            let token = admin.for_tenant(tenant).portal_token(*expires_in, read_only).await?;
            let url = admin.config().public.portal_link(&token);
            (json!({ "url": url, "token": token }), url)
        }
        TenantCommand::RevokeTokens { tenant } => {
            let revoked = admin.for_tenant(tenant).revoke_portal_tokens().await?;
            (json!({ "revoked": revoked }), format!("Revoked {}.", count(revoked, "token")))
        }
    };
    Ok(output::result(format, &value, &words)?)
}
