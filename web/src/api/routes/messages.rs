//! These routes create, list and expunge a tenant's messages.

use actix_web::http::StatusCode;
use actix_web::{delete, get, post};
use chrono::{DateTime, Utc};
use graphpg_events_admin::{Admin, Created, MessageSearch, NewMessage, SelfService, TenantMessage};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::applications::ApplicationIn;
use super::raw_payload::{RawPayloadIn, as_json};
use crate::api::call::Call;
use crate::api::input::{Time, UNSUPPORTED, check_fits_path, refuse_unsupported};
use crate::api::list::{List, PageQuery};
use crate::api::reply::{Answer, Reply};
use crate::public::{Error, LARGEST_BODY};

/// This leaves room for the other fields beside the largest payload that `send()` takes.
const LARGEST_MESSAGE: usize = (8 << 20) + LARGEST_BODY;

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(create_message)
        .service(list_messages)
        .service(get_message)
        .service(expunge_message);
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct MessageIn {
    event_type: String,
    #[schema(value_type = Object)]
    payload: Box<RawValue>,
    /// No two of an application's messages may have the same.
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    /// Creates the application if it is missing.
    application: Option<ApplicationIn>,
    #[schema(ignore)]
    deliver_at: Option<Value>,
    transformations_params: Option<RawPayloadIn>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct MessageOut {
    id: String,
    event_type: String,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    /// A payload that is no object is under `value`.
    #[schema(value_type = Object)]
    payload: Payload,
    timestamp: DateTime<Utc>,
}

/// The SDKs refuse a whole list for one payload that is no object.
#[derive(Serialize)]
#[serde(untagged)]
enum Payload {
    Object(Box<RawValue>),
    Other { value: Box<RawValue> },
    LeftOut {},
}

impl From<TenantMessage> for MessageOut {
    fn from(message: TenantMessage) -> Self {
        Self {
            id: message.id.to_string(),
            event_type: message.event_type,
            event_id: message.idempotency_key,
            channels: message.channels,
            payload: match message.payload {
                Some(value) if is_object(&value) => Payload::Object(value),
                Some(value) => Payload::Other { value },
                None => Payload::LeftOut {},
            },
            timestamp: message.created_at,
        }
    }
}

fn is_object(value: &RawValue) -> bool {
    value.get().starts_with('{')
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct MessageQuery {
    #[param(inline)]
    before: Option<Time>,
    #[param(inline)]
    after: Option<Time>,
    channel: Option<String>,
    /// They are joined by commas.
    event_types: Option<String>,
    /// It is not supported, and is refused.
    tag: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ContentQuery {
    /// If it is false, payloads and receivers' replies are left empty.
    #[param(default = true)]
    with_content: Option<bool>,
}

impl Call {
    pub(super) fn message_search(&self) -> Result<MessageSearch, Error> {
        let MessageQuery { before, after, channel, event_types, tag } = self.query()?;
        if tag.is_some() {
            return Err(Error::invalid_in_query("tag", UNSUPPORTED));
        }
        let event_types =
            event_types.iter().flat_map(|types| types.split(',')).map(String::from).collect();
        Ok(MessageSearch {
            since: after.map(|time| time.0),
            before: before.map(|time| time.0),
            channel,
            event_types,
        })
    }

    pub(super) fn wants_content(&self) -> Result<bool, Error> {
        Ok(self.query::<ContentQuery>()?.with_content.unwrap_or(true))
    }

    /// Fills in the payloads, unless the request wants none.
    pub(super) async fn add_payloads<'a>(
        &self,
        admin: &Admin<SelfService>,
        messages: impl IntoIterator<Item = &'a mut TenantMessage>,
    ) -> Result<(), Error> {
        if self.wants_content()? {
            admin.add_payloads(messages).await?;
        }
        Ok(())
    }
}

/// Creates a message, and queues it for the endpoints that want it. It has committed before the answer is sent.
#[utoipa::path(params(ContentQuery), request_body = MessageIn, responses((status = ACCEPTED, body = MessageOut)))]
#[post("/app/{app_id}/msg")]
async fn create_message(call: Call) -> Answer {
    let admin = call.tenant_of_operator()?;
    let wants_content = call.wants_content()?;
    let given: MessageIn = call.large_body(LARGEST_MESSAGE).await?;
    refuse_unsupported("deliverAt", given.deliver_at.as_ref())?;
    check_fits_path("eventId", given.event_id.as_deref().unwrap_or_default())?;
    let params = given.transformations_params.unwrap_or_default();
    let raw = params.checked()?;
    if raw.is_none() && !is_object(&given.payload) {
        return Err(Error::invalid("payload", "is not a JSON object"));
    }
    let if_missing = ApplicationIn::if_missing(given.application, &admin).await?;
    let new = NewMessage {
        event_type: &given.event_type,
        payload: &given.payload,
        idempotency_key: given.event_id.as_deref(),
        channels: given.channels.iter().flatten().map(String::as_str).collect(),
    };
    let created =
        admin.create_message(&new, raw, if_missing.as_ref(), call.reply_key().as_ref()).await;
    // Only the payload is left for PostgreSQL to parse, so a value that it cannot store is in that.
    let message = match created.map_err(|error| Error::from(error).renaming("", "payload"))? {
        Created::Now { id, at } => TenantMessage {
            id,
            event_type: given.event_type,
            idempotency_key: given.event_id,
            channels: given.channels.filter(|channels| !channels.is_empty()),
            created_at: at,
            shaped_by: None,
            is_skipped: Some(false),
            payload: match raw {
                _ if !wants_content => None,
                Some((text, _)) => as_json(text),
                None => Some(given.payload),
            },
        },
        Created::Earlier(id) => {
            let admin = admin.on_its_behalf();
            let mut earlier = admin.message(id.as_str()).await?;
            call.add_payloads(&admin, [&mut earlier]).await?;
            earlier
        }
    };
    Reply::new(StatusCode::ACCEPTED, &MessageOut::from(message))
}

/// Lists an application's messages, with the newest first.
#[utoipa::path(params(PageQuery, MessageQuery, ContentQuery), responses((status = OK, body = List<MessageOut>)))]
#[get("/app/{app_id}/msg")]
async fn list_messages(call: Call) -> Answer {
    let admin = call.tenant().await?;
    let mut page = admin.message_page(&call.message_search()?, &call.paging()?).await?;
    call.add_payloads(&admin, &mut page.items).await?;
    Reply::list(page, MessageOut::from)
}

/// Gives one message, by its id or its `eventId`.
#[utoipa::path(params(ContentQuery), responses((status = OK, body = MessageOut)))]
#[get("/app/{app_id}/msg/{msg_id}")]
async fn get_message(call: Call) -> Answer {
    let (admin, mut message) = call.message().await?;
    call.add_payloads(&admin, [&mut message]).await?;
    Reply::ok(&MessageOut::from(message))
}

/// Deletes a message's payload. What waits to be sent of it is never sent.
#[utoipa::path(responses((status = NO_CONTENT)))]
#[delete("/app/{app_id}/msg/{msg_id}/content")]
async fn expunge_message(call: Call) -> Answer {
    let (admin, message) = call.message().await?;
    admin.expunge(&message.id).await?;
    Reply::no_content()
}
