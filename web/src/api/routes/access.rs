//! These routes make and end a tenant's portal tokens.

use std::time::Duration;

use actix_web::post;
use graphpg_events_admin::{Admin, Tenant};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::applications::ApplicationIn;
use crate::api::call::Call;
use crate::api::input::refuse_unsupported;
use crate::api::reply::{Answer, Reply};
use crate::public::Error;

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes.service(create_portal_access).service(expire_portal_access);
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AccessIn {
    /// How many seconds the token lasts.
    #[schema(minimum = 1, maximum = 2592000, default = 3600)]
    expiry: Option<u32>,
    read_only: Option<bool>,
    /// Who the token is for. The audit trail and the portal list what is done with it under this name.
    actor: Option<String>,
    /// Only `["ViewBase"]` is supported, which is the same as `readOnly`.
    capabilities: Option<Vec<String>>,
    /// Creates the application if it is missing.
    application: Option<ApplicationIn>,
    #[schema(ignore)]
    feature_flags: Option<Value>,
}

#[derive(Serialize, ToSchema)]
struct AccessOut {
    url: String,
    token: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ExpiryIn {
    /// The tokens last at most this many seconds more.
    expiry: Option<u32>,
    #[schema(ignore)]
    session_ids: Option<Value>,
}

/// Makes a portal token, and the link that opens the portal with it.
#[utoipa::path(request_body = AccessIn, responses((status = OK, body = AccessOut)))]
#[post("/auth/app-portal-access/{app_id}")]
async fn create_portal_access(call: Call) -> Answer {
    let admin = call.tenant_of_operator()?;
    let given: AccessIn = call.body().await?;
    refuse_unsupported("featureFlags", given.feature_flags.as_ref())?;
    let is_read_only = match given.capabilities.as_deref() {
        None => given.read_only == Some(true),
        Some([only]) if only == "ViewBase" => true,
        Some(_) => {
            return Err(Error::invalid(
                "capabilities",
                "can only be [\"ViewBase\"]: leave it out for full access",
            ));
        }
    };
    let expires_in = Duration::from_secs(given.expiry.unwrap_or(3600).into());
    let if_missing = ApplicationIn::if_missing(given.application, &admin).await?;
    let create = async |admin: &Admin<Tenant>| {
        // The lock may have to wait for a recovery, so it is taken only for a tenant that seems to be missing.
        if !admin.is_known().await? && !admin.lock_tenant().await? {
            admin.store_record(&if_missing.ok_or(Error::NotFound)?, true).await?;
        }
        let token = admin.portal_token(expires_in, is_read_only, given.actor.as_deref()).await?;
        // Without `public_url`, the address at which the caller has reached us is the best guess.
        let mut settings = admin.config().public.clone();
        let reached = call.request.connection_info().clone();
        settings.url.get_or_insert_with(|| format!("{}://{}", reached.scheme(), reached.host()));
        Reply::ok(&AccessOut { url: settings.portal_link(&token), token })
    };
    call.once(&admin, create).await
}

/// Ends all of an application's portal tokens and sessions.
#[utoipa::path(request_body = ExpiryIn, responses((status = NO_CONTENT)))]
#[post("/auth/app/{app_id}/expire-all")]
async fn expire_portal_access(call: Call) -> Answer {
    let admin = call.tenant_of_operator()?;
    let given: ExpiryIn = call.body().await?;
    refuse_unsupported("sessionIds", given.session_ids.as_ref())?;
    let expire = async |admin: &Admin<Tenant>| {
        let has_tokens = admin
            .shorten_portal_tokens(Duration::from_secs(given.expiry.unwrap_or(0).into()))
            .await?;
        if has_tokens || admin.is_known().await? {
            Reply::no_content()
        } else {
            Err(Error::NotFound)
        }
    };
    call.once(&admin, expire).await
}
