//! These routes list, create, change and delete a tenant's endpoints.

use actix_web::{delete, get, patch, post, put};
use graphpg_events_admin::{self as admin, Admin, SelfService};
use utoipa_actix_web::service_config::ServiceConfig;

use super::endpoint_fields::{Absent, EndpointIn};
use super::endpoint_out::EndpointOut;
use crate::api::call::Call;
use crate::api::list::{List, Order, OrderQuery, PageQuery};
use crate::api::reply::{Answer, Reply};

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_endpoints)
        .service(create_endpoint)
        .service(get_endpoint)
        .service(put_endpoint)
        .service(patch_endpoint)
        .service(delete_endpoint);
}

/// Lists an application's endpoints, with the newest first.
#[utoipa::path(params(PageQuery, OrderQuery), responses((status = OK, body = List<EndpointOut>)))]
#[get("/app/{app_id}/endpoint")]
async fn list_endpoints(call: Call) -> Answer {
    let page = call
        .tenant()
        .await?
        .endpoint_page(false, call.is_descending(Order::Descending)?, &call.paging()?)
        .await?;
    Reply::list(page, EndpointOut::from)
}

/// Creates an endpoint.
#[utoipa::path(request_body = EndpointIn, responses((status = CREATED, body = EndpointOut)))]
#[post("/app/{app_id}/endpoint")]
async fn create_endpoint(call: Call) -> Answer {
    let admin = call.tenant().await?;
    let given = EndpointIn::read(&call, Absent::IsCleared).await?;
    call.once(&admin, async |admin| given.create(&call, admin).await).await
}

/// Gives one endpoint, by its id or its uid.
#[utoipa::path(responses((status = OK, body = EndpointOut)))]
#[get("/app/{app_id}/endpoint/{endpoint_id}")]
async fn get_endpoint(call: Call) -> Answer {
    let (_, endpoint) = call.endpoint().await?;
    Reply::ok(&EndpointOut::from(endpoint))
}

/// Replaces an endpoint's settings. If the path has a uid that none has, it creates one.
#[utoipa::path(request_body = EndpointIn, responses((status = OK, body = EndpointOut), (status = CREATED, body = EndpointOut)))]
#[put("/app/{app_id}/endpoint/{endpoint_id}")]
async fn put_endpoint(call: Call) -> Answer {
    let (admin, name) = (call.tenant().await?, call.part("endpoint_id"));
    let mut given = EndpointIn::read(&call, Absent::IsCleared).await?;
    let replace = async |admin: &Admin<SelfService>| {
        admin.lock_tenant().await?;
        let found = admin.endpoint(name).await;
        let is_named_by_id = found.as_ref().is_ok_and(|endpoint| endpoint.id.as_str() == name);
        if !is_named_by_id && given.uid.as_ref().is_none_or(Option::is_none) {
            given.uid = Some(Some(name.into()));
        }
        match found {
            Err(admin::Error::NotTenantsEndpoint { .. }) if !name.starts_with("ep_") => {
                given.create(&call, admin).await
            }
            found => Reply::ok(&given.apply(&call, admin, &found?, Absent::IsCleared).await?),
        }
    };
    admin.in_transaction(replace).await
}

/// Changes the fields that are given. Null clears one.
#[utoipa::path(request_body = EndpointIn, responses((status = OK, body = EndpointOut)))]
#[patch("/app/{app_id}/endpoint/{endpoint_id}")]
async fn patch_endpoint(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let given = EndpointIn::read(&call, Absent::Stays).await?;
    Reply::ok(
        &admin
            .in_transaction(async |admin| given.apply(&call, admin, &endpoint, Absent::Stays).await)
            .await?,
    )
}

/// Deletes an endpoint. What waits for it is never sent.
#[utoipa::path(responses((status = NO_CONTENT)))]
#[delete("/app/{app_id}/endpoint/{endpoint_id}")]
async fn delete_endpoint(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    admin.in_transaction(async |admin| admin.delete_endpoint(&endpoint.id).await).await?;
    Reply::no_content()
}
