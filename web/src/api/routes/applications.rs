//! These routes list, create, change and erase tenants.

use std::collections::BTreeMap;

use actix_web::{delete, get, patch, post, put};
use chrono::{DateTime, Utc};
use graphpg_events_admin::{Admin, Operator, Tenant, TenantDetails, TenantRecord};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::call::Call;
use crate::api::input::{UNSUPPORTED, change, check_fits_path, check_length, refuse_unsupported};
use crate::api::list::{List, Order, OrderQuery, PageQuery};
use crate::api::reply::{Answer, Reply};
use crate::public::Error;

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_applications)
        .service(create_application)
        .service(get_application)
        .service(put_application)
        .service(patch_application)
        .service(delete_application);
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ApplicationIn {
    /// Only a PATCH may leave it out.
    name: Option<String>,
    /// The tenant's id, which cannot be changed.
    uid: Option<String>,
    #[serde(default, deserialize_with = "change")]
    metadata: Option<Option<BTreeMap<String, String>>>,
    #[serde(alias = "rateLimit")]
    #[schema(ignore)]
    throttle_rate: Option<Value>,
}

impl ApplicationIn {
    /// The details of the tenant with this id. What the request leaves out stays as `before`.
    fn details(self, id: &str, before: Option<TenantDetails>) -> Result<TenantDetails, Error> {
        refuse_unsupported("throttleRate", self.throttle_rate.as_ref())?;
        if self.uid.is_some_and(|uid| uid != id) {
            return Err(Error::invalid(
                "uid",
                "cannot be changed: give the one in the path, or none",
            ));
        }
        let (name_before, metadata_before) =
            before.map(|before| (before.name, before.metadata)).unzip();
        let name = self
            .name
            .or(name_before)
            .filter(|name| !name.is_empty())
            .ok_or_else(|| Error::invalid("name", "is missing"))?;
        let metadata = self.metadata.unwrap_or(metadata_before).unwrap_or_default();
        check_length("name", name.len(), 512)?;
        check_length("metadata", json!(metadata).to_string().len(), 65536)?;
        Ok(TenantDetails { name, metadata })
    }

