//! These routes say how far messages have come on their way to endpoints.

use std::collections::HashMap;

use actix_web::get;
use chrono::{DateTime, Utc};
use graphpg_events_admin::{Deliveries, Delivery, DeliveryState, EndpointSearch, MessageSearch};
use graphpg_events_outbox::SkipReason;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::endpoint_out::EndpointOut;
use super::message_out::MessageOut;
use super::messages::{ContentQuery, MessageQuery};
use crate::api::call::Call;
use crate::api::input::Time;
use crate::api::list::{List, PageQuery};
use crate::api::reply::{Answer, Reply};
use crate::public::Error;

/// The states, in the order of their numbers.
const STATES: [DeliveryState; 4] =
    [DeliveryState::Delivered, DeliveryState::Waiting, DeliveryState::Dead, DeliveryState::Sending];

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes.service(list_messages_of_endpoint).service(list_endpoints_of_message).service(get_stats);
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct StatusOut {
    status: u8,
    /// 0 is `success`, 1 is `pending`, 2 is `fail` and 3 is `sending`.
    status_text: &'static str,
}

impl From<DeliveryState> for StatusOut {
    fn from(state: DeliveryState) -> Self {
        let (status, status_text) = match state {
            DeliveryState::Delivered => (0, "success"),
            DeliveryState::Waiting => (1, "pending"),
            DeliveryState::Dead => (2, "fail"),
            DeliveryState::Sending => (3, "sending"),
        };
        Self { status, status_text }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct StatusQuery {
    /// 0 is success, 1 is pending, 2 is fail and 3 is sending.
    #[param(maximum = 3)]
    status: Option<usize>,
}

impl Call {
    pub(super) fn wanted_state(&self) -> Result<Option<DeliveryState>, Error> {
        let Some(number) = self.query::<StatusQuery>()?.status else { return Ok(None) };
        Ok(Some(
            *STATES
                .get(number)
                .ok_or_else(|| Error::invalid_in_query("status", "must be from 0 to 3"))?,
        ))
    }
}

/// How far one message has come on its way to one endpoint.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct DeliveryOut {
    #[serde(flatten)]
    status: StatusOut,
    next_attempt: Option<DateTime<Utc>>,
    /// Why it needed no request: `filtered`, `merged`, `version` or `transform`. Its status is then `success`, because
    /// older SDKs refuse a whole list for one `canceled`.
    #[schema(value_type = Option<String>)]
    skip_reason: Option<SkipReason>,
    /// The id of the message that went out in its place.
    merged_into: Option<String>,
}

impl From<&Delivery> for DeliveryOut {
    fn from(delivery: &Delivery) -> Self {
        Self {
            status: delivery.state.into(),
            next_attempt: delivery.next_attempt,
            skip_reason: delivery.skip_reason,
            merged_into: delivery.merged_into.as_ref().map(ToString::to_string),
        }
    }
}

#[derive(Serialize, ToSchema)]
struct EndpointMessageOut {
    #[serde(flatten)]
    message: MessageOut,
    #[serde(flatten)]
    delivery: DeliveryOut,
}

#[derive(Serialize, ToSchema)]
struct MessageEndpointOut {
    #[serde(flatten)]
    endpoint: EndpointOut,
    #[serde(flatten)]
    delivery: DeliveryOut,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct StatsQuery {
    #[param(inline)]
    since: Option<Time>,
    #[param(inline)]
    until: Option<Time>,
}

#[derive(Serialize, ToSchema)]
struct StatsOut {
    success: u64,
    pending: u64,
    sending: u64,
    fail: u64,
    /// These needed no request, as they were filtered or merged. A delivery that was given up counts under `fail`.
    canceled: u64,
}

/// Lists the messages that were queued for an endpoint, with the newest first.
#[utoipa::path(params(PageQuery, MessageQuery, StatusQuery, ContentQuery), responses((status = OK, body = List<EndpointMessageOut>)))]
#[get("/app/{app_id}/endpoint/{endpoint_id}/msg")]
async fn list_messages_of_endpoint(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let mut page = admin
        .deliveries(
            Deliveries::ToEndpoint(&endpoint.id),
            &call.message_search()?,
            call.wanted_state()?,
            &call.paging()?,
        )
        .await?;
    call.add_payloads(&admin, page.items.iter_mut().map(|delivery| &mut delivery.message)).await?;
    Reply::list(page, |delivery| EndpointMessageOut {
        delivery: (&delivery).into(),
        message: delivery.message.into(),
    })
}

/// Lists the endpoints that a message was queued for, apart from those that have been deleted.
#[utoipa::path(params(PageQuery), responses((status = OK, body = List<MessageEndpointOut>)))]
#[get("/app/{app_id}/msg/{msg_id}/endpoint")]
async fn list_endpoints_of_message(call: Call) -> Answer {
    let (admin, message) = call.message().await?;
    let mut page = admin
        .deliveries(
            Deliveries::OfMessage(&message.id),
            &MessageSearch::default(),
            None,
            &call.paging()?,
        )
        .await?;
    let endpoints = admin.endpoints(&EndpointSearch::default()).await?;
    let endpoints: HashMap<_, EndpointOut> =
        endpoints.into_iter().map(|endpoint| (endpoint.id.clone(), endpoint.into())).collect();
    page.items.retain(|delivery| endpoints.contains_key(&delivery.endpoint_id));
    Reply::list(page, |delivery| MessageEndpointOut {
        endpoint: endpoints[&delivery.endpoint_id].clone(),
        delivery: (&delivery).into(),
    })
}

/// Counts the retained messages that were queued for an endpoint, by their status.
#[utoipa::path(params(StatsQuery), responses((status = OK, body = StatsOut)))]
#[get("/app/{app_id}/endpoint/{endpoint_id}/stats")]
async fn get_stats(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let StatsQuery { since, until } = call.query()?;
    let search = MessageSearch {
        since: since.map(|time| time.0),
        before: until.map(|time| time.0),
        ..MessageSearch::default()
    };
    let counts = admin.count_deliveries(&endpoint.id, &search).await?;
    Reply::ok(&StatsOut {
        success: counts.delivered,
        pending: counts.waiting,
        sending: counts.sending,
        fail: counts.dead,
        canceled: counts.skipped,
    })
}
