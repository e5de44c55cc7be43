//! These routes list, create, change and delete a tenant's endpoints.

use std::collections::BTreeMap;

use actix_web::{delete, get, patch, post, put};
use chrono::{DateTime, Utc};
use graphpg_events_admin::{self as admin, Admin, EndpointSummary, Tenant};
use graphpg_events_client::{EndpointPatch, NewEndpoint};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use crate::api::call::Call;
use crate::api::input::{Change, change};
use crate::api::list::{List, Order, OrderQuery, PageQuery};
use crate::api::reply::{Answer, Reply};
use crate::public::{Error, changed_url, check_destination};

pub(super) fn routes(routes: &mut ServiceConfig) {
    routes
        .service(list_endpoints)
        .service(create_endpoint)
        .service(get_endpoint)
        .service(put_endpoint)
        .service(patch_endpoint)
        .service(delete_endpoint);
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct EndpointIn {
    /// Only a PATCH may leave it out.
    url: Option<String>,
    #[serde(default, deserialize_with = "change")]
    uid: Option<Option<String>>,
    #[serde(default, deserialize_with = "change")]
    description: Option<Option<String>>,
    /// With neither these nor patterns, it gets every type.
    #[serde(default, deserialize_with = "change")]
    event_types: Option<Option<Vec<String>>>,
    /// The older name of `eventTypes`.
    #[serde(default, deserialize_with = "change")]
    filter_types: Option<Option<Vec<String>>>,
    /// In these, `*` is any run of characters. They stay if a PUT leaves them out.
    #[serde(default, deserialize_with = "change")]
    event_patterns: Option<Option<Vec<String>>>,
    #[serde(default, deserialize_with = "change")]
    channels: Option<Option<Vec<String>>>,
    /// The most requests that it gets in a second.
    #[serde(default, deserialize_with = "change")]
    throttle_rate: Option<Option<f64>>,
    /// The older name of `throttleRate`.
    #[serde(default, deserialize_with = "change")]
    rate_limit: Option<Option<f64>>,
    #[serde(default, deserialize_with = "change")]
    metadata: Option<Option<BTreeMap<String, String>>>,
    #[serde(default, deserialize_with = "change")]
    disabled: Option<Option<bool>>,
    /// They stay if a PUT leaves them out.
    headers: Option<BTreeMap<String, String>>,
    /// Only a new endpoint takes it.
    secret: Option<String>,
}

/// What becomes of a field that a request leaves out.
#[derive(Clone, Copy, PartialEq)]
enum Absent {
    Stays,
    IsCleared,
}

impl Absent {
    fn read<T: Clone>(self, field: &Change<T>) -> Change<T> {
        field.clone().or((self == Self::IsCleared).then_some(None))
    }
}

/// Reads a field that has two names.
fn either<T: Clone + PartialEq>(
    field: &str,
    newer: &Change<T>,
    older: &Change<T>,
) -> Result<Change<T>, Error> {
    if newer.is_some() && older.is_some() && newer != older {
        return Err(Error::invalid(
            field,
            "is given under its older name too, with another value: give one of them",
        ));
    }
    Ok(newer.clone().or(older.clone()))
}

impl EndpointIn {
    async fn read(call: &Call, admin: &Admin<Tenant>, absent: Absent) -> Result<Self, Error> {
        let given: Self = call.body().await?;
        match &given.url {
            Some(url) if call.is_by_tenant() => check_destination(admin.config(), url).await?,
            None if absent == Absent::IsCleared => return Err(Error::invalid("url", "is missing")),
            _ => {}
        }
        Ok(given)
    }

    fn patch(&self, endpoint: &EndpointSummary, absent: Absent) -> Result<EndpointPatch, Error> {
        let unless_empty = |list: Option<Vec<String>>| list.filter(|list| !list.is_empty());
        let mut patch = EndpointPatch::default();
        if let Some(url) = changed_url(endpoint, self.url.as_deref().unwrap_or(&endpoint.url))? {
            patch = patch.url(url);
        }
        if let Some(description) = absent.read(&self.description) {
            patch = patch.description(description.as_deref());
        }
        if let Some(types) =
            absent.read(&either("eventTypes", &self.event_types, &self.filter_types)?)
        {
            patch = patch.event_types(unless_empty(types));
        }
        // The SDKs do not know patterns, so their PUT would otherwise subscribe the endpoint to everything.
        if let Some(patterns) = self.event_patterns.clone() {
            patch = patch.event_patterns(unless_empty(patterns));
        }
        if let Some(channels) = absent.read(&self.channels) {
            patch = patch.channels(channels);
        }
        if let Some(rate) =
            absent.read(&either("throttleRate", &self.throttle_rate, &self.rate_limit)?)
        {
            patch = patch.rate_limit(rate);
        }
        if let Some(metadata) = absent.read(&self.metadata) {
            patch = patch.metadata(json!(metadata.unwrap_or_default()));
        }
        if let Some(disabled) = absent.read(&self.disabled) {
            patch = patch.enabled(disabled != Some(true));
        }
        if let Some(headers) = self.headers.clone() {
            patch = patch.headers(headers);
        }
        Ok(patch)
    }

    async fn apply(
        &self,
        admin: &Admin<Tenant>,
        endpoint: &EndpointSummary,
        absent: Absent,
    ) -> Result<EndpointOut, Error> {
        if self.secret.is_some() {
            return Err(Error::invalid("secret", "cannot be changed here: rotate it"));
        }
        admin.update_endpoint(&endpoint.id, &self.patch(endpoint, absent)?).await?;
        if let Some(uid) = absent.read(&self.uid) {
            admin.set_endpoint_uid(&endpoint.id, uid.as_deref()).await?;
        }
        Ok(admin.endpoint(endpoint.id.as_str()).await?.into())
    }

    async fn create(mut self, call: &Call, admin: &Admin<Tenant>) -> Answer {
        if call.is_by_tenant() {
            admin.check_room_for_endpoint().await?;
        } else if !admin.lock_tenant().await? {
            return Err(Error::NotFound);
        }
        let mut new = NewEndpoint::new(self.url.take().unwrap_or_default());
        if let Some(secret) = self.secret.take() {
            new = new.secret(secret);
        }
        let created = admin.endpoint(&admin.create_endpoint(&new).await?.id).await?;
        Reply::stored(true, &self.apply(admin, &created, Absent::Stays).await?)
    }
}

#[derive(Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct EndpointOut {
    id: String,
    uid: Option<String>,
    /// Any user and password in it are shown as `***`.
    url: String,
    description: String,
    event_types: Option<Vec<String>>,
    filter_types: Option<Vec<String>>,
    event_patterns: Option<Vec<String>>,
    channels: Option<Vec<String>>,
    /// It is rounded up to a whole number.
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
    metadata: BTreeMap<String, String>,
    disabled: bool,
    /// It is always 1.
    version: u8,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl From<EndpointSummary> for EndpointOut {
    fn from(endpoint: EndpointSummary) -> Self {
        let rate = endpoint.rate_limit.map(|rate| rate.ceil() as u32);
        Self {
            id: endpoint.id.to_string(),
            uid: endpoint.uid,
            url: endpoint.url,
            description: endpoint.description.unwrap_or_default(),
            event_types: endpoint.event_types.clone(),
            filter_types: endpoint.event_types,
            event_patterns: endpoint.event_patterns,
            channels: endpoint.channels,
            throttle_rate: rate,
            rate_limit: rate,
            metadata: endpoint.metadata,
            disabled: !endpoint.enabled,
            version: 1,
            created_at: endpoint.created_at,
            updated_at: endpoint.updated_at,
        }
    }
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
    let given = EndpointIn::read(&call, &admin, Absent::IsCleared).await?;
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
    let mut given = EndpointIn::read(&call, &admin, Absent::IsCleared).await?;
    let replace = async |admin: &Admin<Tenant>| {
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
            found => Reply::ok(&given.apply(admin, &found?, Absent::IsCleared).await?),
        }
    };
    admin.in_transaction(replace).await
}

/// Changes the fields that are given. Null clears one.
#[utoipa::path(request_body = EndpointIn, responses((status = OK, body = EndpointOut)))]
#[patch("/app/{app_id}/endpoint/{endpoint_id}")]
async fn patch_endpoint(call: Call) -> Answer {
    let (admin, endpoint) = call.endpoint().await?;
    let given = EndpointIn::read(&call, &admin, Absent::Stays).await?;
    Reply::ok(
        &admin
            .in_transaction(async |admin| given.apply(admin, &endpoint, Absent::Stays).await)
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