    /// The details with which another request creates its tenant, if that is missing.
    pub(super) async fn if_missing(
        given: Option<Self>,
        admin: &Admin<Tenant>,
    ) -> Result<Option<TenantDetails>, Error> {
        let Some(given) = given else { return Ok(None) };
        let id = admin.id().as_str();
        let mut details = given.details(id, None);
        if let Err(invalid) = check_fits_path("uid", id)
            && !admin.is_known().await?
        {
            details = Err(invalid);
        }
        details.map(Some).map_err(|error| match error {
            Error::Invalid { field, problem, .. } => {
                Error::invalid(&format!("application.{field}"), &problem)
            }
            other => other,
        })
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ApplicationOut {
    id: String,
    uid: Option<String>,
    name: String,
    metadata: BTreeMap<String, String>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl From<TenantRecord> for ApplicationOut {
    fn from(record: TenantRecord) -> Self {
        Self {
            id: record.id.to_string(),
            uid: record.has_uid.then(|| record.id.to_string()),
            name: record.details.name,
            metadata: record.details.metadata,
            created_at: record.created_at,
            updated_at: record.updated_at,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CreateQuery {
    /// Gives the application that has this `uid`, in place of a 409.
    get_if_exists: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ApplicationQuery {
    exclude_apps_with_no_endpoints: Option<bool>,
    /// Leaves out those that have endpoints, all of which are disabled.
    exclude_apps_with_disabled_endpoints: Option<bool>,
    /// It is not supported, so it can only be false.
    exclude_apps_with_svix_play_endpoints: Option<bool>,
}

/// Lists the applications by id.
#[utoipa::path(params(PageQuery, OrderQuery, ApplicationQuery), responses((status = OK, body = List<ApplicationOut>)))]
#[get("/app")]
async fn list_applications(call: Call) -> Answer {
    let operator = call.operator()?;
    let query: ApplicationQuery = call.query()?;
    if query.exclude_apps_with_svix_play_endpoints == Some(true) {
        return Err(Error::invalid_in_query("exclude_apps_with_svix_play_endpoints", UNSUPPORTED));
    }
    let needs_endpoint = query.exclude_apps_with_no_endpoints == Some(true);
    let needs_enabled = query.exclude_apps_with_disabled_endpoints == Some(true);
    let (is_descending, paging) = (call.is_descending(Order::Ascending)?, call.paging()?);
    let page = if needs_endpoint || needs_enabled {
        operator.tenants_by_endpoints(needs_endpoint, needs_enabled, is_descending, &paging).await?
    } else {
        operator.tenants(is_descending, &paging).await?
    };
    Reply::list(page, ApplicationOut::from)
}

/// Creates an application. Its id is its `uid`, or else a new one.
#[utoipa::path(params(CreateQuery), request_body = ApplicationIn, responses((status = CREATED, body = ApplicationOut), (status = OK, body = ApplicationOut)))]
#[post("/app")]
async fn create_application(call: Call) -> Answer {
    let operator = call.operator()?;
    let CreateQuery { get_if_exists } = call.query()?;
    let given: ApplicationIn = call.body().await?;
    let has_uid = given.uid.is_some();
    let id = given.uid.clone().unwrap_or_else(|| format!("app_{:032x}", rand::random::<u128>()));
    let details = given.details(&id, None)?;
    let create = async |operator: &Admin<Operator>| {
        let admin = operator.for_tenant(id.as_str().into());
        let exists = admin.lock_tenant().await?;
        if exists && get_if_exists != Some(true) {
            return Err(Error::Conflict("another application has this uid".into()));
        }
        let record = if exists {
            admin.record().await?
        } else {
            check_fits_path("uid", &id)?;
            admin.store_record(&details, has_uid).await?
        };
        let mut reply = Reply::stored(!exists, &ApplicationOut::from(record))?;
        reply.about = Some(admin.id().clone());
        Ok(reply)
    };
    call.once(operator, create).await
}

/// Gives one application.
#[utoipa::path(responses((status = OK, body = ApplicationOut)))]
#[get("/app/{app_id}")]
async fn get_application(call: Call) -> Answer {
    Reply::ok(&ApplicationOut::from(call.tenant().await?.record().await?))
}

/// Replaces an application's name and metadata, or creates it.
#[utoipa::path(request_body = ApplicationIn, responses((status = OK, body = ApplicationOut), (status = CREATED, body = ApplicationOut)))]
#[put("/app/{app_id}")]
async fn put_application(call: Call) -> Answer {
    let admin = call.tenant_of_operator()?;
    let details = call.body::<ApplicationIn>().await?.details(admin.id().as_str(), None)?;
    let replace = async |admin: &Admin<Tenant>| {
        let exists = admin.lock_tenant().await?;
        if !exists {
            check_fits_path("uid", admin.id().as_str())?;
        }
        Reply::stored(!exists, &ApplicationOut::from(admin.store_record(&details, true).await?))
    };
    admin.in_transaction(replace).await
}

/// Changes the fields that are given.
#[utoipa::path(request_body = ApplicationIn, responses((status = OK, body = ApplicationOut)))]
#[patch("/app/{app_id}")]
async fn patch_application(call: Call) -> Answer {
    let admin = call.tenant_of_operator()?;
    let given: ApplicationIn = call.body().await?;
    let change = async |admin: &Admin<Tenant>| {
        if !admin.lock_tenant().await? {
            return Err(Error::NotFound);
        }
        let details = given.details(admin.id().as_str(), Some(admin.record().await?.details))?;
        Reply::ok(&ApplicationOut::from(admin.store_record(&details, true).await?))
    };
    admin.in_transaction(change).await
}

/// Erases an application, with all that is stored of it.
#[utoipa::path(responses((status = NO_CONTENT)))]
#[delete("/app/{app_id}")]
async fn delete_application(call: Call) -> Answer {
    let admin = call.tenant_of_operator()?;
    let exists = admin.is_known().await?;
    // A tenant that does not count as existing may still have portal tokens.
    admin.erase().await?;
    if exists { Reply::no_content() } else { Err(Error::NotFound) }
}
