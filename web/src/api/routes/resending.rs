//! These routes send to one endpoint on request: an example, one message again, or all that it has missed.

use actix_web::http::StatusCode;
use actix_web::post;
use chrono::{DateTime, Utc};
use graphpg_events_admin::{Admin, Recovered, Recovery, SelfService};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::message_out::MessageOut;
use crate::api::call::Call;
use crate::api::input::{Time, Verbatim};
use crate::api::reply::{Answer, Reply};
use crate::public::Error;

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes.service(send_example).service(resend).service(recover);
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ExampleIn {
    event_type: String,
    /// Only an API token may give it. Without it, the type's example is sent, or else `{}`.
    #[schema(value_type = Option<Object>)]
    payload: Option<Verbatim<Map<String, Value>>>,
    #[schema(maximum = 0)]
    example_index: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct ResendOut {}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RecoveryIn {
    since: Time,
    until: Option<Time>,
    /// Unless it is false, a row change is left out if a later one of the same row was delivered.
    skip_superseded: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RecoveryOut {
    id: String,
    /// It is always `finished`, as the messages are queued before the answer is sent.
    status: &'static str,
    task: &'static str,
    updated_at: DateTime<Utc>,
    queued: u64,
    /// How many were left out because a later change was delivered.
    superseded: u64,
    /// How many were left out because the endpoint no longer subscribes to them.
    unsubscribed: u64,
}

/// Sends a message to this endpoint alone, whatever it subscribes to.
#[utoipa::path(request_body = ExampleIn, responses((status = OK, body = MessageOut)))]
#[post("/app/{app_id}/endpoint/{endpoint_id}/send-example")]
async fn send_example(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let ExampleIn { event_type, payload, example_index } = call.body().await?;
    // Otherwise a tenant could put a message of its own making among the application's.
    if payload.is_some() {
        call.operator()?;
    }
    if example_index.is_some_and(|index| index > 0) {
        return Err(Error::invalid("exampleIndex", "can only be 0, as a type has one example"));
    }
    let payload = payload.map(|fields| Value::Object(fields.0));
    let send = async |admin: &Admin<SelfService>| {
        let id = admin.send_test(&endpoint.id, &event_type, payload.as_ref()).await?;
        let mut message = admin.message(id.as_str()).await?;
        admin.add_payloads([&mut message]).await?;
        Reply::ok(&MessageOut::from(message))
    };
    call.once(&admin, send).await
}

/// Sends a message to an endpoint again, now.
#[utoipa::path(responses((status = ACCEPTED, body = ResendOut)))]
#[post("/app/{app_id}/msg/{msg_id}/endpoint/{endpoint_id}/resend")]
async fn resend(call: Call) -> Answer {
    let (admin, message) = call.message().await?;
    let endpoint = admin.endpoint(call.part("endpoint_id")).await?;
    let send = async |admin: &Admin<SelfService>| {
        admin.resend(&endpoint.id, &message.id).await?;
        Reply::new(StatusCode::ACCEPTED, &ResendOut {})
    };
    call.once(&admin, send).await
}

/// Sends now what has failed for an endpoint, what waits for a retry, and what it missed while it was disabled.
#[utoipa::path(request_body = RecoveryIn, responses((status = ACCEPTED, body = RecoveryOut)))]
#[post("/app/{app_id}/endpoint/{endpoint_id}/recover")]
async fn recover(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let RecoveryIn { since, until, skip_superseded } = call.body().await?;
    let recovery = Recovery {
        since: Some(since.0),
        until: until.map(|time| time.0),
        with_superseded: skip_superseded == Some(false),
    };
    let queue = async |admin: &Admin<SelfService>| {
        let Recovered { queued, left_out } = admin.recover(&endpoint.id, recovery).await?;
        let id = format!("qtask_{:032x}", rand::random::<u128>());
        Reply::new(
            StatusCode::ACCEPTED,
            &RecoveryOut {
                id,
                status: "finished",
                task: "endpoint.recover",
                updated_at: Utc::now(),
                queued,
                superseded: left_out.superseded,
                unsubscribed: left_out.unsubscribed,
            },
        )
    };
    call.once(&admin, queue).await
}
