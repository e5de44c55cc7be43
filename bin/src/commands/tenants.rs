//! These are the commands about one tenant: `send`, `cancel-message` and `tenant`.

use std::io::{self, Read};

use graphpg_events_admin::text::count;
use graphpg_events_admin::{self as admin, Admin, Cancellation, Operator, Tenant};
use graphpg_events_outbox::MessageId;
use serde_json::json;

use super::arguments::parse_json;
use crate::cli::{Format, NewMessage, TenantCommand};
use crate::error::Error;
use crate::output;

/// No more than this many bytes are read from stdin.
const LARGEST_PAYLOAD: u64 = 64 << 20;

pub(super) async fn send(admin: &Admin<Operator>, given: NewMessage) -> Result<(), Error> {
    let mut payload = given.payload;
    if payload == "-" {
        payload = io::read_to_string(io::stdin().take(LARGEST_PAYLOAD))
            .map_err(Error::system("read the payload"))?;
    }
    let message = admin::NewMessage {
        event_type: &given.event_type,
        payload: parse_json("the payload", &payload)?,
        idempotency_key: given.idempotency_key.as_deref(),
        channels: given.channel.iter().map(String::as_str).collect(),
        ordering_key: given.ordering_key.as_deref(),
        debounce: given.debounce.map(Into::into),
        deliver_at: given.deliver_at,
        tags: given.tag.iter().map(String::as_str).collect(),
        traceparent: given.traceparent.as_deref(),
    };
    let sent = admin.for_tenant(given.tenant).send(&message).await?;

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
    Ok(output::result(given.format, &value, &words)?)
}

pub(super) async fn cancel_message(
    tenant: &Admin<Tenant>,
    id: &MessageId,
    format: Format,
) -> Result<(), Error> {
    let outcome = tenant.cancel_message(id).await?;
    let words = match outcome {
        Cancellation::Withdrawn => format!("Withdrew {id} wherever no request can have started."),
        Cancellation::NothingWaited => {
            format!("Nothing of {id} was left to withdraw. It will not be replayed or recovered.")
        }
        Cancellation::Forwarded => {
            format!("{id} is still on a shard, and will be cancelled as it reaches the home.")
        }
    };
    Ok(output::result(format, &json!({ "withdrawn": outcome == Cancellation::Withdrawn }), &words)?)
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
        TenantCommand::PortalLink { tenant, expires_in, read_only, actor } => {
            let token = admin
                .for_tenant(tenant)
                .portal_token(*expires_in, read_only, actor.as_deref())
                .await?;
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
