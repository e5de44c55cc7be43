//! These routes list the requests that were made to a tenant's endpoints.

use actix_web::get;
use chrono::{DateTime, Utc};
use graphpg_events_admin::{
    Admin, AttemptSearch, Deliveries, DeliveryState, Page, Paging, SelfService, TenantAttempt,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::deliveries::{StatusOut, StatusQuery};
use super::message_out::MessageOut;
use super::messages::{ContentQuery, MessageQuery};
use crate::api::call::Call;
use crate::api::list::{List, PageQuery};
use crate::api::reply::{Answer, Reply};
use crate::public::Error;

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_attempts_of_endpoint)
        .service(list_attempts_of_message)
        .service(get_attempt);
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AttemptOut {
    id: String,
    msg_id: String,
    endpoint_id: String,
    /// The endpoint's present URL. It is empty if the endpoint has been deleted.
    url: String,
    /// The start of the reply's body, or else why there was no reply.
    response: String,
    /// It is 0 if there was no reply.
    response_status_code: u16,
    response_duration_ms: u32,
    #[serde(flatten)]
    status: StatusOut,
    /// It is 1 for the first attempt after a resend, and otherwise 0.
    trigger_type: u8,
    timestamp: DateTime<Utc>,
    #[serde(skip_serializing_if = "Option::is_none")]
    msg: Option<MessageOut>,
}

impl AttemptOut {
    fn new(attempt: TenantAttempt, with_content: bool, with_message: bool) -> Self {
        let state =
            if attempt.error.is_none() { DeliveryState::Delivered } else { DeliveryState::Dead };
        let response = if attempt.status_code.is_some() { attempt.response } else { attempt.error };
        Self {
            id: attempt.id,
            msg_id: attempt.message.id.to_string(),
            endpoint_id: attempt.endpoint_id.to_string(),
            url: attempt.url.unwrap_or_default(),
            response: response.filter(|_| with_content).unwrap_or_default(),
            response_status_code: attempt.status_code.unwrap_or(0),
            response_duration_ms: attempt.duration_ms.unwrap_or(0),
            status: state.into(),
            trigger_type: attempt.is_manual.into(),
            timestamp: attempt.attempted_at,
            msg: with_message.then(|| attempt.message.into()),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct AttemptQuery {
    /// The hundreds of the reply's status, such as 500, or 0 for no reply.
    status_code_class: Option<u16>,
    /// An endpoint's id or uid.
    endpoint_id: Option<String>,
    /// Gives each attempt its message, as `msg`.
    with_msg: Option<bool>,
}

async fn list(call: &Call, admin: &Admin<SelfService>, whose: Deliveries<'_>) -> Answer {
    let query: AttemptQuery = call.query()?;
    let (with_content, with_message) = (call.wants_content()?, query.with_msg == Some(true));
    let mut search = AttemptSearch {
        messages: call.message_search()?,
        status_class: query.status_code_class,
        ..AttemptSearch::default()
    };
    if search.status_class.is_some_and(|class| class % 100 != 0 || class > 500) {
        return Err(Error::invalid_in_query(
            "status_code_class",
            "must be 0, 100, 200, 300, 400 or 500",
        ));
    }
    if let Some(id_or_uid) = &query.endpoint_id {
        search.endpoint = Some(admin.endpoint(id_or_uid).await?.id);
    }
    let state = call.wanted_state()?;
    search.is_success = state.map(|state| state == DeliveryState::Delivered);
    let mut page = match state {
        // An attempt is stored once it has ended.
        Some(DeliveryState::Waiting | DeliveryState::Sending) => {
            Page { items: Vec::new(), next: None }
        }
        _ => admin.attempts(whose, &search, &call.paging()?).await?,
    };
    if with_message {
        call.add_payloads(admin, page.items.iter_mut().map(|attempt| &mut attempt.message)).await?;
    }
    Reply::list(page, |attempt| AttemptOut::new(attempt, with_content, with_message))
}

/// Lists the attempts at an endpoint: those of the newest message first, and of these the latest first.
#[utoipa::path(params(PageQuery, MessageQuery, StatusQuery, AttemptQuery, ContentQuery), responses((status = OK, body = List<AttemptOut>)))]
#[get("/app/{app_id}/attempt/endpoint/{endpoint_id}")]
async fn list_attempts_of_endpoint(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    list(&call, &admin, Deliveries::ToEndpoint(&endpoint.id)).await
}

/// Lists the attempts with a message: endpoint by endpoint, with the latest first.
#[utoipa::path(params(PageQuery, MessageQuery, StatusQuery, AttemptQuery, ContentQuery), responses((status = OK, body = List<AttemptOut>)))]
#[get("/app/{app_id}/attempt/msg/{msg_id}")]
async fn list_attempts_of_message(call: Call) -> Answer {
    let (admin, message) = call.message().await?;
    list(&call, &admin, Deliveries::OfMessage(&message.id)).await
}

/// Gives one attempt.
#[utoipa::path(responses((status = OK, body = AttemptOut)))]
#[get("/app/{app_id}/msg/{msg_id}/attempt/{attempt_id}")]
async fn get_attempt(call: Call) -> Answer {
    let (admin, message) = call.message().await?;
    let search =
        AttemptSearch { id: Some(call.part("attempt_id").into()), ..AttemptSearch::default() };
    let mut paging = Paging::first(1);
    loop {
        let mut page = admin.attempts(Deliveries::OfMessage(&message.id), &search, &paging).await?;
        if let Some(attempt) = page.items.pop() {
            return Reply::ok(&AttemptOut::new(attempt, true, false));
        }
        paging.after = Some(page.next.ok_or(Error::NotFound)?);
    }
}
