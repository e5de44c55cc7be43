//! These routes reach an endpoint's signing secret and its headers.

use std::collections::BTreeMap;
use std::time::Duration;

use actix_web::http::header::USER_AGENT;
use actix_web::{get, patch, post, put};
use graphpg_events_admin::{Admin, SelfService};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::call::Call;
use crate::api::reply::{Answer, Reply};
use crate::api::secret::GivenSecret;

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(get_secret)
        .service(rotate_secret)
        .service(get_headers)
        .service(put_headers)
        .service(patch_headers);
}

#[derive(Serialize, ToSchema)]
struct SecretOut {
    key: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RotationIn {
    /// Without it, a secret is generated.
    key: Option<String>,
    /// For how long the old secret signs too.
    #[schema(default = 86400)]
    grace_period_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct HeadersOut {
    /// It is always empty, since no value is shown.
    headers: BTreeMap<String, String>,
    sensitive: Vec<String>,
}

#[derive(Deserialize, ToSchema)]
struct HeadersIn {
    headers: BTreeMap<String, String>,
    /// The headers of these names keep their values.
    sensitive: Option<Vec<String>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct HeaderChangesIn {
    /// Null removes a header.
    #[serde(default)]
    headers: BTreeMap<String, Option<String>>,
    delete_headers: Option<Vec<String>>,
}

/// Gives the secret with which an endpoint's requests are signed.
#[utoipa::path(responses((status = OK, body = SecretOut)))]
#[get("/app/{app_id}/endpoint/{endpoint_id}/secret")]
async fn get_secret(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    Reply::ok(&SecretOut { key: admin.reveal_secret(&endpoint.id).await? })
}

/// Gives an endpoint a new secret. Svix's SDKs before 2.7 get no body, which is what they expect.
#[utoipa::path(request_body = RotationIn, responses((status = OK, body = SecretOut), (status = NO_CONTENT)))]
#[post("/app/{app_id}/endpoint/{endpoint_id}/secret/rotate")]
async fn rotate_secret(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let given: RotationIn = call.body().await?;
    let grace = Duration::from_secs(given.grace_period_seconds.unwrap_or(86400).into());
    let rotate = async |admin: &Admin<SelfService>| {
        let secret = given
            .key
            .clone()
            .map(|key| GivenSecret::read(key, endpoint.signature.is_some()))
            .transpose()?;
        let stored = secret.as_ref().map(|secret| secret.stored.as_str());
        let rotated = admin.rotate_endpoint_secret(&endpoint.id, grace, stored).await?;
        if let Some(secret) = secret {
            secret.keep_spelling(admin, &endpoint.id).await?;
        }
        if sdk_version(&call).is_some_and(|version| version < (2, 7)) {
            return Reply::no_content();
        }
        Reply::ok(&SecretOut { key: given.key.unwrap_or(rotated.secret) })
    };
    call.once(&admin, rotate).await.map_err(|error| error.renaming("secret", "key"))
}

/// The major and minor version of Svix's SDK, which calls itself `svix-libs/1.99.1/java` or the like.
fn sdk_version(call: &Call) -> Option<(u32, u32)> {
    let agent = call.request.headers().get(USER_AGENT)?.to_str().ok()?;
    let mut numbers = agent.strip_prefix("svix-libs/")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// Gives the names of the headers that are added to an endpoint's requests.
#[utoipa::path(responses((status = OK, body = HeadersOut)))]
#[get("/app/{app_id}/endpoint/{endpoint_id}/headers")]
async fn get_headers(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    Reply::ok(&HeadersOut {
        headers: BTreeMap::new(),
        sensitive: admin.header_names(&endpoint.id).await?,
    })
}

/// Replaces all of an endpoint's headers.
#[utoipa::path(request_body = HeadersIn, responses((status = NO_CONTENT)))]
#[put("/app/{app_id}/endpoint/{endpoint_id}/headers")]
async fn put_headers(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let HeadersIn { headers, sensitive } = call.body().await?;
    let kept = sensitive.unwrap_or_default();
    admin
        .in_transaction(async |admin| admin.replace_headers(&endpoint.id, headers, &kept).await)
        .await?;
    Reply::no_content()
}

/// Sets or removes some of an endpoint's headers.
#[utoipa::path(request_body = HeaderChangesIn, responses((status = NO_CONTENT)))]
#[patch("/app/{app_id}/endpoint/{endpoint_id}/headers")]
async fn patch_headers(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let HeaderChangesIn { mut headers, delete_headers } = call.body().await?;
    headers.extend(delete_headers.into_iter().flatten().map(|name| (name, None)));
    admin.in_transaction(async |admin| admin.change_headers(&endpoint.id, headers).await).await?;
    Reply::no_content()
}
