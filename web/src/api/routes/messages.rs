//! These routes create, list, cancel and expunge a tenant's messages.

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::{delete, get, post};
use graphpg_events_admin::{
    self as admin, Admin, Cancellation, Created, MessageOptions, MessageSearch, NewMessage,
    SelfService, Tenant, TenantMessage,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::applications::ApplicationIn;
use super::message_out::MessageOut;
use super::raw_payload::{RawPayloadIn, as_json};
use crate::api::call::Call;
use crate::api::input::{LaterTime, Time, check_fits_path, is_object};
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
        .service(cancel_message)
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
    /// Up to 5, by which lists find it.
    tags: Option<Vec<String>>,
    /// No attempt is made before then. It does not go with `orderingKey`.
    deliver_at: Option<LaterTime>,
    /// At each endpoint, messages with the same key go out one at a time, in order.
    ordering_key: Option<String>,
    /// It waits this long. Then the last of the messages that directly follow it with the same `orderingKey` and
    /// type goes out in its place.
    #[schema(minimum = 0, maximum = 3600)]
    debounce_seconds: Option<f64>,
    transformations_params: Option<RawPayloadIn>,
}

#[derive(Serialize, ToSchema)]
struct CancellationOut {
    /// Whether any delivery was withdrawn. It is false for a message that a shard has not forwarded yet, which
    /// is cancelled as it arrives.
    withdrawn: bool,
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
        let event_types =
            event_types.iter().flat_map(|types| types.split(',')).map(String::from).collect();
        Ok(MessageSearch {
            since: after.map(|time| time.0),
            before: before.map(|time| time.0),
            channel,
            tag,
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
    check_fits_path("eventId", given.event_id.as_deref().unwrap_or_default())?;
    let params = given.transformations_params.unwrap_or_default();
    let raw = params.checked()?;
    if raw.is_none() && !is_object(&given.payload) {
        return Err(Error::invalid("payload", "is not a JSON object"));
    }
    let if_missing = ApplicationIn::if_missing(given.application, &admin).await?;
    if if_missing.is_some() && !call.may("POST", "/api/v1/app") && !admin.is_known().await? {
        call.check_right("POST", "/api/v1/app")?;
    }
    let new = NewMessage {
        event_type: &given.event_type,
        payload: &given.payload,
        idempotency_key: given.event_id.as_deref(),
        channels: given.channels.iter().flatten().map(String::as_str).collect(),
        ordering_key: given.ordering_key.as_deref(),
        debounce: given.debounce_seconds.map(debounce).transpose()?,
        deliver_at: given.deliver_at.map(|time| time.0),
        tags: given.tags.iter().flatten().map(String::as_str).collect(),
        traceparent: call
            .request
            .headers()
            .get("traceparent")
            .and_then(|value| value.to_str().ok()),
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
            options: MessageOptions {
                tags: given.tags.unwrap_or_default(),
                ordering_key: given.ordering_key,
                debounce_seconds: given.debounce_seconds,
                deliver_at: given.deliver_at.map(|time| time.0),
                is_cancelled: false,
            },
            created_at: at,
            shaped_by: None,
            is_hidden: Some(false),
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

fn debounce(seconds: f64) -> Result<Duration, Error> {
    if !(0.0..=3600.0).contains(&seconds) {
        return Err(Error::invalid("debounceSeconds", "must be from 0 to 3600"));
    }
    Ok(Duration::from_secs_f64(seconds))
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

/// Withdraws the deliveries of a message for which no request can have started. Nothing sends it again later.
#[utoipa::path(responses((status = OK, body = CancellationOut)))]
#[post("/app/{app_id}/msg/{msg_id}/cancel")]
async fn cancel_message(call: Call) -> Answer {
    let (admin, name) = (call.tenant_of_operator()?, call.part("msg_id"));
    let id = match admin.on_its_behalf().message(name).await {
        Ok(message) => message.id,
        // It may still be on a shard.
        Err(admin::Error::UnknownId(_)) => name.into(),
        Err(error) => return Err(error.into()),
    };
    let cancel = async |admin: &Admin<Tenant>| {
        let withdrawn = admin.cancel_message(&id).await? == Cancellation::Withdrawn;
        Reply::ok(&CancellationOut { withdrawn })
    };
    call.once(&admin, cancel).await
}

/// Deletes a message's payload. What waits to be sent of it is never sent.
#[utoipa::path(responses((status = NO_CONTENT)))]
#[delete("/app/{app_id}/msg/{msg_id}/content")]
async fn expunge_message(call: Call) -> Answer {
    let (admin, message) = call.message().await?;
    admin.expunge(&message.id).await?;
    Reply::no_content()
}
